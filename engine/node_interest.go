package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

const (
	// maxNewsBytes is how much an inlet may have left to tell, beyond the subscriptions that it began with.
	maxNewsBytes = 64 << 20
	// pressureEvery is how often other nodes are reminded of a receiver that stays jammed.
	pressureEvery = idleTick
)

// interests is this node's subscriptions, as the others know them.
type interests struct {
	byInterest   map[uint32]*subscription
	lastInterest uint32
	// toldUpTo has, for each node, the last of those that were told when its inlet broke.
	toldUpTo map[mesh.ID]uint32
}

// news is the frames that an inlet has yet to send. The lock of the nodes guards it.
type news struct {
	frames     []byte
	limitBytes int
}

// announce tells the other nodes, if there can be any, of a subscription that has been routed.
func (s *subscription) announce() {
	b := s.conn.loop.broker
	if !b.isNode() || route.IsLinkSpace(s.conn.namespace.Name()) {
		return
	}
	n := &b.nodes
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byInterest == nil {
		n.byInterest = map[uint32]*subscription{}
	}
	for n.lastInterest++; n.lastInterest == 0 || n.byInterest[n.lastInterest] != nil; {
		n.lastInterest++
	}
	s.interest, n.byInterest[n.lastInterest] = n.lastInterest, s
	n.tell(s.asInterest().Append)
}

func (s *subscription) asInterest() codec.Interest {
	c, m := s.conn, &s.member
	i := codec.Interest{
		ID: s.interest, Connection: c.id, Since: c.loop.broker.wallTime(c.welcomedAt), User: c.session.Name, Namespace: c.namespace.Name(),
		Guarded: m.Guarded, Durable: s.durable, Ordered: s.ordered, Tail: s.isTail(), Key: m.Key, Team: m.Team,
	}
	if !s.takesReplies() {
		i.Pattern = codec.Address(s.pattern)
	}
	return i
}

// withdraw has the other nodes send no more for a subscription. What they have sent still
// finds it, unless it is forgotten too. Any goroutine may call it.
func (n *nodes) withdraw(s *subscription, forget bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byInterest[s.interest] != s {
		return
	}
	if n.tell(codec.Withdraw{Interest: s.interest}.Append); forget {
		delete(n.byInterest, s.interest)
	}
}

// findInterest returns a subscription, or nil. Like one that is found in the
// table, it does not end before it has had what this turn hands over for it.
func (l *loop) findInterest(id uint32) *subscription {
	l.routes.Lock()
	n := &l.broker.nodes
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.byInterest[id]
}

// announcePressure follows each review of a receiver's pressure. It tells at once of the steps that decide most.
func (c *conn) announcePressure(before, now int32) {
	isStep := (before == 0) != (now == 0) || (before < unhealthyPressure) != (now < unhealthyPressure)
	if c.outlet != nil || !isStep && (now == 0 || c.loop.now-c.jam.announcedAt < pressureEvery) {
		return
	}
	if c.jam != nil {
		c.jam.announcedAt = c.loop.now
	}
	n := &c.loop.broker.nodes
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tell(codec.Pressure{Connection: c.id, Level: uint8(now)}.Append)
}

// tell adds a frame to the news of each inlet. The caller holds the lock.
func (n *nodes) tell(appendFrame func([]byte) []byte) {
	for _, p := range n.neighbours {
		if in := p.inlet; in != nil {
			in.news.frames = appendFrame(in.news.frames)
			in.wake()
		}
	}
}

func (in *inlet) wake() {
	if !in.hasNews.Swap(true) {
		in.conn.loop.doorbell.ring()
	}
}

// open begins the inlet's news with all subscriptions.
func (in *inlet) open() {
	n := in.nodes
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.neighbours == nil {
		return
	}
	for _, s := range n.byInterest {
		in.news.frames = s.asInterest().Append(in.news.frames)
	}
	in.news.limitBytes = len(in.news.frames) + maxNewsBytes
	p := n.neighbour(in.socket.Peer)
	if p.inlet != nil {
		_ = p.inlet.socket.Close() // which cannot fail
	}
	p.inlet, in.pingDue, in.lastBefore = in, true, n.lastInterest
	in.wake()
}

// flush sends a part of the news, and after the last, a PING if one is wanted.
func (in *inlet) flush() {
	if !in.hasNews.Load() {
		return
	}
	c, l := in.conn, in.conn.loop
	room := writeBytes
	if c.socketFull {
		room = 0
	}
	frames, leftBytes, asked := in.takeNews(room)
	switch c.putFrames(frames); {
	case leftBytes > in.news.limitBytes:
		c.hangUpOnUnread()
	case leftBytes > 0 && c.socketFull:
		l.tickWithin(jamTick)
	case leftBytes > 0:
		l.doorbell.ring()
	case !in.pinging && (in.pingDue || asked > in.asked):
		in.pinging, in.pingDue, in.pingedAt, in.asked = true, false, l.now, asked
		c.put(codec.Ping{Token: 1}.Append(c.reserveControl()))
	}
}

// takeNews returns whole frames for about so many bytes, and the last sync that has been asked for.
func (in *inlet) takeNews(bytes int) (frames []byte, leftBytes int, asked uint64) {
	n := in.nodes
	n.mu.Lock()
	defer n.mu.Unlock()
	frames, _ = (&queue.Run{Frames: in.news.frames}).Prefix(bytes)
	if in.news.frames = in.news.frames[len(frames):]; len(in.news.frames) == 0 {
		in.news.frames = nil
		in.hasNews.Store(false)
	}
	return frames, len(in.news.frames), n.asked
}
