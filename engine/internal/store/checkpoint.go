package store

import (
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/queue"
)

// Position is where the log goes on after a checkpoint.
type Position struct {
	// Entry starts a segment.
	Entry uint64
	// Key encrypts the log from there on.
	Key disk.KeyID
}

// AppendCheckpoint appends all of the state but the indexes of its files. The
// files are finished from here on: more messages go to a new one. restore.go
// reads the parts in the same order.
func (s *State) AppendCheckpoint(dst []byte, at Position) []byte {
	w := writer(dst).number(at.Entry).number(uint64(at.Key)).
		number(uint64(s.Partition)).number(uint64(s.FirstSlot)).number(uint64(s.EndSlot)).number(s.NextNumber).number(s.NextID)

	w = w.count(len(s.users.list))
	for _, user := range s.users.list {
		w = w.text(user.Name).rules(user.Reads.Rules())
	}

	w = w.count(len(s.spaces))
	places := make(map[*Space]int, len(s.spaces))
	for i, key := range slices.Sorted(maps.Keys(s.spaces)) {
		w, places[s.spaces[key]] = w.space(s.spaces[key]), i+1
	}
	w = w.count(len(s.byID) - 1)
	for _, subject := range s.byID[1:] {
		if subject == nil {
			w = w.count(0)
		} else {
			w = w.count(places[subject.Space]).blob(subject.key()).ledger(subject.Queue).ledger(subject.Dead)
		}
	}

	w = w.count(len(s.files))
	for _, f := range s.files {
		f.close()
		live := s.LiveIn(f)
		w = w.file(f.Name).number(uint64(f.Key)).number(f.Index).int(f.recordBytes).int(f.totalSize).set(&live)
	}

	w = w.count(len(s.deadlines))
	for number, deadline := range s.deadlines {
		w = w.number(number).int(deadline)
	}
	w = w.set(&s.retained).set(&s.unreached).count(len(s.Notices))
	for _, n := range s.Notices {
		w = w.blob(n.Space).blob(n.To).number(n.ID).text(n.Subject).text(string(n.Reason)).text(n.User)
	}
	return w.senders(&s.senders).senders(&s.links).keys(&s.keys)
}

// LiveIn returns the numbers of a file's messages.
func (s *State) LiveIn(f *File) (live queue.Set) {
	span := f.Span()
	if span.Len() == f.Live {
		live.Add(span)
		return live
	}
	var run codec.Span
	for row := range s.Rows(span) {
		if number := row.Number(); number != run.To {
			live.Add(run)
			run = codec.Span{From: number, To: number}
		}
		run.To++
	}
	live.Add(run)
	return live
}

func (w writer) space(space *Space) writer {
	w = w.blob(space.Key).count(len(space.Durables))
	for _, d := range space.Durables {
		w = w.durable(&d.Config).text(d.Owner).mark(d.Mark).losses(d.Lost).session(d.Session).ledger(&d.Ledger)
	}
	return w
}

func (w writer) ledger(l *Ledger) writer {
	if l == nil {
		return w.count(0)
	}
	w = w.count(len(l.Lanes))
	for _, lane := range l.Lanes {
		w = w.count(lane.Priority).number(lane.Lease).set(&lane.Owed).count(len(lane.failures))
		for number, failures := range lane.failures {
			w = w.number(number).number(uint64(failures))
		}
	}
	return w
}

func (w writer) senders(t *senders) writer {
	w = w.count(t.Len())
	for _, instance := range t.Keys() { // longest silent first
		from, _ := t.Peek(instance)
		w = w.blob(instance[:]).number(from.floor).count(len(from.receipts))
		for _, r := range from.receipts {
			w = w.number(r.Sequence).number(r.ID).number(uint64(r.Count)).flag(r.Duplicate)
		}
	}
	return w
}

func (w writer) keys(k *keys) writer {
	w = w.count(len(k.order))
	for i := range k.order {
		w = w.blob(k.order[i][:]).number(k.ids[k.order[i]])
	}
	return w
}
