package store

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// The names of the durables that are MQTT sessions and shared subscriptions start so.
const (
	SessionPrefix = "$mqtt/"
	SharePrefix   = "$share/"
)

// IsForMQTT reports whether a durable's name is one of those.
func IsForMQTT(name string) bool {
	return strings.HasPrefix(name, SessionPrefix) || strings.HasPrefix(name, SharePrefix)
}

// Session is what a durable has that is an MQTT session. Its filters are here, and not in its Config.
type Session struct {
	Filters   map[string]*Filter
	Exchanges map[uint32]Exchange
	Will      Will
	// Replayed has the messages that it is owed as retained values.
	Replayed queue.Set
}

// Filter is one of a session's subscriptions.
type Filter struct {
	// Options is the protocol's own.
	Options uint64
	// Patterns is what the session is owed for it.
	Patterns []string
	// Share names the durable that is kept for it, or is "".
	Share string

	members []route.Member[*Durable]
}

// Exchange is the acknowledging of a message, while that is under way.
type Exchange struct {
	ID    uint16
	Stage Stage
	// Number is that of a message which the broker has sent.
	Number uint64
}

// Stage says what an exchange waits for.
type Stage uint8

// The stages. In the first the client has published, and in all others the broker.
const (
	AwaitsPubrel Stage = iota
	AwaitsPuback
	AwaitsPubrec
	AwaitsPubcomp
)

// key keeps the packet identifiers of the two directions apart.
func (x Exchange) key() uint32 { return uint32(min(x.Stage, 1))<<16 | uint32(x.ID) }

// Will is a packed message, with an ID that is 0 if there is none.
type Will struct {
	ID      uint64
	Message []byte
}

// SessionKey is how notes name a session.
type SessionKey struct {
	Space SpaceKey
	Name  string
}

func (k *SessionKey) begin(dst []byte, of kind) writer {
	return begin(dst, of).blob(k.Space).text(k.Name)
}

// AppendFilter sets one of a session's filters, or with nil removes it. It can have the session owed the retained values.
func (k *SessionKey) AppendFilter(dst []byte, name string, f *Filter, replay bool) []byte {
	w := k.begin(dst, kindFilter).text(name).flag(f != nil)
	if f != nil {
		w = w.filter(f).flag(replay)
	}
	return w.end(dst)
}

// AppendExchange sets one of a session's exchanges, or removes it if it is over.
func (k *SessionKey) AppendExchange(dst []byte, x Exchange, over bool) []byte {
	return k.begin(dst, kindExchange).exchange(x).flag(over).end(dst)
}

// AppendWill sets a session's will. Without a message it removes the one with that ID.
func (k *SessionKey) AppendWill(dst []byte, will Will) []byte {
	return k.begin(dst, kindWill).will(will).end(dst)
}

// Will returns the packed message of a record that sets a will, and otherwise nothing.
func (r Record) Will() []byte {
	if r.kind() != kindWill {
		return nil
	}
	fields := r.fields()
	_, _ = fields.blob(), fields.blob()
	return fields.will().Message
}

// applyToSession applies a filter, an exchange or a will.
func (s *State) applyToSession(of kind, r *reader, fx *Effects) {
	d := s.Durable(r.blob(), r.blob())
	if d != nil && d.Session == nil {
		d = nil
	}
	switch of {
	case kindFilter:
		name, f, replay := r.text(), (*Filter)(nil), false
		if r.flag() {
			f, replay = r.filter(), r.flag()
		}
		if d == nil || r.bad {
			return
		}
		if s.setFilter(d, name, f); replay {
			s.oweRetained(d, f, fx)
		}
	case kindExchange:
		if x, over := r.exchange(), r.flag(); d != nil && over {
			delete(d.Session.Exchanges, x.key())
		} else if d != nil {
			d.Session.Exchanges[x.key()] = x
		}
	default:
		if will := r.will(); d != nil && len(will.Message) > 0 {
			s.setWill(d, will)
		} else if d != nil && d.Session.Will.ID == will.ID {
			s.setWill(d, Will{})
		}
	}
}

