package catalog

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gannetmq/gannet/codec"
)

// tally is what a user or a namespace has at present.
type tally struct{ connections, subscriptions atomic.Int64 }

func (t *tally) usage() codec.Limits {
	return codec.Limits{Connections: int(t.connections.Load()), Subscriptions: int(t.subscriptions.Load())}
}

// place is a namespace that has limits or sessions.
type place struct {
	namespace codec.Namespace
	limits    atomic.Pointer[codec.Limits]
	tally
}

var unlimited codec.Limits

// heldPlaces finds a place for as long as anything holds it. A visit has no end that the
// catalog hears of, and must still meet the limits that its namespace gets later.
type heldPlaces struct {
	mu  sync.Mutex
	all map[codec.Namespace]weak.Pointer[place]
}

func (h *heldPlaces) place(namespace codec.Namespace) *place {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.all[namespace].Value()
	if p == nil {
		p = &place{namespace: namespace}
		p.limits.Store(&unlimited)
		h.all[namespace] = weak.Make(p)
		runtime.AddCleanup(p, h.forget, namespace)
	}
	return p
}

func (h *heldPlaces) forget(namespace codec.Namespace) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all[namespace].Value() == nil { // or else it has a new one
		delete(h.all, namespace)
	}
}

// place makes one if need be. The caller holds mu.
func (c *Catalog) place(namespace codec.Namespace) *place {
	p := c.places[namespace]
	if p == nil {
		p = c.held.place(namespace)
		c.places[namespace] = p
	}
	return p
}

func (c *Catalog) dropIfUnused(namespace codec.Namespace) {
	if p := c.places[namespace]; p.connections.Load() == 0 && *p.limits.Load() == unlimited {
		delete(c.places, namespace)
	}
}

// Session is a user who is logged in to a namespace. Any goroutine may use it.
type Session struct {
	*Account
	place *place
}

// Enter counts a connection, or says which limit is in the way. Licensed is the
// limit that a licence sets, or 0.
func (c *Catalog) Enter(a *Account, namespace codec.Namespace, licensed int) (Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.place(namespace)
	defer c.dropIfUnused(namespace)
	switch own, shared := a.Grant().Limits.Connections, p.limits.Load().Connections; {
	case passes(a.connections.Load()+1, own):
		return Session{}, codec.Errorf(codec.CodeTooManyConnections, "the limit of the user %q is %d", a.Name, own)
	case passes(p.connections.Load()+1, shared):
		return Session{}, codec.Errorf(codec.CodeTooManyConnections, "the limit of the namespace %q is %d", namespace, shared)
	case passes(p.connections.Load()+1, licensed):
		return Session{}, codec.Errorf(codec.CodeTooManyConnections, "the licence of the namespace %q is for %d", namespace, licensed)
	}
	a.connections.Add(1)
	p.connections.Add(1)
	return Session{a, p}, nil
}

// LinkUser is the user of a link's connection to another broker. No other can have its name.
const LinkUser = "\x00link"

// LinkSession returns the session of such a connection. It may read all, and counts towards no limit.
func LinkSession() Session { return sessionOf(codec.User{Name: LinkUser, Read: codec.AllowAll()}) }

func sessionOf(u codec.User) Session {
	s := Session{&Account{Name: u.Name, stored: u.Name}, new(place)}
	s.set(&record{User: u})
	s.place.limits.Store(&unlimited)
	return s
}

// strangerName is that of a user whom another node knows and this one does not. No other can have it.
const strangerName = "\x00stranger"

// Nobody returns a session that may do nothing.
func Nobody() Session { return sessionOf(codec.User{Name: strangerName}) }

// StandIn is Visit for a user who is logged in at another node, by its stored name. One who is unknown here may do nothing.
func (c *Catalog) StandIn(stored string, namespace codec.Namespace) Session {
	if a := c.accountOf(stored); a != nil {
		return c.Visit(a, namespace)
	} else if stored == LinkUser {
		return LinkSession()
	}
	return Nobody()
}

// IsStranger reports whether StandIn has not known the user.
func (s Session) IsStranger() bool { return s.Name == strangerName }

// Leave undoes Enter.
func (c *Catalog) Leave(s Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.connections.Add(-1)
	s.place.connections.Add(-1)
	c.dropIfUnused(s.place.namespace)
}

func passes(count int64, limit int) bool { return limit > 0 && count > int64(limit) }

// NamespaceLimits returns those of the session's namespace.
func (s Session) NamespaceLimits() *codec.Limits { return s.place.limits.Load() }

// Subscribe counts a subscription, or says which limit is in the way.
func (s Session) Subscribe() error {
	err := s.CheckSubscriptions("subscriptions", s.subscriptions.Add(1), s.place.subscriptions.Add(1))
	if err != nil {
		s.Unsubscribe()
	}
	return err
}

// Resubscribe counts one that has been admitted before, whatever the limits are now.
func (s Session) Resubscribe() {
	s.subscriptions.Add(1)
	s.place.subscriptions.Add(1)
}

// Unsubscribe undoes Subscribe.
func (s Session) Unsubscribe() {
	s.subscriptions.Add(-1)
	s.place.subscriptions.Add(-1)
}

// CheckSubscriptions reports whether the user or the namespace may not have so many of a kind.
func (s Session) CheckSubscriptions(kind string, own, shared int64) error {
	if limit := s.Grant().Limits.Subscriptions; passes(own, limit) {
		return codec.Errorf(codec.CodeTooManySubscriptions, "the limit of the user %q on %s is %d", s.Name, kind, limit)
	}
	if limit := s.NamespaceLimits().Subscriptions; passes(shared, limit) {
		return codec.Errorf(codec.CodeTooManySubscriptions, "the limit of the namespace %q on %s is %d", s.place.namespace, kind, limit)
	}
	return nil
}

// Visit returns a session that counts as no connection: for a will, the HTTP API, or a client of another node.
// Its namespace's other limits apply to it, as they are at any time.
func (c *Catalog) Visit(a *Account, namespace codec.Namespace) Session {
	return Session{a, c.held.place(namespace)}
}
