package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	// receiverMemory is how long after its last message from a publisher a
	// subscription still counts as that publisher's receiver.
	receiverMemory = 5 * time.Second
	// noteEvery is how often a subscription reminds a steady publisher of itself.
	noteEvery = time.Second
	// everyPattern is in the hold of another node that has more than it can list.
	everyPattern = ""
)

// pacer is the publisher's side of pacing. Its receivers' loops write to it,
// when a hold changes and when a subscription changes publisher.
type pacer struct {
	mu sync.Mutex
	// The holds on the publisher, counted by priority and by pattern.
	priorities [codec.MaxPriority + 1]int32
	patterns   map[string]int32
	// news says that the next PACE frame would differ from the last.
	news bool
	// receivers is a sample of the publisher's receivers on different
	// connections. A healthy one displaces one that is not.
	receivers [4]receiver
	// A publisher at another node is told where it was last held back, and says whether it has a healthy receiver.
	heldAt      codec.Address
	healthyAfar bool
}

type receiver struct {
	subscription *subscription
	lastOffer    queue.Time
}

func (r receiver) healthy(now queue.Time) bool {
	return r.subscription != nil && now-r.lastOffer < receiverMemory && r.subscription.healthy()
}

func (s *subscription) healthy() bool {
	return !s.isTail() && !s.unrouted.Load() && s.conn.worstPressure() < unhealthyPressure
}

// noteSource lets a publisher know that it has this receiver.
func (s *subscription) noteSource(source *conn) {
	if now := s.conn.loop.now; s.lastSource != source.id || now-s.notedAt >= noteEvery {
		s.lastSource, s.notedAt = source.id, now
		source.pacer.note(receiver{s, now})
	}
}

func (p *pacer) note(r receiver) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := slices.IndexFunc(p.receivers[:], func(old receiver) bool {
		return old.subscription != nil && old.subscription.conn == r.subscription.conn
	})
	if place < 0 {
		place = slices.IndexFunc(p.receivers[:], func(old receiver) bool { return !old.healthy(r.lastOffer) })
	}
	if place >= 0 {
		p.receivers[place] = r
	}
}

// health says whether a publisher has a receiver that keeps up: none, only links to other brokers, or one here.
type health uint8

const (
	noneHealthy health = iota
	healthyLink
	healthyHere
)

// healthOf tells who would have to wait if source did: a recent receiver of any of its
// messages, or a subscriber of the address that is jamming, who may have joined while it
// was being paced. The answer stands until the next tick, since thousands of laggards may ask.
func (l *loop) healthOf(source *conn, address codec.Address) health {
	answer, known := l.healthyReceivers[source]
	if !known {
		answer = l.findHealthyReceiver(source, address, nil)
		l.healthyReceivers[source] = answer
	}
	return answer
}

// findHealthyReceiver leaves out those behind an outlet, which may be nil. For a
// publisher at another node it leaves out all shadows, as only that knows its hops to them.
func (l *loop) findHealthyReceiver(source *conn, address codec.Address, except *outlet) (best health) {
	counts := func(s *subscription) bool {
		return s.conn.outlet == nil || s.conn.outlet != except && source.inlet == nil
	}
	source.pacer.mu.Lock()
	receivers, healthyAfar := source.pacer.receivers, source.pacer.healthyAfar
	source.pacer.mu.Unlock()
	if healthyAfar {
		return healthyHere
	}
	for _, r := range receivers {
		if r.healthy(l.now) && counts(r.subscription) {
			if best = healthyLink; r.subscription.conn.uplink == nil {
				return healthyHere
			}
		}
	}
	if address.IsPrivate() {
		return best
	}
	l.routes.Lock()
	found, _ := l.routes.Lookup(source.namespace, address) // checked on arrival
	for _, b := range found.Buckets {
		for _, member := range b.Members {
			if s := member.Subscription; counts(s) && s.healthy() && s.mayRead(address, nil) {
				return healthyHere
			}
		}
	}
	return best
}

// changeHold moves a hold on a publisher between priorities; 0 is no hold.
func (l *loop) changeHold(source *conn, pattern string, from, to int) {
	switch {
	case !source.pacer.change(pattern, from, to):
	case source.loop == l:
		source.announcePace()
	default:
		h := l.stage(source.loop.index)
		h.repace = append(h.repace, source)
	}
}

// change reports whether the publisher has to be told.
func (p *pacer) change(pattern string, from, to int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.patterns == nil {
		p.patterns = map[string]int32{}
	}
	priority, listed := p.priority(), min(len(p.patterns), codec.MaxPacePatterns+1)
	p.priorities[from]--
	p.priorities[to]++
	if from == 0 {
		p.patterns[pattern]++
	} else if to == 0 {
		if p.patterns[pattern]--; p.patterns[pattern] == 0 {
			delete(p.patterns, pattern)
		}
	}
	changed := priority != p.priority() || listed != min(len(p.patterns), codec.MaxPacePatterns+1)
	p.news = p.news || changed
	return changed
}

// priority returns the highest that is held, or 0.
func (p *pacer) priority() uint8 {
	priority := uint8(codec.MaxPriority)
	for priority > 0 && p.priorities[priority] == 0 {
		priority--
	}
	return priority
}

// announcePace tells the publisher what is held, if that is news.
func (c *conn) announcePace() {
	p := c.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.news || c.state != open || c.mqtt != nil {
		return
	}
	var list [codec.MaxPacePatterns * codec.MaxAddressBytes]byte
	pace := codec.Pace{Priority: p.priority(), Patterns: list[:0]}
	if len(p.patterns) <= codec.MaxPacePatterns && p.patterns[everyPattern] == 0 {
		for pattern := range p.patterns {
			pace.Patterns = append(pace.Patterns, pattern...)
		}
	}
	if p.news = false; c.inlet != nil {
		c.inlet.sendHold(codec.Hold{Connection: c.id, Address: p.heldAt, Pace: pace})
		return
	}
	c.setPaced(pace.Priority > 0)
	c.put(pace.Append(c.reserve(controlBytes + len(pace.Patterns))))
}

func (c *conn) setPaced(paced bool) {
	if paced && !c.paced {
		c.loop.stats.Paced++
	} else if c.paced && !paced {
		c.loop.stats.Paced--
	}
	c.paced = paced
}
