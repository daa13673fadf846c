package engine

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/queue"
)

// prefaceBytes holds the PUBLISHER, VIA and ORIGIN frames that may come before a run.
const prefaceBytes = 3*controlBytes + 2*codec.MaxNameBytes + codec.MaxAddressBytes

// outlet is the sending end of a hop. It has the outbox and the credit of a receiver.
type outlet struct {
	hop
	// gateway is what the buckets of its shadows are behind. It stands in for a shadow where there is none.
	gateway subscription
	// shadows is by interest, and receivers has their conns.
	shadows   map[uint32]*subscription
	receivers map[uint32]*conn
	// stranger and removed stand in for users whom this node does not know yet, or any more.
	stranger, removed catalog.Session

	// publishers has those that the other node has been told of. It assumes source and via of the next message.
	publishers map[uint32]*publisher
	source     *conn
	via        *link
	nextReview queue.Time
	setbacks   map[codec.Setback]struct{}

	// While a PING is owed its answer, that waits for the outbox to pass the mark.
	ping           codec.Ping
	mark           queue.Mark
	owesOK, listed bool
}

func newOutlet(h hop) *outlet {
	o := &outlet{
		hop: h, stranger: catalog.LinkSession(), removed: catalog.Nobody(),
		shadows: map[uint32]*subscription{}, receivers: map[uint32]*conn{},
		publishers: map[uint32]*publisher{}, setbacks: map[codec.Setback]struct{}{},
	}
	o.conn.outlet = o
	o.gateway.conn, o.gateway.pattern, o.gateway.member.Subscription = o.conn, string(codec.AppendSubject(nil, ">")), &o.gateway
	o.gateway.unrouted.Store(true) // so that no hold in its name lasts
	return o
}

func (o *outlet) hear(frame codec.Frame) error {
	switch frame.Type() {
	case codec.TypeInterest:
		return heed(frame, codec.ParseInterest, o.addShadow)
	case codec.TypeWithdraw:
		return heed(frame, codec.ParseWithdraw, o.withdraw)
	case codec.TypePressure:
		return heed(frame, codec.ParsePressure, o.setPressure)
	case codec.TypeHold:
		return heed(frame, codec.ParseHold, o.hold)
	case codec.TypePing:
		return heed(frame, codec.ParsePing, o.sync)
	case codec.TypeClosing:
		o.removeShadows()
		return nil
	}
	return o.hearOther(frame)
}

// sync has a PING answered behind all that has been accepted for the other node. The first follows its subscriptions.
func (o *outlet) sync(ping codec.Ping) {
	c := o.conn
	if !o.listed {
		if o.listed = true; o.nodes.serving.Load() {
			c.put(codec.Loss{}.Append(c.reserveControl()))
		}
		o.nodes.changeOutlets(func(all []*outlet) []*outlet { return append(all, o) })
	}
	c.loop.collect()
	if o.ping, o.owesOK, o.mark = ping, true, 0; c.jam != nil {
		o.mark = c.jam.Mark()
	}
	c.markDirty()
}

func (o *outlet) flush() {
	c := o.conn
	synced := o.owesOK && (c.jam == nil || c.jam.Passed(o.mark))
	if synced || !c.socketFull {
		o.reportLosses()
	}
	if synced {
		o.owesOK = false
		c.answer(o.ping.Token, nil)
	}
}

func (o *outlet) release() {
	o.nodes.changeOutlets(func(all []*outlet) []*outlet {
		return slices.DeleteFunc(all, func(other *outlet) bool { return other == o })
	})
	o.removeShadows()
	for _, p := range o.publishers {
		o.changeHolds(p, codec.Pace{})
	}
	o.releaseHop()
}

// isBehindEarlier reports whether the last of some buckets leads to the same node as one before it.
func isBehindEarlier(buckets []*bucket) bool {
	last := len(buckets) - 1
	return slices.ContainsFunc(buckets[:last], func(b *bucket) bool { return b.Gateway == buckets[last].Gateway })
}

// forward sends a delivery for all that it matches at the other node. The bucket is one of theirs.
func (o *outlet) forward(d *delivery, b *bucket) {
	s := &o.gateway
	for _, member := range b.Members {
		if s = member.Subscription; s.healthy() && s.mayRead(codec.Frame(d.Frames).Address(), nil) {
			s.noteSource(d.source)
			break
		}
	}
	o.send(d, tag{subscription: s})
}

// forwardAlone sends a delivery that is for this shadow, and for no other at its node.
func (s *subscription) forwardAlone(d *delivery) {
	if !s.takesReplies() {
		s.noteSource(d.source)
	}
	s.conn.outlet.send(d, tag{subscription: s, alone: true})
}

// send is offer for a hop. The tag has a shadow, and says whether the delivery is for that alone.
func (o *outlet) send(d *delivery, t tag) {
	c, l := o.conn, o.conn.loop
	if c.state != open {
		return
	}
	var (
		sent  []byte
		count int32
	)
	if room := c.room(); room > 0 && c.jam == nil && d.SplitBytes == 0 && !d.Expired(l.now) {
		sent, count = d.Prefix(room)
		t.source, t.via, t.id = d.source, d.via, d.id
		c.putData(o.appendRun(c.reserve(prefaceBytes+len(sent)), &t, d.Deadline, sent, count))
		if l.stats.Forwarded += uint64(count); count == d.Count {
			return
		}
	}
	l.stats.Offered += uint64(d.Count - count) // for as long as they wait
	c.enqueueRest(d, sent, count, t)
}

// appendRun appends messages with what is left of their TTL, after what the other node cannot tell of them.
func (o *outlet) appendRun(dst []byte, t *tag, deadline queue.Time, frames []byte, count int32) []byte {
	c := o.conn
	if t.source != o.source {
		dst = o.introduce(dst, t.source)
	}
	if t.via != o.via && t.via != viaPrivate {
		var via codec.Via
		if o.via = t.via; t.via != nil {
			via.Source = codec.Address(t.via.Source)
		}
		dst = via.Append(dst)
	}
	origin := codec.Origin{Connection: t.source.id, ID: t.id}
	if t.alone {
		origin.Subscription = t.subscription.id
	}
	if dst = c.appendRun(dst, origin, frames, count); deadline != 0 {
		codec.SetTTLs(dst[len(dst)-len(frames):], deadline-c.loop.now)
	}
	return dst
}

// passOnReply sends all nodes a reply for a connection that none is known to have. Its
// request may have been quicker than the news that the connection makes any.
func (l *loop) passOnReply(d *delivery) {
	for _, o := range l.broker.nodes.openOutlets() {
		l.offerTo(&o.gateway, d)
	}
}
