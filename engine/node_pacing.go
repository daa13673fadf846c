package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// A jammed receiver holds back the conn that stands in for a publisher at another node, as it would
// the publisher itself. What that conn would be sent as PACE goes back over the hop, and the outlet
// adds it to the holds on the real one. The hop itself is never held back.

// publisher is a connection of this node that has sent messages through an outlet.
type publisher struct {
	conn *conn
	// The other node holds back so much of it.
	priority int
	patterns []string
	// heldAt is nil if it never has, and healthy is what it was told last.
	heldAt  codec.Address
	healthy bool
}

// introduce makes a connection the outlet's source, and appends a PUBLISHER frame if that is new to the other node.
func (o *outlet) introduce(dst []byte, source *conn) []byte {
	o.source = source
	if p := o.publishers[source.id]; p != nil && p.conn == source {
		return dst
	} else if p != nil {
		o.changeHolds(p, codec.Pace{})
	}
	o.publishers[source.id], o.conn.origin = &publisher{conn: source}, codec.Origin{}
	return codec.Publisher{Connection: source.id, Namespace: source.namespace.Name()}.Append(dst)
}

func (in *inlet) addPublisher(p codec.Publisher) {
	l := in.conn.loop
	if old := in.publishers[p.Connection]; old != nil {
		in.removePublisher(old)
	}
	l.unlockRoutes()
	in.publishers[p.Connection] = &conn{
		id: p.Connection, loop: l, inlet: in, state: open, packetBytes: codec.MaxPacketBytes, pacer: new(pacer), namespace: l.broker.table.Open(p.Namespace),
	}
}

func (in *inlet) removePublisher(c *conn) {
	c.state = closed
	c.pressure.Store(gonePressure)
	delete(in.publishers, c.id)
	c.loop.unlockRoutes()
	c.loop.broker.table.Close(c.namespace)
}

// noteHeldAt comes before each new hold on a publisher. Any loop may call it.
func (c *conn) noteHeldAt(address codec.Address) {
	if p := c.pacer; c.inlet != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.heldAt = append(p.heldAt[:0], address...)
	}
}

// sendHold takes the place of PACE.
func (in *inlet) sendHold(hold codec.Hold) {
	if c := in.conn; c.state == open {
		c.put(hold.Append(c.reserve(controlBytes + len(hold.Address) + len(hold.Patterns))))
	}
}

func (o *outlet) hold(h codec.Hold) {
	if p := o.publishers[h.Connection]; p != nil {
		p.heldAt = append(p.heldAt[:0], h.Address...)
		o.changeHolds(p, h.Pace)
		o.watch(p)
	}
}

// changeHolds makes the new before it ends the old, so that the publisher is not freed in between.
func (o *outlet) changeHolds(p *publisher, pace codec.Pace) {
	var patterns []string
	for pattern := range codec.Addresses(pace.Patterns) {
		patterns = append(patterns, string(pattern))
	}
	if pace.Priority == 0 {
		patterns = nil
	} else if patterns == nil {
		patterns = []string{everyPattern}
	}
	l := o.conn.loop
	for _, pattern := range patterns {
		l.changeHold(p.conn, pattern, 0, int(pace.Priority))
	}
	for _, pattern := range p.patterns {
		l.changeHold(p.conn, pattern, p.priority, 0)
	}
	p.priority, p.patterns = int(pace.Priority), patterns
}

// tick forgets the publishers that have gone, and watches those that the other node paces.
func (o *outlet) tick() {
	c, l := o.conn, o.conn.loop
	if l.now < o.nextReview {
		l.tickWithin(o.reviewEvery()) // as each tick forgets when the next was wanted
		return
	}
	o.nextReview = l.now + o.reviewEvery()/2
	for id, p := range o.publishers {
		if p.conn.pressure.Load() == gonePressure {
			o.source = nil
			delete(o.publishers, id)
			c.put(codec.Standing{Connection: id, Gone: true}.Append(c.reserveControl()))
		} else if p.heldAt != nil {
			o.watch(p)
		}
	}
}

// reviewEvery is well below the time between a receiver's ceasing to be healthy and another's shedding for its sake.
// That can be a quarter of the lag limit, as the time for which one paces counts beside the age of its messages.
func (o *outlet) reviewEvery() queue.Time { return max(o.conn.loop.config.LagLimit/16, jamTick) }

// watch tells the other node whether a publisher has a healthy receiver that it cannot know of.
func (o *outlet) watch(p *publisher) {
	c, l := o.conn, o.conn.loop
	if healthy := l.findHealthyReceiver(p.conn, p.heldAt, o) != noneHealthy; healthy != p.healthy {
		p.healthy = healthy
		c.put(codec.Standing{Connection: p.conn.id, Healthy: healthy}.Append(c.reserveControl()))
	}
	l.tickWithin(o.reviewEvery())
}

func (in *inlet) setStanding(s codec.Standing) {
	switch c := in.publishers[s.Connection]; {
	case c == nil:
	case s.Gone:
		in.removePublisher(c)
	default:
		c.pacer.mu.Lock()
		defer c.pacer.mu.Unlock()
		c.pacer.healthyAfar = s.Healthy
	}
}
