package replica

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/wal"
)

// ErrNotLeader ends a tenure. The entry whose Append returns it may yet be committed.
var ErrNotLeader = codec.Errorf(codec.CodeNoMajority, "this node no longer leads, or cannot reach a majority of the copies")

// Append returns once a majority of the copies, this one among them, has fsynced an entry, which
// is not empty. The caller then applies it, and appends nothing else meanwhile. After ErrNotLeader
// all fail until the next Lead. Any other error is from the disk of the only voter, as in wal.Log.
func (l *Log) Append(data []byte) (wal.Entry, error) {
	g := l.group
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.tenure
	if t == nil {
		return wal.Entry{}, ErrNotLeader
	}
	if t.overlooked {
		g.converge()
		g.advance()
	}
	if err := g.writeAheadIfAlone(t, data); err != nil {
		return wal.Entry{}, err
	}
	if t.committed = nil; !t.over && g.raw.Propose(data) != nil {
		g.endTenure()
	}
	for g.advance(); t.committed == nil && !t.over; {
		g.stirred.Wait()
	}
	if t.committed == nil {
		return wal.Entry{}, ErrNotLeader
	}
	t.committed.Data = data
	return *t.committed, nil
}

// writeAheadIfAlone has the only voter write an entry before Raft hears of it. Raft cannot take
// an entry back, so a full disk would otherwise stop all that follow, even those that make room.
func (g *Group) writeAheadIfAlone(t *tenure, data []byte) (err error) {
	for !t.over && g.record.isAlone() && g.record.Applied < g.lastIndex { // a change of members
		if g.writeFailure != nil {
			return g.writeFailure
		}
		g.stirred.Wait()
	}
	if t.over || !g.record.isAlone() {
		return nil
	}
	entry, log := &pb.Entry{Index: new(g.lastIndex + 1), Term: new(t.term), Data: data}, g.log
	t.writingAhead = true
	g.unlocked(func() { err = log.writeAhead(entry) })
	t.writingAhead = false
	return err
}
