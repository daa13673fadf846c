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
)

// pacer is the publisher's side of pacing. Its receivers' loops write to it,
// when a hold changes and when a subscription changes publisher.
type pacer struct {
	mu sync.Mutex
	// holds counts the receivers that hold back each priority.
	holds [codec.MaxPriority + 1]int32
	// receivers is a sample of the publisher's receivers on different
	// connections. A healthy one displaces one that is not.
	receivers [4]receiver
}

type receiver struct {
	subscription *subscription
	lastOffer    queue.Time
}

func (r receiver) healthy(now queue.Time) bool {
	return r.subscription != nil && now-r.lastOffer < receiverMemory && r.subscription.healthy()
}

func (s *subscription) healthy() bool {
	return !s.unrouted.Load() && s.conn.pressure.Load() < unhealthyPressure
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

// hasHealthyReceiver reports whether somebody who keeps up would have to wait if
// source did: a recent receiver of any of its messages, or a subscriber of the
// address that is jamming, who may have joined while it was being paced.
// The answer stands until the next tick, since thousands of laggards may ask.
func (l *loop) hasHealthyReceiver(source *conn, address codec.Address) bool {
	answer, known := l.healthyReceivers[source]
	if !known {
		answer = l.findHealthyReceiver(source, address)
		l.healthyReceivers[source] = answer
	}
	return answer
}

func (l *loop) findHealthyReceiver(source *conn, address codec.Address) bool {
	source.pacer.mu.Lock()
	receivers := source.pacer.receivers
	source.pacer.mu.Unlock()
	for _, r := range receivers {
		if r.healthy(l.now) {
			return true
		}
	}
	l.routes.Lock()
	found, _ := l.routes.Lookup(source.namespace, address) // checked on arrival
	for _, b := range found.Buckets {
		for _, member := range b.Members {
			if member.Subscription.healthy() {
				return true
			}
		}
	}
	return false
}

// changeHold moves one receiver's hold on source between priorities; 0 is none.
func (l *loop) changeHold(source *conn, from, to int) {
	source.pacer.mu.Lock()
	source.pacer.holds[from]--
	source.pacer.holds[to]++
	source.pacer.mu.Unlock()
	if source.loop == l {
		source.announcePace()
	} else {
		h := l.stage(source.loop.index)
		h.repace = append(h.repace, source)
	}
}

// announcePace tells the publisher the highest priority that is held, if that is news.
func (c *conn) announcePace() {
	c.pacer.mu.Lock()
	priority := uint8(codec.MaxPriority)
	for priority > 0 && c.pacer.holds[priority] == 0 {
		priority--
	}
	c.pacer.mu.Unlock()
	if priority == c.pacedUpTo || c.state != open {
		return
	}
	if c.pacedUpTo == 0 {
		c.loop.stats.Paced++
	} else if priority == 0 {
		c.loop.stats.Paced--
	}
	c.pacedUpTo = priority
	c.put(codec.Pace{Priority: priority}.Append(c.reserveControl()))
}
