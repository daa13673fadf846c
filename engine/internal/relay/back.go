package relay

import (
	"bytes"
	"iter"
	"net"
	"sync"
	"time"

	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// back serves the fronts of all nodes with the partitions that this one leads. Each courier takes
// it for a loop. Its lock guards all of it, and is taken under a partition's, never before.
type back struct {
	settings courier.Config
	bell     partition.Bell

	mu    sync.Mutex
	posts []*post // nil for a partition that is led elsewhere
	hosts map[mesh.ID]*host
	// table has the subscriptions of the whole cluster.
	table  route.Table[*subscription]
	quotas map[string]*quota
}

// host is a node's fronts, for as long as one link to them lasts.
type host struct {
	*back
	link    *link
	origins map[byte]*origin
	closed  bool
}

// origin is one front.
type origin struct {
	outlet
	clients       map[uint64]*identity
	subscriptions map[uint64]*subscription
	// visits has its stay with each post, or nil.
	visits []*visit
}

// subscription is a front's member.
type subscription struct {
	interest
	id        uint64
	origin    *origin
	identity  *identity
	member    route.Member[*subscription]
	namespace *route.Namespace[*subscription] // nil unless it is in the table
}

func newBack(partitions int, settings courier.Config) *back {
	return &back{settings: settings, bell: partition.NewBell(), posts: make([]*post, partitions), hosts: map[mesh.ID]*host{}, quotas: map[string]*quota{}}
}

func (b *back) newHost(to *link) *host { return &host{back: b, link: to, origins: map[byte]*origin{}} }

// open ends the node's last link, which may not have been seen to fail, and tells it what is led here.
func (h *host) open() {
	h.mu.Lock()
	defer h.unlock()
	if old := h.hosts[h.link.node]; old != nil {
		old.dismiss()
	}
	h.hosts[h.link.node] = h
	for _, p := range h.posts {
		if p != nil {
			h.announce(leadNews, p)
		}
	}
}

func (h *host) announce(kind newsKind, p *post) {
	h.flush()
	all := outlet{link: h.link, loop: everyLoop}
	all.begin(kind, p.index, p.term)
	all.flush()
}

func (h *host) close() {
	h.mu.Lock()
	defer h.unlock()
	h.dismiss()
}

func (h *host) dismiss() {
	if h.closed {
		return
	}
	h.closed = true
	delete(h.hosts, h.link.node)
	for _, o := range h.origins {
		for _, s := range o.subscriptions {
			h.leave(s, lost)
		}
		clear(o.visits)
	}
}

func (h *host) flush() {
	for _, o := range h.origins {
		o.flush()
	}
}

// unlock sends all that there is for couriers and for fronts.
func (b *back) unlock() {
	for _, p := range b.posts {
		if p != nil {
			p.send()
		}
	}
	for _, h := range b.hosts {
		h.flush()
	}
	b.mu.Unlock()
}

func (b *back) openLetters() {
	b.mu.Lock()
	defer b.unlock()
	for _, p := range b.posts {
		if p != nil {
			p.port.Receive()
		}
	}
}

// handle follows the orders of a front.
func (h *host) handle(loop byte, orders []byte) error {
	h.mu.Lock()
	defer h.unlock()
	if h.closed {
		return net.ErrClosed
	}
	o := h.origins[loop]
	if o == nil {
		o = &origin{outlet{link: h.link, loop: loop}, map[uint64]*identity{}, map[uint64]*subscription{}, make([]*visit, len(h.posts))}
		h.origins[loop] = o
	}
	c := coder{data: orders, reading: true}
	for len(c.data) > 0 {
		var order head[orderKind]
		if order.code(&c, len(h.posts)); !c.bad {
			h.follow(o, order, &c)
		}
	}
	if c.bad {
		return errMalformed
	}
	return nil
}

func (b *back) follow(o *origin, order head[orderKind], c *coder) {
	switch order.kind {
	case meetOrder:
		o.clients[order.id] = new(identity)
		o.clients[order.id].code(c)
	case progressOrder:
		var consumed uint64
		c.number(&consumed)
		for v := range o.all() {
			if g := v.guests[order.id]; g != nil {
				g.client.Read(consumed, time.Since(b.settings.Epoch))
			}
		}
	case forgetOrder:
		delete(o.clients, order.id)
		for v := range o.all() {
			delete(v.guests, order.id)
		}
	case interestOrder:
		var in interest
		if in.code(c); c.require(o.clients[in.client] != nil) {
			b.subscribe(o, order.id, &in)
		}
	case leaveOrder:
		var how leaving
		if how.code(c); c.require(o.subscriptions[order.id] != nil) {
			b.leave(o.subscriptions[order.id], how)
		}
	default:
		b.followAtPost(o, order, c)
	}
}

// followAtPost passes over what is for a post that has resigned.
func (b *back) followAtPost(o *origin, order head[orderKind], c *coder) {
	switch p, v := b.posts[order.partition], o.visits[order.partition]; order.kind {
	case attachOrder:
		var a attachment
		if a.code(c); !c.bad && p != nil && p.term == a.term {
			p.attach(o, &a)
		}
	case requestOrder:
		var r request
		if r.code(c); c.require(o.clients[r.client] != nil) && v != nil {
			v.ask(o.subscriptions[order.id], &r)
		}
	default:
		var proposal partition.Proposal
		if c.proposal(&proposal); c.require(order.kind == proposeOrder) && v != nil {
			v.propose(&proposal)
		} else {
			proposal.Release()
		}
	}
}

func (o *origin) all() iter.Seq[*visit] {
	return func(yield func(*visit) bool) {
		for _, v := range o.visits {
			if v != nil && !yield(v) {
				return
			}
		}
	}
}

// subscribe makes a subscription, or changes it.
func (b *back) subscribe(o *origin, id uint64, in *interest) {
	s := o.subscriptions[id]
	if s == nil {
		s = &subscription{interest: *in, id: id, origin: o, identity: o.clients[in.client]}
		s.pattern, s.member.Subscription, s.member.Guarded = bytes.Clone(in.pattern), s, in.guarded
		o.subscriptions[id] = s
	}
	s.deferring, s.mute, s.paused = in.deferring, in.mute, in.paused
	if s.paused {
		b.unroute(s)
	} else if in.routed && s.namespace == nil {
		s.namespace = b.table.Open(s.identity.Namespace)
		b.table.Add(s.namespace, s.pattern, route.Anywhere, &s.member)
	}
	for v := range o.all() {
		v.review(s)
	}
}

func (b *back) unroute(s *subscription) {
	if s.namespace != nil {
		b.table.Remove(s.namespace, &s.member)
		b.table.Close(s.namespace)
		s.namespace = nil
	}
}

func (b *back) leave(s *subscription, how leaving) {
	b.unroute(s)
	delete(s.origin.subscriptions, s.id)
	for v := range s.origin.all() {
		if in := v.standins[s]; in != nil {
			in.leave(how)
		}
	}
}
