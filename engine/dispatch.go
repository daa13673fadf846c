package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

type (
	bucket  = route.Bucket[*subscription]
	matches = route.Route[*subscription]
)

// delivery is a run on its way to subscriptions. Its frames are borrowed from the
// read buffer until some receiver has to wait for them. They are then copied
// once, and whoever made the delivery releases the copy.
type delivery struct {
	queue.Run
	source *conn
	// via is the link that has made them, or viaPrivate, or nil.
	via *link
	// id is the first message's. The others' count up from it.
	id uint64
	// largestBody is the size of the largest body among the frames.
	largestBody int
	// mixed says that the frames may have different addresses.
	mixed bool
	// sampled says that it has been picked for a tail.
	sampled bool
	// forNode says that another node has sent it once for all who are not served alone.
	forNode bool
	// hasOriginal is the same for all of them, and so is their topic's overflow.
	hasOriginal bool
	overflow    codec.Overflow
	// passed is the last screen that was found to let them all through.
	passed codec.Screen
}

// pushBuckets returns a copy that other lookups leave alone, until popBuckets.
func (l *loop) pushBuckets(buckets []*bucket) []*bucket {
	l.buckets = append(l.buckets, buckets...)
	return l.buckets[len(l.buckets)-len(buckets):]
}

func (l *loop) popBuckets(buckets []*bucket) { l.buckets = l.buckets[:len(l.buckets)-len(buckets)] }

// route dispatches a single message, and releases it.
func (l *loop) route(d *delivery, namespace *route.Namespace[*subscription], toAny bool) {
	if toAny {
		l.routes.Lock() // to see the members of other loops' buckets
	}
	found, _ := l.routes.Lookup(namespace, codec.Frame(d.Frames).Address()) // checked on arrival
	buckets := l.pushBuckets(found.Buckets)
	if d.overflow = found.Overflow(); toAny {
		l.offerTo(takeTurn(found, d.Frames), d)
		l.showTails(d, buckets)
	} else {
		l.dispatchToAll(d, buckets)
	}
	if found.Linked() {
		l.crossLinks(d, buckets, toAny)
	}
	l.popBuckets(buckets)
	l.outboxMeter.Release(d.Buffer)
}

func (l *loop) dispatchToAll(d *delivery, buckets []*bucket) {
	l.dispatches++
	for i, b := range buckets {
		if b.Gateway != nil && isBehindEarlier(buckets[:i+1]) {
			continue
		}
		switch b.Loop {
		case l.index:
			offerToBucket(d, b)
		case route.Declared:
		case route.Anywhere:
			l.dealOut(d, buckets[i:i+1])
		default:
			if l.broker.tails.Load() == 0 || !l.passOver(d, b) {
				l.handOver(b.Loop, d, b, nil)
			}
		}
	}
}

// dealOut gives each message to one member of a team.
func (l *loop) dealOut(d *delivery, team []*bucket) {
	for rest, id := d.Frames, d.id; len(rest) > 0; id++ {
		one := *d
		one.Frames, one.Count, one.id = codec.First(rest), 1, id
		rest = rest[len(one.Frames):]
		l.routes.Lock()
		l.offerTo(takeTurn(matches{Buckets: team, Notes: new(route.Notes)}, one.Frames), &one)
		if d.Buffer == nil {
			l.outboxMeter.Release(one.Buffer)
		}
	}
	l.dispatches++ // what was last handed over is not the whole delivery
}

func offerToBucket(d *delivery, b *bucket) {
	if b.Gateway != nil {
		b.Gateway.Subscription.conn.outlet.forward(d, b)
		return
	}
	for _, member := range b.Members {
		member.Subscription.offer(d)
	}
}

// offerTo offers a delivery to a subscription, which may be nil or live on another loop.
func (l *loop) offerTo(s *subscription, d *delivery) {
	switch {
	case s == nil:
	case s.conn.loop == l:
		s.take(d)
	default:
		l.dispatches++
		l.handOver(s.conn.loop.index, d, nil, s)
	}
}

// take is offer for a subscription that was picked, which may be one for replies.
func (s *subscription) take(d *delivery) {
	switch {
	case s.conn.outlet != nil && !s.isTail():
		s.forwardAlone(d)
	case s.takesReplies():
		s.conn.takeReply(d)
	default:
		s.offer(d)
	}
}

