package replica

import (
	"log/slog"
	"testing"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// These tests pin what the package relies on of etcd's Raft, beyond what that documents.

// bare is Raft with this package's settings and storage, and nothing else. It is member 1 of three, in term 2 with entries up to 5 applied.
func bare(t *testing.T, more ...place) *Group {
	g := &Group{logger: slog.New(slog.DiscardHandler)}
	g.record = record{Self: 1, Term: 2, Applied: 5, Voters: []member{1, 2, 3}}
	g.places = places{base: entryID{5, 2}, list: more}
	var err error
	if g.raw, err = raft.NewRawNode(g.raftConfig()); err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *Group) hear(kind pb.MessageType, from, term uint64, m *pb.Message) {
	m.Type, m.From, m.To, m.Term = kind.Enum(), &from, new(uint64(1)), &term
	g.step(m)
}

// said returns the last message of a kind that Raft has sent, at once or once its storage was done.
func (g *Group) said(kind pb.MessageType) (last *pb.Message, afterWrite bool) {
	for _, m := range g.raw.Ready().Messages {
		if m.GetType() == kind {
			last, afterWrite = m, false
		}
		for _, response := range m.Responses {
			if response.GetType() == kind {
				last, afterWrite = response, true
			}
		}
	}
	return last, afterWrite
}

func (g *Group) win() {
	_ = g.raw.Campaign()
	for _, kind := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp} {
		g.hear(kind, 1, 3, &pb.Message{})
		g.hear(kind, 2, 3, &pb.Message{})
	}
}

func TestRaftCopiesAProposalAndSendsItBeforeItsOwnWrite(t *testing.T) {
	g, data := bare(t), []byte("before")
	g.win()
	g.hear(pb.MsgAppResp, 2, 3, &pb.Message{Index: new(uint64(6))})
	if err := g.raw.Propose(data); err != nil {
		t.Fatal(err)
	}
	copy(data, "after!")
	if m, afterWrite := g.said(pb.MsgApp); afterWrite || string(m.Entries[0].Data) != "before" {
		t.Fatalf("it sends %v; after its write: %v", m, afterWrite)
	}
}

func TestRaftAnswersHeartbeatsAtOnceAndEntriesAfterTheWrite(t *testing.T) {
	g := bare(t)
	g.hear(pb.MsgApp, 2, 2, &pb.Message{Index: new(uint64(5)), LogTerm: new(uint64(2)), Entries: []*pb.Entry{{Index: new(uint64(6)), Term: new(uint64(2))}}})
	if m, afterWrite := g.said(pb.MsgAppResp); m == nil || !afterWrite {
		t.Fatalf("it answers entries with %v; after its write: %v", m, afterWrite)
	}
	g.hear(pb.MsgHeartbeat, 2, 2, &pb.Message{Commit: new(uint64(6))})
	if m, afterWrite := g.said(pb.MsgHeartbeatResp); m == nil || afterWrite {
		t.Fatalf("it answers a heartbeat with %v; after its write: %v", m, afterWrite)
	}
}

func TestRaftAppliesNothingThatThisCopyHasNotWritten(t *testing.T) {
	g := bare(t)
	g.hear(pb.MsgApp, 2, 2, &pb.Message{Index: new(uint64(5)), LogTerm: new(uint64(2)), Commit: new(uint64(6)), Entries: []*pb.Entry{{Index: new(uint64(6)), Term: new(uint64(2))}}})
	if m, _ := g.said(pb.MsgStorageApply); m != nil {
		t.Fatalf("it applies %v", m)
	}
}

func TestRaftVotesOnlyOnceItHasForgottenItsLeader(t *testing.T) {
	g := bare(t)
	g.hear(pb.MsgHeartbeat, 2, 2, &pb.Message{})
	for _, forgotten := range []bool{false, true} {
		g.hear(pb.MsgPreVote, 3, 3, &pb.Message{Index: new(uint64(5)), LogTerm: new(uint64(2))})
		if m, _ := g.said(pb.MsgPreVoteResp); (m != nil && !m.GetReject()) != forgotten {
			t.Fatalf("it answers %v; the leader is forgotten: %v", m, forgotten)
		}
		_ = g.raw.ForgetLeader()
	}
}

func TestFollowersCampaignInTurnWhenTheLeadersConnectionBreaks(t *testing.T) {
	const second, third = 2 << 32, 3 << 32
	for group, want := range []int{1, 1 + turnTicks} {
		g := bare(t)
		g.config.ID, g.record.Voters = GroupID(group), []member{1, second, third}
		g.raw, _ = raft.NewRawNode(g.raftConfig())
		g.hear(pb.MsgHeartbeat, second, 2, &pb.Message{})
		g.noteLeader()
		g.lostContact(2)
		ticks := 0
		for ; ticks < electionTicks && g.raw.BasicStatus().RaftState == raft.StateFollower; ticks++ {
			g.tickElection(0)
		}
		if ticks != want {
			t.Errorf("in group %d it campaigns after %d ticks, not %d", group, ticks, want)
		}
	}
}

func TestRaftPanicsIfAFollowerLacksWhatItHasConfirmed(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Fatal("it has not, so heeds may not need to look out for that")
		}
	}()
	bare(t).hear(pb.MsgHeartbeat, 2, 2, &pb.Message{Commit: new(uint64(6))})
}

func TestRaftStepsDownForAHigherTermFromItsOwnStorage(t *testing.T) {
	g := bare(t)
	g.win()
	g.endTerm(3)
	if s := g.raw.BasicStatus(); s.RaftState != raft.StateFollower || s.GetTerm() != 4 {
		t.Fatalf("it is a %v in term %d", s.RaftState, s.GetTerm())
	}
}

func TestRaftPassesOnTheEntriesOfItsStorageUnchanged(t *testing.T) {
	g := bare(t, place{term: 2, bytes: 100})
	g.hear(pb.MsgHeartbeat, 2, 2, &pb.Message{Commit: new(uint64(6))})
	if m, _ := g.said(pb.MsgStorageApply); !isOnDisk(m.Entries[0]) {
		t.Fatalf("it applies %v", m)
	}
}

func TestRaftTakesASnapshotOnlyIfTheLogLacksItsEntry(t *testing.T) {
	for index, wanted := range map[uint64]bool{5: false, 6: false, 7: true} {
		g := bare(t, place{term: 2})
		g.hear(pb.MsgSnap, 2, 2, &pb.Message{Snapshot: g.record.snapshot(entryID{index, 2})})
		if taken := !raft.IsEmptySnap(g.raw.Ready().Snapshot); taken != wanted {
			t.Errorf("one at entry %d is taken: %v", index, taken)
		}
	}
}

func TestARestartKnowsThatAllButTheLastChangeOfMembersAreCommitted(t *testing.T) {
	change, other := place{term: 2, marked: true}, place{term: 2}
	if s := bare(t, change, other, change, other, change, other).raw.BasicStatus(); s.GetCommit() != 8 {
		t.Fatalf("it knows of entry %d", s.GetCommit())
	}
}
