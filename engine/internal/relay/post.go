package relay

import (
	"iter"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// post is a back's part in leading one partition for one term.
type post struct {
	*back
	index   int
	term    uint64
	courier *courier.Courier
	port    *courier.Port
	// own is a client that stands for the post itself.
	own     *courier.Client
	finder  route.Finder[*subscription]
	execute func(courier.Testament)
	seats   map[string]*seat
	// vacated has the seats whose holder has just left.
	vacated []*seat
	// deposed says that it has had a proposal fail for want of a majority, and answers no more.
	deposed bool
}

// Lead starts a partition that this node has come to lead. The result resigns it.
func (r *Relay) Lead(index int, term uint64, led *partition.Partition) (resign func()) {
	b, config := r.back, r.config.Courier()
	p := &post{back: b, index: index, term: term, execute: r.config.Execute, seats: map[string]*seat{}}
	p.finder.Table, config.Find, config.Cluster = &b.table, p.find, p
	p.courier = courier.New(led, config)
	p.port = p.courier.NewPort(b.bell.Ring)
	p.own = p.port.NewClient(nil, courier.Identity{Session: catalog.LinkSession()})
	p.courier.Start()
	p.takeOffice(leadNews, p)
	ending := r.config.Led(index, p.courier)
	return func() {
		ending()
		p.takeOffice(resignNews, nil)
		p.courier.Resign()
	}
}

// takeOffice puts the post, or nil, in its place, and tells all fronts.
func (p *post) takeOffice(kind newsKind, holder *post) {
	p.mu.Lock()
	defer p.unlock()
	p.posts[p.index] = holder
	for _, h := range p.hosts {
		for _, o := range h.origins {
			o.visits[p.index] = nil
		}
		h.announce(kind, p)
	}
}

// send passes on requests and proposals. A session is opened only behind all that its last holder has proposed.
func (p *post) send() {
	for p.port.Send(); len(p.vacated) > 0; p.port.Send() {
		s := p.vacated[0]
		p.vacated = p.vacated[1:]
		p.passOn(s)
	}
}

// find is courier.Config.Find.
func (p *post) find(dst []courier.Subscriber, namespace route.Name, subject codec.Address, wanted func(courier.Subscriber) bool) []courier.Subscriber {
	p.mu.Lock()
	defer p.mu.Unlock()
	visitOf := func(s *subscription) *visit {
		if v := s.origin.visits[p.index]; v != nil && v.post == p {
			return v
		}
		return nil
	}
	for s := range p.finder.Some(namespace, subject, func(s *subscription) bool { return visitOf(s) == nil || wanted(visitOf(s).standinOf(s)) }) {
		if v := visitOf(s); v != nil {
			dst = append(dst, v.standinOf(s))
		}
	}
	return dst
}

func (p *post) Execute(t courier.Testament) { p.execute(t) }

func (p *post) TimedOut(s courier.Subscriber) { s.(*standin).tell(timedOutNews) }

func (p *post) TookBack(s courier.Subscriber, span codec.Span) {
	s.(*standin).tell(tookBackNews).number(&span.From, &span.To)
}

func (b *back) askForFloors() {
	b.mu.Lock()
	defer b.unlock()
	for _, p := range b.posts {
		if p == nil {
			continue
		}
		// A visit that begins later has claims which this floor knows nothing of.
		visits := slices.Collect(p.visits())
		p.courier.Floor(p.own, func(floor uint64) {
			for _, v := range visits {
				if v.floor != floor {
					v.floor = floor
					v.tell(floorNews, floor)
				}
			}
		})
	}
}

func (p *post) visits() iter.Seq[*visit] {
	return func(yield func(*visit) bool) {
		for _, h := range p.hosts {
			for _, o := range h.origins {
				if v := o.visits[p.index]; v != nil && !yield(v) {
					return
				}
			}
		}
	}
}
