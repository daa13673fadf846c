package replica

import (
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// A leader asks each node about its copy this often, and believes the answer for so long.
const (
	askTicks    = 5
	reportTicks = 2 * electionTicks
)

// absentBytes is the most log that is kept for a copy that does not answer.
const absentBytes = 256 << 20

// rollCall is the term of a question from a copy in doubt, which only wants to know who is there.
const rollCall = math.MaxUint64

// question is a leader's, or a roll call.
type question struct {
	Term uint64
	// Member is the copy that the group has on the node, or 0.
	Member member
	// Needed is the first entry that any copy lacks. All keep the log from there, as any may lead next.
	Needed uint64
}

// report is the answer.
type report struct {
	Member member
	Unfit  bool
	Pressure
}

// Pressure is how short of room a copy is. Only the leader can remove anything.
type Pressure struct {
	// It would like SpareBytes removed and needs NeededBytes, having applied the entries up to Applied.
	SpareBytes, NeededBytes int64
	Applied                 uint64
	// StoreFull says that its node is at its limit with nothing to clean up. A copy with DiskFull does not lead while another can.
	StoreFull, DiskFull bool
}

// reports is what this copy has to say, and what it has been told.
type reports struct {
	pressure Pressure
	// renewing says that the group has let this copy go.
	renewing   bool
	toldNeeded uint64
	heard      map[mesh.ID]*heard
}

type heard struct {
	report
	ageTicks int
}

func newReports() reports { return reports{toldNeeded: math.MaxUint64, heard: map[mesh.ID]*heard{}} }

func (g *Group) askAll() {
	nodes, needed := slices.Concat(g.wanted.voters, g.wanted.learners), g.needed()
	for _, m := range g.record.members() {
		nodes = append(nodes, m.node())
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		if node != g.host.self {
			g.host.network.Send(node, Control, fixedFrame(g.config.ID, kindQuestion, &question{g.term, g.record.memberOn(node), needed}))
		}
	}
}

func (g *Group) callRoll() {
	for _, m := range g.record.Voters {
		if m != g.record.Self {
			g.host.network.Send(m.node(), Control, fixedFrame(g.config.ID, kindQuestion, &question{Term: rollCall}))
		}
	}
}

func (g *Group) answer(asker mesh.ID, q *question) {
	if q.Term < g.term || g.isSilent() {
		return
	}
	if q.Term != rollCall {
		g.obey(q)
	}
	g.host.network.Send(asker, Control, fixedFrame(g.config.ID, kindReport, &report{g.record.Self, g.isUnfit(), g.pressure}))
}

func (g *Group) obey(q *question) {
	if g.toldNeeded = q.Needed; g.isUnfit() && q.Member == 0 && !g.renewing {
		g.renewing = true
		g.logger.Info("the group has let this damaged copy go; starting anew")
		g.host.workers.Go(func() { _ = g.restart(directory.remove) }) // which logs
	}
}

func (g *Group) takeReport(r *report) {
	if g.isLeader() || g.record.Doubt > 0 {
		g.heard[r.Member.node()] = &heard{report: *r}
	}
	if g.isLeader() {
		g.converge()
	}
}

func (g *Group) ageReports() {
	for node, h := range g.heard {
		if h.ageTicks++; h.ageTicks > reportTicks {
			delete(g.heard, node)
		}
	}
}

// answers reports whether the leader hears from a copy.
func (g *Group) answers(m member) bool {
	h := g.heard[m.node()]
	return m == g.record.Self || h != nil && h.Member == m && g.host.network.IsUp(m.node())
}

// needed returns the first entry that a copy lacks and can still get from the log.
func (g *Group) needed() uint64 {
	if !g.running || !g.isLeader() {
		return g.toldNeeded
	}
	needed := uint64(math.MaxUint64)
	g.raw.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		next := p.Match + 1
		if next <= g.places.base.Index { // it has not answered yet, or is getting a transfer
			next = p.Next
		}
		if next > g.places.base.Index && (g.answers(member(id)) || g.places.bytesFrom(next) <= absentBytes) {
			needed = min(needed, next)
		}
	})
	return needed
}

// Report says how short of room this copy is, with what it has applied by now.
func (l *Log) Report(p Pressure) {
	g := l.group
	g.input(func() {
		p.Applied = g.record.Applied
		g.pressure = p
	})
}

// Pressures returns, at the leader, those of the other voters that answer. It also says how many voters there are, and how far it has applied.
func (l *Log) Pressures() (others []Pressure, voters int, applied uint64) {
	g := l.group
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.record.Voters {
		if h := g.heard[m.node()]; h != nil && h.Member == m {
			others = append(others, h.Pressure)
		}
	}
	return others, len(g.record.Voters), g.record.Applied
}

// Condemn tells of damage in the copy's files. Unless it is the only voter, it commits nothing
// from here on. It goes on voting, as its log is whole, until the group has replaced it.
func (l *Log) Condemn(damage error) { l.group.input(func() { l.group.condemn(damage) }) }

func (g *Group) isUnfit() bool { return g.record.Unfit != "" }

func (g *Group) condemn(damage error) {
	if !g.isUnfit() && !g.record.isAlone() {
		g.logger.Error("this copy is damaged, and asks to be rebuilt from the others", "error", damage)
		g.record.Unfit = damage.Error()
		g.saveSoon()
		g.endTenure()
	}
}
