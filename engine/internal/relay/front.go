package relay

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// front is the courier.Desk of one loop, which owns all of it but the mailbox. It answers with letters, as a courier does.
type front struct {
	relay *Relay
	index byte
	port  *courier.Port
	ring  func()

	mu              sync.Mutex
	mailbox, opened []mail

	// hopeful says that a proposal waits for a leader that there is.
	hopeful atomic.Bool

	now, nextTick queue.Time
	outlets       map[*link]*outlet
	stays         []stay
	// all is every partition, and lastID the newest of a client, a member, an errand or a tenure.
	all          set
	lastID       uint64
	pendingBytes int64

	clients     map[*courier.Client]*client
	clientsByID map[uint64]*client
	members     map[courier.Subscriber]*member
	membersByID map[uint64]*member
	errands     map[uint32]*errand
	// sessions has the members that are stored ones, by connection.
	sessions map[uint32]*member
	// These are looked at with each tick.
	joining, gated map[*member]struct{}
	readers        map[*client]struct{}
}

// mail is news from a link, or a call.
type mail struct {
	from *link
	news *queue.Buffer
	call func()
}

func newFront(r *Relay, index byte, ring func()) *front {
	f := &front{
		relay: r, index: index, ring: ring, outlets: map[*link]*outlet{}, stays: make([]stay, r.config.Partitions),
		clients: map[*courier.Client]*client{}, clientsByID: map[uint64]*client{}, members: map[courier.Subscriber]*member{}, membersByID: map[uint64]*member{},
		sessions: map[uint32]*member{}, errands: map[uint32]*errand{}, joining: map[*member]struct{}{}, gated: map[*member]struct{}{}, readers: map[*client]struct{}{},
	}
	f.port, f.now = courier.NewPort(f, ring), time.Since(r.epoch)
	for p := range f.stays {
		f.all |= only(p)
		f.stays[p] = stay{partition: p, leaderlessAt: f.now, gaps: partition.Gaps{}}
		_, _ = rand.Read(f.stays[p].instance[:]) // it never fails
	}
	return f
}

func (f *front) newID() uint64 {
	f.lastID++
	return f.lastID
}

// post may be called by any goroutine.
func (f *front) post(m mail) {
	f.mu.Lock()
	f.mailbox = append(f.mailbox, m)
	f.mu.Unlock()
	f.ring()
}

func (f *front) WantsArrivals() bool { return true }
func (f *front) PendingBytes() int64 { return f.pendingBytes }

func (f *front) Take(requests []courier.Request, proposals []partition.Proposal) {
	f.now = time.Since(f.relay.epoch)
	f.propose(proposals) // while those who have made them are members; they are sent behind the requests
	for i := range requests {
		f.take(&requests[i])
	}
	f.flush()
	f.port.Wake()
}

func (f *front) take(r *courier.Request) {
	switch r.Kind {
	case courier.ToNote:
		f.takeNotes(r)
	case courier.ToSettle:
		r.Client.Discharge(r.Count)
		f.endFrame(f.clientOf(r.Client))
	case courier.ToAwait:
		f.await(f.clientOf(r.Client), r.Token)
	case courier.ToAdminister:
		f.administer(f.clientOf(r.Client), r)
	case courier.ToSpread:
		f.clientOf(r.Client).changes++
	case courier.ToForget:
		f.forget(f.clients[r.Client])
	case courier.ToArrive:
		f.arrive(r.Subscriber)
	case courier.ToJoin, courier.ToOpenSession:
		f.join(r)
	case courier.ToObserve:
		f.observe(r)
	default:
		if m := f.members[subscriberOf(r)]; m != nil { // or else it has left
			f.takeFor(m, r)
		}
	}
}

func subscriberOf(r *courier.Request) courier.Subscriber {
	if r.Consumer != nil {
		return r.Consumer.Subscriber()
	}
	return r.Subscriber
}

func (f *front) takeFor(m *member, r *courier.Request) {
	switch r.Kind {
	case courier.ToRetire:
		f.retire(m, r)
	case courier.ToJudge:
		f.judge(m, r)
	case courier.ToRefuse:
		m.unjudged.Remove(r.Span)
		f.askAbout(m, *r)
	case courier.ToTimeOut:
		f.ask(m.home, m.client, m, *r)
	case courier.ToSendRetained:
		f.start(&errand{client: m.client, member: m, request: *r, left: m.scope, done: func(*errand) {}})
	case courier.ToDrain:
		f.drain(m, m.subscriber.Drained)
	case courier.ToPause:
		f.pause(m)
	case courier.ToLeave:
		f.leave(m, leaving{inGoodOrder: r.InGoodOrder})
	default:
		f.leave(m, leaving{Closing: r.Closing})
	}
}