// takeTurn returns the next subscription of a route that may read a message and is
// not jammed. If all are, it returns the least jammed, and if there is none, nil.
func takeTurn(r matches, frame codec.Frame) (chosen *subscription) {
	total := 0
	for _, b := range r.Buckets {
		total += len(b.Members)
	}
	if total == 0 {
		return nil
	}
	if r.Turn == 0 { // or else messages that each have a subject of their own would all go to one
		r.Turn = r.Buckets[0].FirstTurns.Add(1) - 1
	}
	first, least := int(r.Turn)%total, int32(gonePressure)
	for step, b, m := 0, 0, first; step < total && least > 0; step, m = step+1, m+1 {
		for m >= len(r.Buckets[b].Members) {
			b, m = (b+1)%len(r.Buckets), m-len(r.Buckets[b].Members)
		}
		s := r.Buckets[b].Members[m].Subscription
		if pressure := s.conn.worstPressure(); pressure < least && !s.isTail() && s.mayRead(frame.Address(), frame.Original()) {
			chosen, least, r.Turn = s, pressure, uint32(first+step+1)
		}
	}
	return chosen
}

// offer gives a delivery to the subscription: straight into the write buffer as
// far as there is credit, and into the outbox beyond that.
func (s *subscription) offer(d *delivery) {
	c := s.conn
	l := c.loop
	switch {
	case c.state != open || d.forNode && s.isServedAlone():
		return
	case (s.screened() || d.hasOriginal) && !s.mayReadAll(d):
		s.offerReadable(d)
		return
	case s.isTail() && !d.sampled:
		s.offerSample(d)
		return
	case c.outlet != nil:
		s.forwardAlone(d)
		return
	case d.largestBody > c.packetBytes:
		s.offerInSmallerPackets(d)
		return
	}
	l.stats.Offered += uint64(d.Count)
	s.noteSource(d.source)

	var (
		sent  []byte
		count int32
	)
	switch room := c.room(); {
	case room <= 0 || c.jam != nil || d.Expired(l.now):
	case c.mqtt != nil:
		sent, count, _ = c.mqtt.sendDripping(d.Run, &tag{subscription: s, source: d.source, id: d.id, grant: c.grant.Stamp, offered: true})
		if c.countSentAtOnce(count); count == d.Count {
			return
		}
	case d.SplitBytes > 0:
		if c.sendSplit(s, d, min(room, writeBytes)) {
			return
		}
	default:
		sent, count = d.Prefix(room)
		c.sendRun(s, d, sent, count)
		if count == d.Count {
			return
		}
	}
	c.enqueueRest(d, sent, count, tag{subscription: s, grant: c.grant.Stamp})
}

// enqueueRest has a delivery wait, but for its first messages, which have been sent. It completes the tag.
func (c *conn) enqueueRest(d *delivery, sent []byte, count int32, t tag) {
	d.Keep(&c.loop.outboxMeter)
	rest := d.Run
	if rest.Advance(sent, count); t.subscription.ordered {
		rest.Class = rest.Class.WithPriority(codec.MinPriority)
	}
	t.source, t.via, t.overflow, t.id = d.source, d.via, d.overflow, d.id+uint64(count)
	c.enqueue(&rest, t)
}

// offerInSmallerPackets serves a receiver whose packet size is below the publisher's.
func (s *subscription) offerInSmallerPackets(d *delivery) {
	meter := &s.conn.loop.outboxMeter
	var one delivery // which the recursion would put on the heap if it were inside the loop
	for rest, id := d.Frames, d.id; len(rest) > 0; id++ {
		frame := codec.First(rest)
		rest = rest[len(frame):]
		one = *d
		one.Run, one.id, one.largestBody, one.mixed = queue.Run{Frames: frame, Count: 1, Class: d.Class, Deadline: d.Deadline}, id, 0, false
		var e codec.Envelope
		if body, _ := e.Parse(frame); len(body) > s.conn.packetBytes {
			one.Run = queue.SplitRun(meter, &e, meter.Copy(body), d.Deadline)
		}
		s.offer(&one)
		meter.Release(one.Buffer)
	}
}
