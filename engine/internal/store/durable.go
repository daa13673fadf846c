package store

import (
	"iter"
	"maps"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// Durable is a durable subscription.
type Durable struct {
	Config
	Ledger
	Owner string
	Mark
	// Lost counts what was removed while it was owed.
	Lost Losses
	// Session is nil unless it is one.
	Session *Session

	user    uint64 // the owner's number
	routes  *route.Namespace[*Durable]
	members []route.Member[*Durable] // one for each filter
	// match is the last search that found it.
	match uint64
}

// Mark is what a durable knows of its members.
type Mark struct {
	// IdleSince is when the last one left, or 0 while it has one.
	IdleSince int64
	// Told is how much of its losses one has heard of.
	Told Losses
	// Failures is how many they have had in a row, if it has a retry count.
	Failures int
}

// keeps reports whether it is owed what it matches at present.
func (d *Durable) keeps() bool { return d.RetryCount == nil || d.IdleSince == 0 }

// keepsFleeting is the same for what was published at MQTT's QoS 0.
func (d *Durable) keepsFleeting() bool { return d.IdleSince == 0 || !IsForMQTT(d.Name) }

// Config is what a user says of a durable subscription.
type Config = codec.Durable

// Losses counts messages that a subscription did not get.
type Losses struct{ Dropped, Expired uint64 }

// Durable returns a durable subscription, or nil.
func (s *State) Durable(key SpaceKey, name []byte) *Durable {
	if space := s.Space(key); space != nil {
		return space.Durables[string(name)]
	}
	return nil
}

// Durables yields those of all namespaces.
func (s *State) Durables() iter.Seq[*Durable] { return maps.Keys(s.durables) }

// DurablesAfter yields in order those of a namespace that follow a name.
func (space *Space) DurablesAfter(name string) iter.Seq[*Durable] {
	return space.durableOrder.From(func(d *Durable) bool { return d.Name > name })
}

// Compare orders the durables of a namespace by name.
func (d *Durable) Compare(other *Durable) int { return strings.Compare(d.Name, other.Name) }

// DurableCount returns how many there are in all namespaces.
func (s *State) DurableCount() int { return len(s.durables) }

func (s *State) newDurable(space *Space, config codec.Durable, owner string) *Durable {
	d := &Durable{Owner: owner, user: s.users.intern([]byte(owner)), routes: s.filters.Open(space.Name)}
	d.Ledger = Ledger{Space: space, Durable: d}
	if s.configure(d, config); strings.HasPrefix(d.Name, SessionPrefix) {
		d.Session = &Session{Filters: map[string]*Filter{}, Exchanges: map[uint32]Exchange{}}
	}
	space.Durables[d.Name], s.durables[d] = d, struct{}{}
	space.durableOrder.Add(d)
	s.users.list[d.user].Durables++
	return d
}

func (s *State) configure(d *Durable, config codec.Durable) {
	s.unrouteFilters(d, d.members)
	config.From = 0
	d.Config = config
	d.members = s.routeFilters(d, config.Filters)
}

func (s *State) routeFilters(d *Durable, patterns []string) []route.Member[*Durable] {
	members := make([]route.Member[*Durable], len(patterns))
	for i, pattern := range patterns {
		members[i].Subscription, members[i].Guarded = d, IsForMQTT(d.Name)
		s.filters.Add(d.routes, codec.AppendSubject(nil, pattern), route.Anywhere, &members[i])
		s.filterVersion++
	}
	return members
}

func (s *State) unrouteFilters(d *Durable, members []route.Member[*Durable]) {
	for i := range members {
		s.filters.Remove(d.routes, &members[i])
		s.filterVersion++
	}
}

// oweHistory gives a new durable the stored messages from an ID on, but for those of queues.
func (s *State) oweHistory(d *Durable, from uint64, fx *Effects) {
	for row := range s.Matching(d.Space, d.Filters, s.Since(from)) {
		if (!row.ToAny() || route.IsLinkSpace(d.Space.Name)) && !s.isHeld(row) && s.mayRead(d, s.Subject(row)) {
			s.claim(row, 1)
			s.owe(&d.Ledger, row.Priority(), row.Span(), fx)
		}
	}
}

// IsForAll reports whether a message is for each subscription that matches, and not for a queue.
func (s *State) IsForAll(row Row) bool { return !row.ToAny() && !s.isHeld(row) }

func (s *State) isHeld(row Row) bool {
	subject := s.Subject(row)
	for _, lane := range [...]*Lane{subject.Queue.lane(row.Priority()), subject.Dead.lane(row.Priority())} {
		if lane != nil && lane.Owed.Contains(row.Number()) {
			return true
		}
	}
	return false
}

func (s *State) releaseAll(d *Durable) {
	for _, lane := range d.Lanes {
		for part := range Parts(&lane.Owed, queue.Everything) {
			s.release(lane, part)
			s.giveUp(part, codec.NoReceiver, false)
		}
	}
}

func (s *State) removeDurable(d *Durable, fx *Effects) {
	s.releaseAll(d)
	fx.Gone = append(fx.Gone, d.Lanes...)
	if s.configure(d, codec.Durable{Name: d.Name}); d.Session != nil {
		for name := range d.Session.Filters {
			s.setFilter(d, name, nil)
		}
		s.setWill(d, Will{})
	}
	s.filters.Close(d.routes)
	delete(d.Space.Durables, d.Name)
	delete(s.durables, d)
	d.Space.durableOrder.Remove(d)
	s.users.list[d.user].Durables--
	s.closeIfEmpty(d.Space)
}

// oweDurables adds a run to each durable that matches, and returns how many do.
func (s *State) oweDurables(run *arrival, fx *Effects) (n int) {
	for _, d := range s.durablesOf(run.Subject) {
		if d.keeps() && (!run.fleeting || d.keepsFleeting()) {
			s.owe(&d.Ledger, run.Priority, run.Span, fx)
			n++
		}
	}
	return n
}

// matched is what a subject remembers of its durables, if they are few.
type matched struct {
	durables [2]*Durable
	count    uint8
	// version is the State's filterVersion at the time.
	version uint64
}

// durablesOf returns those that match a subject. They are good until the next call.
func (s *State) durablesOf(subject *Subject) []*Durable {
	known := &subject.matched
	if known.version == s.filterVersion {
		return known.durables[:known.count]
	}
	s.matches++
	clear(s.matching)
	s.matching = s.matching[:0]
	for d := range s.finder.All(subject.Space.Name, subject.Address) {
		if d.match != s.matches && s.mayRead(d, subject) { // two of its filters may match
			d.match, s.matching = s.matches, append(s.matching, d)
		}
	}
	if *known = (matched{}); len(s.matching) <= len(known.durables) {
		known.count, known.version = uint8(copy(known.durables[:], s.matching)), s.filterVersion
	}
	return s.matching
}
