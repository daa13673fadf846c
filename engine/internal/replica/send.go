package replica

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// send sends one of Raft's messages. One whose entries are only on the disk waits for
// them, and so do those behind it. The caller holds the lock.
func (g *Group) send(m *pb.Message) {
	to := member(m.GetTo())
	switch waiting, isFetching := g.fetching[to]; {
	case !g.maySay(m) || g.canWait(m):
	case m.GetType() != pb.MsgApp:
		g.post(m, Control, nil)
	case isFetching:
		if len(waiting) < 2*maxInflight {
			g.fetching[to] = append(waiting, m)
		}
	case slices.ContainsFunc(m.Entries, isOnDisk):
		g.fetching[to] = []*pb.Message{m}
		g.work(new(bool), func() { g.fetchFor(to) })
	default:
		g.post(m, Entries, m.Entries)
	}
}

// canWait reports whether a message only tells of a commit, which the next entry or heartbeat does too.
// That halves the messages of a busy group. An empty one that follows a heartbeat may be looking for a lost entry.
func (g *Group) canWait(m *pb.Message) bool {
	return m.GetType() == pb.MsgApp && len(m.Entries) == 0 && !g.afterHeartbeat && !g.config.Eager &&
		g.tenure != nil && m.GetCommit() > g.changeIndex && g.progress(member(m.GetTo())).State == tracker.StateReplicate
}

func (g *Group) post(m *pb.Message, lane Lane, entries []*pb.Entry) {
	if !g.host.network.Send(member(m.GetTo()).node(), lane, messageParts(g.config.ID, m, entries)...) {
		g.raw.ReportUnreachable(m.GetTo())
	}
}

func (g *Group) fetchFor(to member) {
	for g.running && len(g.fetching[to]) > 0 {
		m := g.fetching[to][0]
		if entries, err := g.fetch(m.Entries); err == nil {
			g.post(m, Entries, entries)
		} else {
			g.raw.ReportUnreachable(m.GetTo())
		}
		g.fetching[to] = g.fetching[to][1:]
	}
	delete(g.fetching, to)
	g.advance()
}
