package replica

import (
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// A follower has at most this many messages on their way to it. Each has one entry, or several of up to this size.
const (
	maxInflight      = 16
	messageBytes     = 1 << 20
	maxInflightBytes = 16 << 20
)

func (g *Group) raftConfig() *raft.Config {
	return &raft.Config{
		ID: uint64(g.record.Self), Storage: storage{&g.places, g}, Applied: g.record.Applied, Logger: raftLogger{discard, g.logger},
		ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks, PreVote: true, CheckQuorum: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: messageBytes, MaxCommittedSizePerReady: maxInflightBytes, MaxInflightMsgs: maxInflight, MaxInflightBytes: maxInflightBytes,
	}
}

// input calls f with the lock, and acts on what Raft makes of it. Between runs it does nothing.
func (g *Group) input(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running {
		f()
		g.advance()
	}
}

func (g *Group) tick(count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.running:
		g.raw.Tick()
		g.tickElection(count)
		g.tickWriter()
		g.tickOffice(count)
		g.advance()
	case g.stopped != nil && count%(10*electionTicks) == 0:
		g.stopped = nil
		g.host.workers.Go(func() { _ = g.restart(directory.finishSwap) }) // which logs
	}
}

func (g *Group) receive(from mesh.ID, f *frame) {
	switch m := f.message; {
	case f.question != nil:
		g.answer(from, f.question)
	case f.report != nil:
		g.takeReport(f.report)
	case member(m.GetTo()) == g.record.Self && g.heeds(m): // else it is for a copy that this node had before
		g.step(m)
	}
}

// step has nothing to report: Raft refuses only the answers of copies that are no longer members.
func (g *Group) step(m *pb.Message) {
	g.afterHeartbeat = m.GetType() == pb.MsgHeartbeatResp
	_ = g.raw.Step(m)
}

// advance passes on all of Raft's output. The caller holds the lock.
func (g *Group) advance() {
	for g.running && g.raw.HasReady() {
		ready := g.raw.Ready()
		if !raft.IsEmptySnap(ready.Snapshot) {
			g.running, g.outdated = false, true
			return
		}
		if ready.SoftState != nil || ready.GetTerm() > g.term {
			g.noteLeader()
		}
		for _, m := range ready.Messages {
			switch m.GetType() {
			case pb.MsgStorageAppend:
				g.queueWrite(m)
			case pb.MsgStorageApply:
				g.toApply = append(g.toApply, m)
			case pb.MsgSnap:
				g.startTransfer(m)
			default:
				g.send(m)
			}
		}
		g.applyInPlace()
	}
}

// respond delivers what Raft wants said once its storage has done something.
func (g *Group) respond(job *pb.Message) {
	for _, m := range job.Responses {
		if member(m.GetTo()) == g.record.Self {
			g.step(m)
		} else {
			g.send(m)
		}
	}
}

// raftLogger keeps only Raft's errors. The rest is its chatter about each vote.
type raftLogger struct {
	raft.Logger
	logger *slog.Logger
}

var discard = &raft.DefaultLogger{Logger: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)}

func (l raftLogger) Errorf(format string, args ...any) {
	l.logger.Error("Raft reports a fault", "error", fmt.Sprintf(format, args...))
}
