package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// script is a history whose records a test chooses. It has one namespace and no model.
type script struct{ *history }

func newScript(t failer) script { return script{newHistory(t, func(int) int { return 0 })} }

func (s script) do(record []byte) {
	s.fx.Reset()
	entry := s.files[segment(s.tail)].add(s.t, segment(s.tail), record)
	s.log = append(s.log, entry)
	must(s.t, apply(s.state, record, entry.Place, &s.fx))
}

func (s script) record(messages ...message) *store.Publish {
	p := &store.Publish{Number: s.state.NextNumber, ID: max(s.state.NextID, idAt(s.now)), TTL: time.Hour, KeyWindow: time.Minute, Space: spaces[0]}
	for _, m := range messages {
		p.Messages = m.append(p.Messages)
	}
	return p
}

func (s script) send(messages ...message) { s.do(s.record(messages...).Append(nil, unpacked{})) }

func (s script) subscribe(name string, filters ...string) {
	s.do(store.AppendPutDurable(nil, spaces[0], &codec.Durable{Name: name, Filters: filters}, "u", false, s.now))
}

func (s script) purge(from, to uint64) {
	s.do(store.AppendRemove(nil, store.Purged, s.now, between(from, to)))
}

// describeAll restarts from a new checkpoint, without index files.
func (s script) describeAll() {
	s.takeCheckpoint()
	for _, f := range s.files {
		f.index = nil
	}
	s.restore()
}

func (s script) expect(subjects ...string) {
	s.t.Helper()
	var got []string
	for r := range s.state.Rows(queue.Everything) {
		got = append(got, s.state.Subject(r).Address.String())
	}
	if !slices.Equal(got, subjects) {
		s.t.Fatalf("the messages have subjects %q, want %q", got, subjects)
	}
}

func between(from, to uint64) []codec.Span { return []codec.Span{{From: from, To: to}} }

func to(subject string) message { return message{subjects: []string{subject}, priority: 1, payload: 8} }

func repeated(m message, n int) []message { return slices.Repeat([]message{m}, n) }

func toQueue(subject string) message {
	m := to(subject)
	m.toAny = true
	return m
}

func TestOneNoteBuriesMessagesOfSeveralQueues(t *testing.T) {
	s := newScript(t)
	s.send(toQueue("a"), toQueue("b"))
	if s.do(store.AppendBury(nil, spaces[0], between(1, 3))); len(s.fx.Moved) != 2 {
		t.Errorf("%d messages became dead letters, want 2", len(s.fx.Moved))
	}
}

func TestARecordThatComesAgainChangesNothing(t *testing.T) {
	s := newScript(t)
	s.send(to("a"), to("b"))
	s.do(s.log[0].record)
	s.expect("a", "b")
}

func TestIDsOfTheLastYearsAreRead(t *testing.T) {
	s := newScript(t)
	s.now = time.Date(2094, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	s.send(to("a"))
	s.describeAll()
	s.expect("a")
}

func TestReceiptsOfConsecutiveMessagesAreOne(t *testing.T) {
	s := newScript(t)
	s.send(to("a"), to("b"), to("a"))
	if want := []store.Receipt{{ID: idAt(start), Count: 3}}; !slices.Equal(s.fx.Receipts, want) {
		t.Errorf("receipts %v, want %v", s.fx.Receipts, want)
	}
}

func TestAKeyHoldsForItsWindowAlsoAmongMany(t *testing.T) {
	s, messages := newScript(t), repeated(to("a"), 20_000)
	for i := range messages {
		messages[i].key = fmt.Sprint(i)
	}
	s.send(messages...)
	for _, c := range []struct {
		after     int64
		duplicate bool
	}{{59_999, true}, {61_000, false}, {62_000, true}} {
		s.now = start + c.after
		if s.send(messages[0]); s.fx.Receipts[0].Duplicate != c.duplicate || !s.state.HasRoomForKeys(1<<20, s.now, time.Minute) {
			t.Errorf("after %d ms: %+v, or no room for keys", c.after, s.fx.Receipts)
		}
	}
}

func TestExpiringStopsAfterAMillionAndGoesOn(t *testing.T) {
	const files = 300 // each has a page
	s := newScript(t)
	for range files {
		s.send(to("a"))
		s.roll()
	}
	first, more := s.state.Expiring(start + time.Hour.Milliseconds())
	rest, yetMore := s.state.Expiring(start + time.Hour.Milliseconds())
	if !more || yetMore || !slices.Equal(first, between(1, 257)) || !slices.Equal(rest, between(257, files+1)) {
		t.Errorf("first %v (more: %t), then %v (more: %t)", first, more, rest, yetMore)
	}
}
