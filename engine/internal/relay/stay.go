package relay

import (
	"maps"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/queue"
)

// stay is a front's dealings with the leader of one partition.
type stay struct {
	partition int
	// leader is nil since leaderlessAt. Tenure tells each leader and link from all others of the front's.
	leader       *outlet
	term         uint64
	tenure       uint32
	leaderlessAt queue.Time
	// floor is below every claim that has yet to come.
	floor uint64
	proposing
}

// hasGivenUp reports whether a partition has been without a leader for too long to wait for one.
func (f *front) hasGivenUp(partition int) bool {
	s := &f.stays[partition]
	return s.leader == nil && f.now-s.leaderlessAt >= Patience
}

// connect tells a back of all clients and members, as it may come to lead at any time.
func (f *front) connect(to *link) {
	o := &outlet{link: to, loop: f.index}
	f.outlets[to] = o
	for _, c := range f.clients {
		c.introduce(o)
	}
	for _, m := range f.members {
		m.introduce(o)
	}
}

func (f *front) disconnect(from *link) {
	for p := range f.stays {
		if s := &f.stays[p]; s.leader == f.outlets[from] {
			f.detach(s)
		}
	}
	delete(f.outlets, from)
}

// follow takes in that a back leads a partition in a term, or no longer does.
func (f *front) follow(s *stay, back *outlet, term uint64, leads bool) {
	if s.leader != nil && (leads && term > s.term || s.leader == back) {
		f.detach(s)
	}
	if s.leader == nil && leads {
		f.attach(s, back, term)
	}
}

// attach has a new leader take up where the last one left off.
func (f *front) attach(s *stay, leader *outlet, term uint64) {
	s.leader, s.term, s.tenure, s.inherited = leader, term, uint32(f.newID()), maps.Clone(s.gaps)
	f.noteLeader(s.partition, leader.link.node)
	a := attachment{term: term, tenure: s.tenure, floor: s.floor, places: map[uint64]*places{}}
	for _, m := range f.members {
		if at := m.places[s.partition]; at != nil {
			a.places[m.id] = at
		}
	}
	a.code(leader.begin(attachOrder, s.partition, 0))
	for _, m := range f.members {
		if m.join != nil {
			f.pursueJoin(m)
		} else if m.observing {
			f.observeAt(m, s.partition)
		}
	}
	for _, c := range f.clients {
		f.sendVerdicts(c, 0)
	}
	for _, e := range f.errands {
		f.pursue(e)
	}
}

// detach has all that the leader has not answered count as not sent.
func (f *front) detach(s *stay) {
	here := only(s.partition)
	s.leader, s.leaderlessAt, s.sent = nil, f.now, 0
	f.noteLeader(s.partition, 0)
	for _, m := range f.members {
		if m.carryOver(s.partition); m.join != nil {
			m.join.askedAgain = m.join.askedAgain || (m.join.asked &^ m.join.in).has(s.partition)
			m.join.asked, m.join.in = m.join.asked&^here, m.join.in&^here
		}
	}
	for p := range s.all {
		if m := p.session; m != nil { // which may have left
			m.join.in &^= here
		}
	}
	for _, c := range f.clients {
		f.rewindVerdicts(c, s.partition)
	}
	for _, e := range f.errands {
		e.asked, e.askedAgain = e.asked&^here, e.askedAgain || (e.asked&e.left).has(s.partition)
	}
}

func (f *front) noteLeader(partition int, node mesh.ID) {
	if f.index == 0 {
		f.relay.leaders[partition].Store(uint32(node))
	}
}

// ask sends a partition a request, if it has a leader. The member may be nil.
func (f *front) ask(partition int, c *client, m *member, r courier.Request) (sent bool) {
	leader, id := f.stays[partition].leader, uint64(0)
	if m != nil {
		id = m.id
	}
	if leader != nil {
		(&request{c.id, r}).code(leader.begin(requestOrder, partition, id))
	}
	return leader != nil
}

// askAbout sends a request to the partition of its numbers.
func (f *front) askAbout(m *member, r courier.Request) {
	var partition int
	if partition, r.Span = locate(r.Span); partition < len(f.stays) {
		f.ask(partition, m.client, m, r)
	}
}

// locate returns the partition of some numbers, and what they are there.
func locate(span codec.Span) (partition int, own codec.Span) {
	partition, own.From = codec.PartitionOf(span.From)
	own.To = own.From + (span.To - span.From)
	return partition, own
}

// spanIn is the reverse of locate.
func spanIn(partition int, own codec.Span) codec.Span {
	return codec.Span{From: codec.InPartition(partition, own.From), To: codec.InPartition(partition, own.To)}
}

// numbersOf returns all that a partition can have.
func numbersOf(partition int) codec.Span {
	return codec.Span{From: codec.InPartition(partition, 0), To: codec.InPartition(partition+1, 0)}
}
