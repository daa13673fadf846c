package replica

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/wal"
)

// A log that is idle is sealed, so that damage to its last entry is not taken for a torn write. Later it gives up its memory.
const (
	sealTicks = 10
	restTicks = 600
)

// stallTicks is how long one write may take before the disk counts as hung.
const stallTicks = 3 * electionTicks

// writer is Raft's append thread.
type writer struct {
	writing bool
	toWrite []*pb.Message
	// lastIndex is that of the last entry that Raft has, fsynced or not.
	lastIndex uint64
	// writeTicks is how long the present write has taken.
	idleTicks, writeTicks int
	// writeFailure is why the first of toWrite is being tried again.
	writeFailure error
}

func (g *Group) queueWrite(m *pb.Message) {
	if n := len(m.Entries); n > 0 {
		g.lastIndex, g.idleTicks = m.Entries[n-1].GetIndex(), 0
	} else if !g.writing && !g.changesVote(m) {
		g.respond(m)
		return
	}
	g.toWrite = append(g.toWrite, m)
	g.work(&g.writing, g.writeAll)
}

// changesVote is false for a new commit index alone, which need not outlast a crash.
func (g *Group) changesVote(m *pb.Message) bool {
	return m.Term != nil && (m.GetTerm() != g.record.Term || member(m.GetVote()) != g.record.Vote)
}

func (g *Group) writeAll() {
	for g.running && len(g.toWrite) > 0 {
		jobs := g.toWrite
		g.noteWrite(g.write(jobs))
		if g.writeTicks = 0; g.writeFailure != nil {
			g.awaitRetry()
			continue
		}
		if g.toWrite = g.toWrite[len(jobs):]; len(g.toWrite) == 0 {
			g.toWrite = nil
		}
		for i := 0; g.running && i < len(jobs); i++ {
			g.respond(jobs[i])
		}
		g.advance()
	}
}

// write does what some jobs come to together. After an error it can be called again.
func (g *Group) write(jobs []*pb.Message) (err error) {
	var entries []*pb.Entry
	mustSave := g.writeFailure != nil
	for _, m := range jobs {
		if g.changesVote(m) {
			g.record.Term, g.record.Vote, mustSave = m.GetTerm(), member(m.GetVote()), true
		}
		for len(m.Entries) > 0 && len(entries) > 0 && entries[len(entries)-1].GetIndex() >= m.Entries[0].GetIndex() {
			entries = entries[:len(entries)-1]
		}
		entries = append(entries, m.Entries...)
	}
	if mustSave {
		if g.unlocked(func() { err = g.save() }); err != nil {
			return err
		}
	}
	for len(entries) > 0 && g.places.has(entries[0].GetIndex()) && g.places.at(entries[0].GetIndex()).term == entries[0].GetTerm() {
		entries = entries[1:] // from an earlier try
	}
	for len(entries) > 0 && err == nil {
		var written []wal.Entry
		g.forgetFrom(entries[0].GetIndex())
		g.unlocked(func() { written, err = g.log.write(entries) })
		for i := range written {
			g.places.add(&written[i])
			g.places.hold(entries[i])
		}
		entries = entries[len(written):]
	}
	return err
}

func (g *Group) forgetFrom(index uint64) {
	if g.places.cut(index); g.pause != nil && index < g.pause.before {
		g.pause.givenUp = true
		g.stirred.Broadcast()
	}
}

func (g *Group) noteWrite(err error) {
	switch {
	case err != nil && g.writeFailure == nil:
		g.logger.Error("cannot write the log; this copy takes no entries until that passes", "error", err)
		g.stirred.Broadcast()
	case err == nil && g.writeFailure != nil:
		g.logger.Info("writing the log again")
	}
	if g.writeFailure = err; err != nil && !g.record.isAlone() {
		g.endTenure()
	}
}

func (g *Group) awaitRetry() {
	err, machine := g.writeFailure, g.machine
	g.unlocked(func() { machine.WriteFailed(err) })
	g.sleep(heartbeatTicks)
}

// isStalled is false unless the other copies have been quicker, as they might be no better.
func (g *Group) isStalled() bool {
	if g.writeTicks <= stallTicks {
		return false
	}
	status := g.raw.BasicStatus()
	return status.GetCommit() > g.places.last()
}

func (g *Group) tickWriter() {
	if g.writing {
		g.writeTicks++
	}
	if g.idleTicks++; g.idleTicks == sealTicks || g.idleTicks == restTicks {
		log, rest := g.log, g.idleTicks == restTicks
		g.workers.Go(func() {
			if err := log.idle(rest); err != nil {
				g.logger.Warn("cannot seal the log", "error", err)
			}
		})
	}
}
