package mend

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// retained returns the proposal that sets a subject's value, or without a payload removes it.
func retained(subject string, payload []byte) partition.Proposal {
	e := codec.Envelope{
		Address: codec.AppendSubject(nil, subject), Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority), Retain: true, BodyBytes: len(payload),
	}
	frame := append(e.Append(nil), payload...)
	return partition.Proposal{Publisher: nobody{}, Space: space, Count: 1, Subjects: 1, Messages: queue.Copy(frame), Bytes: len(frame)}
}

// putSession makes the values NAME.kept and NAME.replaced, and a session that is owed them.
func (a *author) putSession(name string) {
	for _, level := range []string{".kept", ".replaced", ".removed", ".replaced"} {
		a.commit(retained(name+level, a.noise(50)))
	}
	a.commit(retained(name+".removed", nil))
	k := store.SessionKey{Space: space, Name: store.SessionPrefix + name}
	a.note(store.AppendPutDurable(nil, space, &codec.Durable{Name: k.Name}, "", true, 0))
	a.note(k.AppendFilter(nil, "f", &store.Filter{Options: 2, Patterns: []string{name + ".*"}}, true))
	a.note(k.AppendExchange(nil, store.Exchange{ID: 7, Stage: store.AwaitsPubcomp}, false))
	a.note(k.AppendWill(nil, store.Will{ID: 1, Message: []byte("will")}))
	a.commit(proposal("orders", a.noise(20)))
}

func spellSession(d *store.Durable) string {
	text := fmt.Sprintln(d.Len(), slices.Collect(d.Session.Replayed.Spans(queue.Everything)), d.Session.Exchanges, d.Session.Will)
	for _, name := range slices.Sorted(maps.Keys(d.Session.Filters)) {
		text += fmt.Sprintln(name, d.Session.Filters[name].Options, d.Session.Filters[name].Patterns)
	}
	return text
}

// values returns the numbers of the retained values.
func (v *view) values() []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.messages)), func(n uint64) bool { return !v.messages[n].retained })
}

// newSessionSpecimen returns a store that has retained values and a session both before its checkpoint and after it.
func newSessionSpecimen(t *testing.T) *specimen {
	c := Config{Dir: t.TempDir()}
	var history map[uint64]message
	compose(t, c, func(a *author) {
		a.putSession("before")
		a.commit(proposal("litter", a.noise(segmentBytes)))
		a.compact()
		a.putSession("after")
		history = a.history
	})
	s := capture(t, c)
	maps.Copy(s.ever, history)
	if len(s.named("side/")) != 1 || len(s.values()) != 4 || len(s.sessions) != 2 {
		t.Fatalf("the specimen has the files %v, the values %v and the sessions %v", s.named(""), s.values(), s.sessions)
	}
	return s
}

func TestARepairKeepsRetainedValuesAndSessions(t *testing.T) {
	s := newSessionSpecimen(t)
	for name, damage := range map[string]func(files){
		"flipped checkpoint": func(f files) { f["checkpoint"][50] ^= 1 },
		"missing index":      func(f files) { delete(f, s.named("index/")[0]) },
		"missing seal":       func(f files) { delete(f, "log/seal") },
	} {
		version := s.clone()
		damage(version)
		if o := s.repair(t, version); len(o.Damage) == 0 || len(o.lost) > 0 || !slices.Equal(o.values(), s.values()) || !maps.Equal(o.sessions, s.sessions) {
			t.Errorf("%s: %v are lost, the values are %v and the sessions %q: %v", name, o.lost, o.values(), o.sessions, o.Report)
		}
	}
}

func TestADamagedValueIsGoneAndDoesNotBringBackAnOlderOne(t *testing.T) {
	s := newSessionSpecimen(t)
	for _, victim := range s.values() {
		m, version := s.messages[victim], s.clone()
		version[m.file][m.end-1] ^= 1
		o := s.repair(t, version)
		others := slices.DeleteFunc(s.values(), func(n uint64) bool { return n == victim })
		if o.Lost != 1 || o.dropped != 1 || !slices.Equal(o.values(), others) || len(o.sessions) != 2 {
			t.Errorf("with %d damaged, the values are %v and the sessions %q have lost %d: %v", victim, o.values(), o.sessions, o.dropped, o.Report)
		}
	}
}

func TestWithoutACheckpointValuesStayAndSoDoTheSessionsOfTheLog(t *testing.T) {
	s := newSessionSpecimen(t)
	version := s.clone()
	delete(version, "checkpoint")
	o := s.repair(t, version)
	o.wantLost(t, nil, 0)
	if delete(s.sessions, store.SessionPrefix+"before"); !slices.Equal(o.values(), s.values()) || !maps.Equal(o.sessions, s.sessions) {
		t.Errorf("the values are %v, not %v, and the sessions %q", o.values(), s.values(), o.sessions)
	}
}

func TestWoundsLeaveOnlyTrueValues(t *testing.T) {
	s := newSessionSpecimen(t)
	for seed := range uint64(*seeds / 3) {
		r := rand.New(rand.NewPCG(seed, 4))
		s.survive(t, []wound{randomWound(r), randomWound(r)})
	}
}
