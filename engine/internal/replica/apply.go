package replica

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// applier is Raft's apply thread. It alone calls the machine's Apply, Lead and resign, which keeps them in order.
// How far it has come is the record's Applied.
type applier struct {
	applying bool
	toApply  []*pb.Message
	// acknowledged is how far Raft knows it to have come.
	acknowledged uint64
	// pause is that of a checkpoint, and halted why it has stopped for good.
	pause  *pause
	halted error
	// unsaved says that the record is due to be written, which isSaving does.
	unsaved, isSaving bool
}

// pause keeps the entries from an index on from being applied.
type pause struct {
	before  uint64
	givenUp bool
}

// due returns the entry to apply next, or nil.
func (g *Group) due() *pb.Entry {
	next := g.record.Applied + 1
	if !g.running || len(g.toApply) == 0 || g.halted != nil || g.pause != nil && next >= g.pause.before {
		return nil
	}
	entries := g.toApply[0].Entries
	return entries[next-entries[0].GetIndex()]
}

// applyInPlace applies the entries that need neither the machine nor the disk, and leaves the rest to the applier.
func (g *Group) applyInPlace() {
	for e := g.due(); e != nil && !isOnDisk(e) && g.applyOwn(e); e = g.due() {
		g.applied(e)
	}
	if g.due() != nil || g.mayLead() {
		g.work(&g.applying, g.applyAll)
	}
}

func (g *Group) applyAll() {
	for {
		switch e := g.due(); {
		case g.tenure != nil && g.tenure.isEnding():
			g.resign()
		case e != nil:
			g.apply(e)
		case g.mayLead():
			g.lead()
		default:
			return
		}
		g.advance()
	}
}

func (g *Group) apply(e *pb.Entry) {
	var err error
	if isOnDisk(e) {
		var whole []*pb.Entry
		if whole, err = g.fetch([]*pb.Entry{e}); err == nil {
			e = whole[0]
		} else if !isDamage(err) { // as for want of a descriptor
			g.logger.Error("cannot read the log; trying again", "error", err)
			g.sleep(electionTicks)
			return
		}
	}
	if !g.running {
		return
	}
	if err == nil && !g.applyOwn(e) {
		if g.tenure != nil { // which has ended meanwhile, and is to resign first
			return
		}
		entry, machine := g.places.entry(e.GetIndex()), g.machine
		entry.Data = e.Data
		g.unlocked(func() { err = machine.Apply(entry) })
	}
	if err != nil {
		g.halt(err)
		return
	}
	g.applied(e)
}

// applyOwn applies an entry and returns true, unless it is for the machine's Apply.
func (g *Group) applyOwn(e *pb.Entry) bool {
	switch t := g.tenure; {
	case e.GetType() == pb.EntryConfChange && e.GetTerm() < g.record.AloneFrom:
	case e.GetType() == pb.EntryConfChange:
		var change pb.ConfChange
		if err := proto.Unmarshal(e.Data, &change); err != nil {
			panic(fmt.Sprintf("entry %d is no change of members, though it has passed its checksum: %v", e.GetIndex(), err))
		}
		g.setMembers(g.raw.ApplyConfChange(&change))
	case len(e.Data) == 0: // a new leader's
	case t != nil && !t.over:
		t.committed = new(g.places.entry(e.GetIndex()))
	default:
		return false
	}
	return true
}

func (g *Group) applied(e *pb.Entry) {
	g.record.Applied = e.GetIndex()
	g.places.release(e.GetIndex())
	if job := g.toApply[0]; job.Entries[len(job.Entries)-1].GetIndex() == e.GetIndex() && g.running {
		g.toApply[0], g.toApply, g.acknowledged = nil, g.toApply[1:], e.GetIndex()
		g.respond(job)
	}
	if g.config.Eager || e.GetType() == pb.EntryConfChange {
		g.saveSoon()
	}
	g.stirred.Broadcast()
}

func (g *Group) halt(cause error) {
	g.logger.Error("cannot apply the log; this copy has halted", "error", cause)
	if g.halted = cause; isDamage(cause) {
		g.condemn(cause)
	}
	g.endTenure()
	g.stirred.Broadcast()
}
