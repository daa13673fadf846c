package replica

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// recentBytes bounds the entries that stay in memory until they are applied.
const recentBytes = 32 << 20

// places knows where the entries are that have been fsynced.
type places struct {
	// base is the entry before the first.
	base entryID
	list []place
	// recent is the last entries, and heldBytes the size of their data.
	recent    []*pb.Entry
	heldBytes int
}

type entryID struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

type place struct {
	term, segment uint64
	// before is the data of all earlier entries, from any start.
	before        int64
	offset, bytes uint32
	marked        bool
}

func (p *places) last() uint64 { return p.base.Index + uint64(len(p.list)) }

func (p *places) has(index uint64) bool { return p.base.Index < index && index <= p.last() }

func (p *places) at(index uint64) *place { return &p.list[index-p.base.Index-1] }

// entry returns one that it has, without its data.
func (p *places) entry(index uint64) wal.Entry {
	at := p.at(index)
	return wal.Entry{Index: index, Term: at.term, Segment: at.segment, Offset: int64(at.offset), Marked: at.marked}
}

// bytesFrom returns about the size of the log from an entry on.
func (p *places) bytesFrom(index uint64) int64 {
	if !p.has(index) {
		return 0
	}
	return p.at(p.last()).before - p.at(index).before + int64(p.last()-index)*wal.MinHeadBytes
}

func (p *places) add(e *wal.Entry) {
	at := place{term: e.Term, segment: e.Segment, offset: uint32(e.Offset), bytes: uint32(len(e.Data)), marked: e.Marked}
	if n := len(p.list); n > 0 {
		at.before = p.list[n-1].before + int64(p.list[n-1].bytes)
	}
	p.list = append(p.list, at)
}

// hold keeps the entry that was added last in memory.
func (p *places) hold(e *pb.Entry) {
	p.recent, p.heldBytes = append(p.recent, e), p.heldBytes+len(e.Data)
	for p.heldBytes > recentBytes && len(p.recent) > 1 {
		p.release(p.recent[0].GetIndex())
	}
}

// release lets the entries up to an index go from memory.
func (p *places) release(index uint64) {
	n := 0
	for ; n < len(p.recent) && p.recent[n].GetIndex() <= index; n++ {
		p.heldBytes -= len(p.recent[n].Data)
	}
	p.recent = slices.Delete(p.recent, 0, n)
}

// cut forgets the entries from an index on.
func (p *places) cut(index uint64) {
	if p.has(index) {
		p.release(p.last())
		p.list = p.list[:index-p.base.Index-1]
	}
}

// trim forgets those before an index.
func (p *places) trim(index uint64) {
	if p.has(index - 1) {
		p.base, p.list = entryID{index - 1, p.at(index - 1).term}, slices.Clone(p.list[index-p.base.Index-1:])
	}
}

// Raft asks for entries under the group's lock, and panics if they cannot be read. So it gets
// this in place of the data of those that are only on the disk, and they are fetched later.
var onDisk = []byte{0}

func isOnDisk(e *pb.Entry) bool { return len(e.Data) == 1 && &e.Data[0] == &onDisk[0] }

// storage is the log as Raft sees it. It does no I/O.
type storage struct {
	*places
	group *Group
}

func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	r, commit, changes := &s.group.record, s.group.record.Applied, 0
	// A change of members is proposed only when the one before is committed. Without
	// knowing that, a copy could campaign among members that are two changes old.
	for index := s.last(); index > commit; index-- {
		if s.at(index).marked {
			if changes++; changes == 2 {
				commit = index
			}
		}
	}
	return &pb.HardState{Term: new(r.Term), Vote: new(uint64(r.Vote)), Commit: &commit}, r.confState(), nil
}

func (s storage) FirstIndex() (uint64, error) { return s.base.Index + 1, nil }

func (s storage) LastIndex() (uint64, error) { return s.last(), nil }

func (p *places) Term(index uint64) (uint64, error) {
	switch {
	case index == p.base.Index:
		return p.base.Term, nil
	case index < p.base.Index:
		return 0, raft.ErrCompacted
	case index > p.last():
		return 0, raft.ErrUnavailable
	}
	return p.at(index).term, nil
}

func (s storage) Entries(from, to, maxBytes uint64) (entries []*pb.Entry, err error) {
	if from <= s.base.Index {
		return nil, raft.ErrCompacted
	}
	firstRecent := s.last() + 1 - uint64(len(s.recent))
	for index, bytes := from, uint64(0); index < to; index++ {
		at := s.at(index)
		if bytes += uint64(at.bytes) + wal.MinHeadBytes; bytes > maxBytes && index > from {
			break
		}
		if index >= firstRecent {
			entries = append(entries, s.recent[index-firstRecent])
			continue
		}
		e := &pb.Entry{Index: new(index), Term: new(at.term)}
		if at.bytes > 0 {
			e.Data = onDisk
		}
		if at.marked {
			e.Type = pb.EntryConfChange.Enum()
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Snapshot only has a transfer started, whose Image then reaches this entry or a later one.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	return s.group.record.snapshot(s.group.appliedID()), nil
}

func (g *Group) appliedID() entryID {
	term, _ := g.places.Term(g.record.Applied) // which is never trimmed
	return entryID{g.record.Applied, term}
}

var errReplaced = errors.New("the entry is no longer in the log")

// fetch returns entries with their data. The caller holds the lock, which it gives up meanwhile.
func (g *Group) fetch(entries []*pb.Entry) ([]*pb.Entry, error) {
	whole := slices.Clone(entries)
	for i, e := range entries {
		if !isOnDisk(e) {
			continue
		}
		data, err := g.read(entryID{e.GetIndex(), e.GetTerm()})
		if err != nil {
			return nil, err
		}
		whole[i] = &pb.Entry{Index: e.Index, Term: e.Term, Type: e.Type, Data: data}
	}
	return whole, nil
}

func (g *Group) read(id entryID) (data []byte, err error) {
	isThere := func() bool { return g.places.has(id.Index) && g.places.at(id.Index).term == id.Term }
	if !isThere() {
		return nil, errReplaced
	}
	at, log := *g.places.at(id.Index), g.log
	g.unlocked(func() {
		file, offset := disk.File{Number: at.segment}, int64(at.offset)-wal.LeadBytes
		data = make([]byte, wal.LeadBytes+int(at.bytes))
		if err = log.ReadAt(file, data, offset); err == nil && !wal.Intact(data, id.Index, id.Term) {
			err = &wal.DamageError{Path: log.Path(file), Offset: offset, Cause: fmt.Sprintf("entry %d fails its checksum", id.Index)}
		}
	})
	switch {
	case !isThere():
		return nil, errReplaced
	case isDamage(err) && g.record.isAlone() && id.Index < min(g.checkpoint, g.acknowledged+1):
		g.places.trim(id.Index + 1) // so that a learner gets a transfer, and does not ask for this again
	case isDamage(err):
		g.condemn(err)
	}
	return data[wal.LeadBytes:], err
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*wal.DamageError](err)
	return damaged
}
