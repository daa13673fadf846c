package relay

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// visit is a front's stay, as the post sees it.
type visit struct {
	post     *post
	origin   *origin
	tenure   uint32
	guests   map[uint64]*guest
	standins map[*subscription]*standin
	// floor is the last that the front knows.
	floor uint64
	// resumed says that its subscriptions take claims. Only the courier touches it.
	resumed bool
}

func (p *post) attach(o *origin, a *attachment) {
	if old := o.visits[p.index]; old != nil { // it has taken another node for the leader meanwhile
		for _, in := range old.standins {
			in.leave(lost)
		}
	}
	v := &visit{post: p, origin: o, tenure: a.tenure, floor: a.floor, guests: map[uint64]*guest{}, standins: map[*subscription]*standin{}}
	o.visits[p.index] = v
	r := &resumption{v, a, math.MaxUint64}
	for _, s := range o.subscriptions {
		if s.namespace != nil && s.terms.Durable == "" && !s.terms.Observes() {
			r.since = min(r.since, s.since)
		}
	}
	p.courier.Resume(p.port, r)
	for _, s := range o.subscriptions {
		v.review(s)
	}
}

// resumption is a courier.Resumption.
type resumption struct {
	visit      *visit
	attachment *attachment
	since      uint64
}

func (r *resumption) Begin() (number, id uint64) {
	r.visit.resumed = true
	return r.attachment.floor, r.since
}

func (r *resumption) Lacks(s courier.Subscriber, priority int, number, id uint64) bool {
	in := s.(*standin)
	at := r.attachment.places[in.of.id]
	return in.visit == r.visit && id >= in.of.since && (at == nil || number >= at[priority])
}

// tell begins some news. That of a visit which has ended goes nowhere.
func (v *visit) tell(kind newsKind, id uint64) *coder {
	if v.origin.visits[v.post.index] != v {
		return new(coder)
	}
	c := v.origin.begin(kind, v.post.index, id)
	c.number(&v.tenure)
	return c
}

// review follows each change to a subscription.
func (v *visit) review(s *subscription) {
	if in := v.standins[s]; in != nil {
		in.follow()
	}
	if s.namespace != nil && v.post.courier.HasQueues() {
		v.post.port.Arrived(v.standinOf(s))
	}
}

// ask passes on a request. The subscription is nil if it names none, or that has left.
func (v *visit) ask(s *subscription, r *request) {
	g, port := v.guestOf(r.client), v.post.port
	if r.Client = g.client; s != nil {
		v.standinOf(s).ask(&r.Request)
		return
	}
	switch r.Kind {
	case courier.ToAwait, courier.ToAdminister:
		port.Ask(r.Request)
	case courier.ToSendRetained:
		g.Answer(r.Token, nil, nil)
	default:
	}
}

// guest is a client as one courier sees it.
type guest struct {
	visit  *visit
	id     uint64
	client *courier.Client
}

var errStranger = codec.Errorf(codec.CodeLoginBusy, "a node that has stored messages does not know the user yet, or any longer")

func (v *visit) guestOf(id uint64) *guest {
	g := v.guests[id]
	if g == nil {
		who := v.origin.clients[id]
		if !who.resolved { // no sooner, as a node that was cut off meets all clients before its catalog has caught up
			who.Session, who.resolved = v.post.settings.Catalog.StandIn(who.user, who.Namespace), true
		}
		g = &guest{visit: v, id: id}
		g.client, v.guests[id] = v.post.port.NewClient(g, who.Identity), g
		if g.client.Session.IsStranger() {
			g.Warn(errStranger)
		}
	}
	return g
}

// Its proposals have tickets as their publishers.
func (*guest) Confirm(codec.Confirm) {}
func (*guest) Refuse(codec.Refuse)   {}

func (g *guest) Settled(serial uint64, late bool) {
	(&settlement{serial, late}).code(g.visit.tell(settledNews, g.id))
}

func (g *guest) Answer(token uint32, items []codec.Item, refusal error) {
	a := answer{refusal: refusal}
	if len(items) > 0 {
		a.items = &items
	}
	a.code(g.visit.tell(answerNews, uint64(token)))
}

func (g *guest) Warn(warning error) { g.visit.tell(warnNews, g.id).failure(&warning) }

// ticket is the publisher of one proposal.
type ticket struct {
	visit *visit
	// names holds its Space and User.
	names    []byte
	outcomes []outcome
}

var tickets = sync.Pool{New: func() any { return new(ticket) }}

func (v *visit) propose(p *partition.Proposal) {
	t := tickets.Get().(*ticket)
	t.visit, t.names, t.outcomes = v, append(append(t.names[:0], p.Space...), p.User...), t.outcomes[:0]
	p.Publisher, p.Space, p.User = t, t.names[:len(p.Space)], t.names[len(p.Space):]
	if p.UserLimit != 0 || p.SpaceLimit != 0 {
		v.post.charge(p, t.names)
	}
	v.post.port.Propose(p)
}

func (t *ticket) Confirm(c codec.Confirm) { t.outcomes = append(t.outcomes, outcome{Confirm: c}) }

func (t *ticket) Refuse(r codec.Refuse) {
	t.outcomes = append(t.outcomes, outcome{codec.Confirm{Sequence: r.Sequence, Count: r.Count}, r.Failure})
}

// Concluded leaves to the next leader what has failed with this one's leadership.
func (t *ticket) Concluded() {
	p := t.visit.post
	p.mu.Lock()
	p.deposed = p.deposed || slices.ContainsFunc(t.outcomes, func(o outcome) bool { return errors.Is(o.failure, codec.CodeNoMajority) })
	if !p.deposed {
		c := t.visit.tell(outcomeNews, uint64(len(t.outcomes)))
		for i := range t.outcomes {
			t.outcomes[i].code(c)
		}
	}
	p.mu.Unlock()
	p.bell.Ring()
	t.visit = nil
	tickets.Put(t)
}