// setFilter removes the filter of that name if f is nil.
func (s *State) setFilter(d *Durable, name string, f *Filter) {
	shares := d.Space.shares
	if old := d.Session.Filters[name]; old != nil {
		s.unrouteFilters(d, old.members)
		s.countSessionBytes(d, -old.Bytes(name))
		if shares[old.Share]--; shares[old.Share] == 0 {
			delete(shares, old.Share)
		}
		delete(d.Session.Filters, name)
	}
	if f != nil {
		f.members, d.Session.Filters[name] = s.routeFilters(d, f.Patterns), f
		shares[f.Share]++
		s.countSessionBytes(d, f.Bytes(name))
	}
}

// Bytes returns what a filter of some name counts for.
func (f *Filter) Bytes(name string) int { return 3*len(name) + len(f.Share) + 16 }

func (s *State) setWill(d *Durable, will Will) {
	s.countSessionBytes(d, len(will.Message)-len(d.Session.Will.Message))
	d.Session.Will = will
}

func (s *State) countSessionBytes(d *Durable, bytes int) {
	s.SessionBytes += int64(bytes)
	s.users.list[d.user].SessionBytes += int64(bytes)
}

// RepackWills replaces the message of each will. A checkpoint must follow, as no record tells of it.
func (s *State) RepackWills(repack func(packed []byte) []byte) {
	for d := range s.durables {
		if d.Session != nil && d.Session.Will.ID != 0 {
			s.setWill(d, Will{d.Session.Will.ID, repack(d.Session.Will.Message)})
		}
	}
}

// IsHeld reports whether a session keeps the durable for a shared subscription.
func (d *Durable) IsHeld() bool { return d.Space.shares[d.Name] > 0 }

// Owes reports whether the durable is owed a message.
func (d *Durable) Owes(number uint64) bool {
	return slices.ContainsFunc(d.Lanes, func(lane *Lane) bool { return lane.Owed.Contains(number) })
}

// Patterns returns the first of those that a session is owed.
func (s *Session) Patterns(most int) (patterns []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Filters)) {
		patterns = append(patterns, s.Filters[name].Patterns...)
	}
	return patterns[:min(len(patterns), most)]
}

func (s *State) oweRetained(d *Durable, f *Filter, fx *Effects) {
	for _, pattern := range f.Patterns {
		for _, row := range s.Retained(d.Space, codec.AppendSubject(nil, pattern), true) {
			if !d.Owes(row.Number()) && !s.isHeld(row) && s.mayRead(d, s.Subject(row)) {
				s.claim(row, 1)
				d.Session.Replayed.Add(row.Span())
				fx.Moved = append(fx.Moved, Moved{row.Span(), s.owe(&d.Ledger, row.Priority(), row.Span(), fx)})
			}
		}
	}
}

func (w writer) filter(f *Filter) writer { return w.number(f.Options).texts(f.Patterns).text(f.Share) }

func (r *reader) filter() *Filter {
	f := &Filter{Options: r.number(), Patterns: r.texts(), Share: r.text()}
	for _, pattern := range f.Patterns {
		r.require(codec.CheckPattern(pattern) == nil)
	}
	return f
}

func (w writer) exchange(x Exchange) writer {
	return w.count(int(x.ID)).count(int(x.Stage)).number(x.Number)
}

func (r *reader) exchange() Exchange {
	return Exchange{uint16(r.atMost(math.MaxUint16)), Stage(r.atMost(uint64(AwaitsPubcomp))), r.atMost(codec.MaxPersistentID)}
}

func (w writer) will(will Will) writer { return w.number(will.ID).blob(will.Message) }

func (r *reader) will() Will { return Will{r.number(), slices.Clone(r.blob())} }

// session writes nothing for nil, which the durable's name tells.
func (w writer) session(s *Session) writer {
	if s == nil {
		return w
	}
	w = w.count(len(s.Filters))
	for name, f := range s.Filters {
		w = w.text(name).filter(f)
	}
	w = w.count(len(s.Exchanges))
	for _, x := range s.Exchanges {
		w = w.exchange(x)
	}
	return w.will(s.Will).set(&s.Replayed)
}

func (s *State) restoreSession(r *reader, d *Durable) {
	if d.Session == nil {
		return
	}
	r.each(func() {
		if name, f := r.text(), r.filter(); !r.bad {
			s.setFilter(d, name, f)
		}
	})
	r.each(func() {
		x := r.exchange()
		d.Session.Exchanges[x.key()] = x
	})
	s.setWill(d, r.will())
	d.Session.Replayed = r.set()
}
