package mend

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

var linkSpace = store.KeyOf(route.LinkSpace(route.Name{}, "l"))

// linked returns the proposal of a client's job, and those of its copies: for a queue here, and for another broker.
func linked(sequence uint64, payload []byte) []partition.Proposal {
	proposals := []partition.Proposal{proposal("jobs", payload)}
	proposals[0].Instance, proposals[0].Next = codec.Instance{1}, sequence
	e := codec.Envelope{
		Address: codec.AppendSubject(nil, "copies"), Original: codec.AppendSubject(nil, "jobs"),
		Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority), Any: true, BodyBytes: len(payload),
	}
	copied := append(e.Append(nil), payload...)
	for _, target := range []store.SpaceKey{space, linkSpace} {
		proposals[0].Copies++
		proposals[0].CopyBytes += len(copied)
		proposals = append(proposals, partition.Proposal{
			Publisher: nobody{}, Space: target, Count: 1, Subjects: 1, Messages: queue.Copy(copied), Bytes: len(copied), IsCopy: true,
		})
	}
	return proposals
}

func (a *author) openLink() {
	a.note(store.AppendPutDurable(nil, linkSpace, &codec.Durable{Name: "link", Filters: []string{">"}}, "", true, 0))
}

// putRetrying makes a durable with the retry count 5, which has had 2 failures and has a member.
func (a *author) putRetrying(name string) {
	a.note(store.AppendPutDurable(nil, space, &codec.Durable{Name: name, Filters: []string{"tried"}, RetryCount: new(5)}, "", true, 1))
	a.commit()
	a.Lock()
	record := store.AppendMarkDurable(nil, a.State.Durable(space, []byte(name)), store.Mark{Failures: 2})
	a.Unlock()
	a.note(record)
}

// newLinkedSpecimen returns a store that has copies and a retry count both before its checkpoint and after it.
func newLinkedSpecimen(t *testing.T) *specimen {
	c := Config{Dir: t.TempDir()}
	var history map[uint64]message
	compose(t, c, func(a *author) {
		a.openLink()
		for i, name := range []string{"before", "after"} {
			a.putRetrying(name)
			a.commit(append(linked(uint64(i), a.noise(100)), proposal("tried", a.noise(20)), proposal("copies", a.noise(20)))...)
			if i == 0 {
				a.commit(proposal("litter", a.noise(segmentBytes)))
				a.compact()
			}
		}
		history = a.history
	})
	s := capture(t, c)
	maps.Copy(s.ever, history)
	if len(s.named("side/")) != 1 || len(s.owedCopies()) != 4 || len(s.retries) != 2 {
		t.Fatalf("the specimen has the files %v, the copies %v and the retry counts %v", s.named(""), s.owedCopies(), s.retries)
	}
	return s
}

// owedCopies returns the numbers of the owed messages that have an original address.
func (v *view) owedCopies() []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.messages)), func(n uint64) bool { return v.messages[n].original == "" || !v.messages[n].owed })
}

func TestARepairKeepsCopiesLinkBacklogsAndRetryCounts(t *testing.T) {
	s := newLinkedSpecimen(t)
	for name, damage := range map[string]func(files){
		"flipped checkpoint": func(f files) { f["checkpoint"][50] ^= 1 },
		"missing index":      func(f files) { delete(f, s.named("index/")[0]) },
		"missing seal":       func(f files) { delete(f, "log/seal") },
	} {
		version := s.clone()
		damage(version)
		o := s.repair(t, version)
		if len(o.Damage) == 0 || len(o.lost) > 0 || !slices.Equal(o.owedCopies(), s.owedCopies()) || !maps.Equal(o.retries, s.retries) {
			t.Errorf("%s: %v are lost, the copies %v are owed and the retry counts are %v: %v", name, o.lost, o.owedCopies(), o.retries, o.Report)
		}
	}
}

func TestADamagedMessageOrCopyTakesNoOtherWithIt(t *testing.T) {
	s := newLinkedSpecimen(t)
	copies := s.owedCopies()
	for _, victim := range append(copies, copies[0]-1, copies[2]-1) {
		m, version := s.messages[victim], s.clone()
		version[m.file][m.end-1] ^= 1
		o := s.repair(t, version)
		others := slices.DeleteFunc(s.owedCopies(), func(n uint64) bool { return n == victim })
		if o.Lost != 1 || !slices.Equal(o.lost, []uint64{victim}) || !slices.Equal(o.owedCopies(), others) {
			t.Errorf("with %d damaged, %v are lost and the copies %v are owed: %v", victim, o.lost, o.owedCopies(), o.Report)
		}
		if forLink := route.IsLinkSpace(m.space); forLink != (o.dropped == 1) {
			t.Errorf("with a message of %q damaged, the durables count %d as lost", m.space, o.dropped)
		}
	}
}

func TestWithoutACheckpointOnlyTheCopiesForOtherBrokersAreNotOwed(t *testing.T) {
	s := newLinkedSpecimen(t)
	version := s.clone()
	delete(version, "checkpoint")
	o := s.repair(t, version)
	o.wantLost(t, nil, 0)
	for _, number := range s.owedCopies() {
		if m := o.messages[number]; m.owed == route.IsLinkSpace(m.space) {
			t.Errorf("the copy in %q is owed: %t", m.space, m.owed)
		}
	}
}

func TestTheCopiesOfAResendAreStoredOnlyIfNothingShowsThatItIsOne(t *testing.T) {
	c := Config{Dir: t.TempDir()}
	var resend mark
	compose(t, c, func(a *author) {
		a.openLink()
		a.commit(linked(7, []byte("job"))...)
		resend = a.next()
		a.commit(linked(7, []byte("job"))...)
		a.commit(proposal("orders", []byte("last")))
	})
	s := capture(t, c)
	if len(s.messages) != 4 {
		t.Fatalf("%d messages are stored, want the job, its two copies and the last", len(s.messages))
	}
	numbers := slices.Sorted(maps.Keys(s.messages))
	job, last := s.messages[numbers[0]], s.messages[numbers[3]]
	for i := range uint64(3) { // what the resend's records hold, if they are taken for new
		m := s.messages[numbers[i]]
		m.id = resend.id + i
		s.ever[resend.number+i] = m
	}
	for name, test := range map[string]struct{ offset, copies int }{
		"another message": {last.end - 1, 2},
		"the first":       {job.end - 1, 4},
		"the resend":      {bytes.LastIndex(s.files[job.file], job.frame) + len(job.frame) - 1, 4},
	} {
		version := s.clone()
		version[job.file][test.offset] ^= 1
		if o := s.repair(t, version); len(o.owedCopies()) != test.copies {
			t.Errorf("with %s damaged, the copies %v are owed, want %d", name, o.owedCopies(), test.copies)
		}
	}
}

func TestWoundsLeaveOnlyTrueCopies(t *testing.T) {
	s := newLinkedSpecimen(t)
	for seed := range uint64(*seeds / 3) {
		r := rand.New(rand.NewPCG(seed, 2))
		s.survive(t, []wound{randomWound(r), randomWound(r)})
	}
}
