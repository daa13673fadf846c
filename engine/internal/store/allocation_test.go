//go:build !race

package store_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const segmentBytes = 8 << 20

// feed stores messages as a broker would, and keeps none of its records.
type feed struct {
	script
	publish store.Publish
	record  []byte
	offset  int64
}

func newFeed(t *testing.T) *feed {
	f := &feed{script: newScript(t)}
	f.publish = *f.script.record()
	f.publish.Instance = instances[1]
	return f
}

// store applies one record, a millisecond after the last.
func (f *feed) store(messages []byte, count int) codec.Span {
	p, from := &f.publish, f.state.NextNumber
	f.now++
	p.Number, p.ID, p.Floor, p.Messages = from, idAt(f.now), p.Next, messages
	f.record = p.Append(f.record[:0], unpacked{})
	f.apply()
	p.Next += uint64(count)
	return codec.Span{From: from, To: f.state.NextNumber}
}

func (f *feed) apply() {
	f.fx.Reset()
	must(f.t, apply(f.state, f.record, store.Place{File: segment(f.tail), Offset: f.offset, Bytes: len(f.record)}, &f.fx))
	if f.offset += int64(len(f.record)); f.offset >= segmentBytes {
		f.tail, f.offset = f.tail+1, 0
	}
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func sized(subject string, payload int) message {
	return message{subjects: []string{subject}, priority: 1, payload: payload}
}

func TestPublishAndAckAllocateNextToNothing(t *testing.T) {
	for _, c := range []struct {
		durable string
		batch   int
	}{{"d", 1}, {"d", 100}, {"", 1}, {"", 100}} {
		f, m := newFeed(t), sized("a", 128)
		f.subscribe("d", "a")
		m.toAny = c.durable == ""
		messages := bytes.Repeat(m.append(nil), c.batch)
		run := func(n int) {
			for range n / c.batch {
				spans := [...]codec.Span{f.store(messages, c.batch)}
				f.record = store.AppendAck(f.record[:0], spaces[0], c.durable, spans[:])
				f.apply()
			}
		}
		const n = 200_000
		run(1000)
		before := memory()
		run(n)
		each := float64(memory().Mallocs-before.Mallocs) / n
		t.Logf("durable %q, %d in a record: %.4f allocations for each message", c.durable, c.batch, each)
		if owed := f.state.Queued + f.state.Durable(spaces[0], []byte("d")).Len(); each >= 0.01 || owed != 0 {
			t.Errorf("too many, or %d messages are still owed", owed)
		}
	}
}

func TestAStoredMessageTakesLittleMemory(t *testing.T) {
	const n, batch, mostBytes = 1_000_000, 100, 32
	for _, c := range []struct{ durables, subjectsOfEach int }{{1, 1}, {10_000, 10}} {
		empty := memory()
		f, subjects := newFeed(t), make([]string, 0, c.durables*c.subjectsOfEach)
		for d := range c.durables {
			f.record = store.AppendPutDurable(f.record[:0], spaces[0], &codec.Durable{Name: fmt.Sprint("d", d), Filters: []string{fmt.Sprintf("t%d.*", d)}}, "u", false, start)
			f.apply()
		}
		for i := range cap(subjects) {
			subjects = append(subjects, fmt.Sprintf("t%d.s%d", i%c.durables, i/c.durables))
		}
		var messages []byte
		fill := func(n int) runtime.MemStats {
			for i := range n {
				if messages = sized(subjects[i%len(subjects)], 64+i%256).append(messages); i%batch == batch-1 {
					f.store(messages, batch)
					messages = messages[:0]
				}
			}
			return memory()
		}
		first := fill(n / 10) // every subject now has a message
		full := fill(n - n/10)
		each := float64(full.HeapAlloc-first.HeapAlloc) / (n - n/10)
		t.Logf("%d subjects, %d durables: %.1f bytes for each further message, %.1f with all else",
			f.state.Subjects(), c.durables, each, float64(full.HeapAlloc-empty.HeapAlloc)/n)
		if each > mostBytes || f.state.Messages != n {
			t.Errorf("more than %d bytes, or %d messages are stored", mostBytes, f.state.Messages)
		}
	}
}