func (f *front) Receive() {
	f.now = time.Since(f.relay.epoch)
	f.mu.Lock()
	f.opened, f.mailbox = f.mailbox, f.opened
	f.mu.Unlock()
	for _, m := range f.opened {
		if m.call != nil {
			m.call()
		} else {
			f.read(f.outlets[m.from], m.news.B)
			m.news.Release()
		}
	}
	clear(f.opened)
	if f.opened = f.opened[:0]; f.now >= f.nextTick {
		f.tick()
	}
	f.flush()
}

// read takes in the news from a back.
func (f *front) read(from *outlet, news []byte) {
	for c := (coder{data: news, reading: true}); len(c.data) > 0; {
		var h head[newsKind]
		if h.code(&c, len(f.stays)); c.bad {
			break
		}
		if s := &f.stays[h.partition]; h.kind <= resignNews {
			f.follow(s, from, h.id, h.kind == leadNews)
			continue
		}
		var tenure uint32
		c.number(&tenure)
		f.readNews(&c, h, f.stays[h.partition].leader == from && f.stays[h.partition].tenure == tenure)
	}
}

// readNews only passes over what is not current, as it is from an earlier stay.
func (f *front) readNews(c *coder, h head[newsKind], current bool) {
	s := &f.stays[h.partition]
	switch h.kind {
	case floorNews:
		if current {
			s.floor = h.id
		}
	case outcomeNews:
		f.readOutcomes(c, s, h.id, current && s.sent > 0)
	case answerNews:
		var a answer
		if a.code(c); current && !c.bad {
			f.answered(f.errands[uint32(h.id)], h.partition, &a)
		}
	case settledNews:
		var news settlement
		if news.code(c); current && f.clientsByID[h.id] != nil {
			f.settled(f.clientsByID[h.id], h.partition, news)
		}
	case warnNews:
		var warning error
		if c.failure(&warning); current && warning != nil && f.clientsByID[h.id] != nil {
			f.clientsByID[h.id].Tell(func(p courier.Peer) { p.Warn(warning) })
		}
	default:
		var m *member
		if current {
			m = f.membersByID[h.id]
		}
		f.readMemberNews(c, h, m)
	}
}

// readMemberNews only passes over it if the member is nil.
func (f *front) readMemberNews(c *coder, h head[newsKind], m *member) {
	switch h.kind {
	case deliveryNews:
		var d courier.Delivery
		if c.delivery(&d, f.now); m != nil && m.consumer != nil && !c.bad {
			f.deliver(m, h.partition, &d)
		} else {
			d.Buffer.Release()
		}
	case joinedNews:
		var j joined
		if j.code(c); m != nil && m.join != nil && !c.bad {
			f.joined(m, h.partition, &j)
		}
	case lostNews:
		var losses store.Losses
		if c.number(&losses.Dropped, &losses.Expired); m != nil {
			m.tellLosses(losses)
		}
	case tookBackNews:
		var span codec.Span
		if c.number(&span.From, &span.To); m != nil {
			m.unjudged.Remove(spanIn(h.partition, span))
			f.release(m)
		}
	case endedNews:
		var cause error
		if c.failure(&cause); m != nil && cause != nil {
			f.end(m, cause)
		}
	case revokeNews:
		if m != nil {
			f.openGate(m)
			m.tell(m.subscriber.Revoke)
		}
	default:
		if c.require(h.kind == timedOutNews) && m != nil {
			f.ask(m.home, m.client, m, courier.Request{Kind: courier.ToTimeOut})
		}
	}
}

func (f *front) tick() {
	f.nextTick = f.now + tickEvery/2
	for m := range f.joining {
		m.join.asked &^= m.join.busy
		m.join.busy = 0
		f.pursueJoin(m)
	}
	for _, e := range f.errands {
		f.pursue(e)
	}
	f.reviewGates()
	f.reportProgress()
}

// flush ends each call from the loop.
func (f *front) flush() {
	hopeful := false
	for p := range f.stays {
		s := &f.stays[p]
		f.pump(s)
		hopeful = hopeful || s.pendings.len()+s.line.len() > 0 && s.leader != nil
	}
	f.hopeful.Store(hopeful)
	for _, o := range f.outlets {
		o.flush()
	}
}
