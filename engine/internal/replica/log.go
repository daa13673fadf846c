package replica

import (
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// ErrNotYet says that a checkpoint or a transfer must wait, and is no fault.
var ErrNotYet = errors.New("the copy is not ready for that yet")

// Log is a copy's directory as its machine uses it: a disk.Volume whose Append replicates.
// The machine calls Settle in place of Roll, and leaves the Directory's own methods alone.
type Log struct {
	disk.Directory
	group *Group

	// exporting is held for an Image, as a volume has one snapshot at a time.
	exporting sync.Mutex
	// writing is held to change the log's files. It is taken before the group's lock.
	writing sync.Mutex
	next    uint64
	// ahead is the last entry, if Raft has not asked for it yet.
	ahead *wal.Entry
}

// Recover finds the entries from a checkpoint's on, and visits those that are known to be committed.
func (l *Log) Recover(from uint64, visit func(wal.Entry) error) error {
	g := l.group
	g.mu.Lock()
	r := g.record
	g.mu.Unlock()
	found := places{base: entryID{from - 1, r.termAt(from - 1)}}
	err := l.Directory.Recover(from, func(e wal.Entry) error {
		if e.Term < r.AloneFrom {
			r.Applied = max(r.Applied, e.Index)
		}
		if found.add(&e); e.Index > r.Applied || e.Marked || len(e.Data) == 0 {
			return nil
		}
		return visit(e)
	})
	if err != nil {
		return err
	}
	if found.last() < r.Applied {
		return &wal.DamageError{Path: l.Path(disk.File{Number: l.Tail()}), Cause: fmt.Sprintf("the log ends with entry %d, but has reached entry %d", found.last(), r.Applied)}
	}
	l.next = found.last() + 1
	g.mu.Lock()
	g.places, g.lastIndex, g.record.Applied, g.record.Doubt = found, found.last(), max(r.Applied, from-1), max(r.Doubt, l.Torn())
	g.acknowledged, g.checkpoint = g.record.Applied, from
	g.mu.Unlock()
	if l.Torn() > 0 && !r.isAlone() {
		return g.save()
	}
	return nil
}

// Seal does nothing: the group sees to that.
func (*Log) Seal() error { return nil }

// Close does nothing either.
func (*Log) Close() error { return nil }

// Snapshot is the Directory's.
func (l *Log) Snapshot() (*disk.Snapshot, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.Directory.Snapshot()
}

// Settle begins a segment, and calls f with its first index while exactly the entries before that are applied.
// Later ones are written meanwhile, so no commit waits for it. It must not overlap Append or itself.
func (l *Log) Settle(f func(next uint64)) error {
	g := l.group
	l.writing.Lock()
	err, p := l.Roll(), &pause{before: l.next}
	g.mu.Lock()
	l.writing.Unlock()
	if g.pause = p; err == nil {
		err = g.awaitPause(p)
	}
	if err == nil {
		g.record.noteTerm(g.appliedID())
		g.unlocked(func() { f(p.before) })
	}
	g.pause = nil
	g.applyInPlace()
	g.advance()
	g.mu.Unlock()
	if err != nil {
		return err
	}
	return g.save() // so that a restart from this checkpoint knows its term and its members
}

func (g *Group) awaitPause(p *pause) error {
	patience := time.AfterFunc(2*electionTicks*g.host.tick, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		p.givenUp = true
		g.stirred.Broadcast()
	})
	defer patience.Stop()
	for !p.givenUp && g.record.Applied+1 < p.before {
		// The machine's resign may be waiting for the caller.
		if !g.running || g.halted != nil || g.tenure != nil && g.tenure.isEnding() {
			return ErrNotYet
		}
		g.stirred.Wait()
	}
	if p.givenUp {
		return ErrNotYet
	}
	return nil
}

// Trim follows a checkpoint whose log goes on with an entry, and returns the first segment that must stay.
// If there is room to spare, that includes what a copy that lags still needs.
func (l *Log) Trim(checkpoint uint64, spare bool) (segment uint64) {
	g := l.group
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checkpoint = checkpoint
	g.record.forgetTerms(checkpoint - 1)
	first := min(checkpoint, g.acknowledged+1)
	if spare {
		first = min(first, g.needed())
	}
	if first = max(first, g.places.base.Index+1); g.places.has(first) {
		first = g.places.at(first).segment
	}
	g.places.trim(first)
	return first
}

// write adds some of the entries, in place of any that have their indexes, and returns where they are.
func (l *Log) write(entries []*pb.Entry) ([]wal.Entry, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, ahead := entries[0], l.ahead
	if l.ahead = nil; ahead != nil && ahead.Index == first.GetIndex() && ahead.Term == first.GetTerm() {
		return []wal.Entry{*ahead}, nil
	}
	if first.GetIndex() < l.next {
		if err := l.CutTail(first.GetIndex()); err != nil {
			return nil, err
		}
		l.next = first.GetIndex()
	}
	return l.appendSome(entries)
}

func (l *Log) writeAhead(entry *pb.Entry) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if entry.GetIndex() != l.next { // only another leader can have done that
		return nil
	}
	written, err := l.appendSome([]*pb.Entry{entry})
	if err == nil {
		l.ahead = &written[0]
	}
	return err
}

func (l *Log) appendSome(entries []*pb.Entry) ([]wal.Entry, error) {
	written := make([]wal.Entry, len(entries))
	for i, e := range entries {
		written[i] = wal.Entry{Term: e.GetTerm(), Data: e.Data, Marked: e.GetType() == pb.EntryConfChange}
	}
	n, err := l.AppendSome(written)
	l.next += uint64(n)
	return written[:n], err
}

func (l *Log) idle(rest bool) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if rest {
		l.Rest()
	}
	return l.Directory.Seal()
}
