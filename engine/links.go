package engine

import (
	"cmp"
	"crypto/rand"
	"sync"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// links manages them. The catalog stores them, and the table of routes puts them in force.
type links struct {
	broker *Broker
	// changing is held from looking for a link until the change is in force.
	changing sync.Mutex
	// mu guards all, which is written only under changing.
	mu  sync.Mutex
	all map[catalog.Key]*liveLink
}

// open puts the stored links in force, once the loops run.
func (m *links) open(b *Broker) {
	m.broker, m.all = b, map[catalog.Key]*liveLink{}
	stored := b.accounts.catalog.Links(catalog.AnyKey)
	var spaces []route.Name
	for _, l := range stored {
		if l.Remote != "" {
			spaces = append(spaces, route.LinkSpace(l.Namespace, l.ID))
		}
	}
	b.withCourier(func(c *courier.Courier) { _ = c.OpenLinks(spaces, true) }) // the store logs its failures, and tries again
	for _, l := range stored {
		live, err := b.newLiveLink(l, nil)
		if err != nil {
			b.config.Logger.Error("a link cannot be used; set it again, or remove it", "link", l.Name, "error", err)
		}
		m.replace(nil, live, nil)
	}
}

// renew gives a link another identity, unless it has been changed meanwhile.
func (m *links) renew(old *liveLink) {
	m.changing.Lock()
	defer m.changing.Unlock()
	b, l := m.broker, *old.stored
	if m.all[l.Key] != old || b.life.Err() != nil {
		return
	}
	l.Renewal = rand.Text()
	if err := b.accounts.catalog.PutLink(&l, catalog.LinkSession()); err != nil {
		old.remote.log.Error("cannot give a link another identity", "error", err)
		return
	}
	next, _ := b.newLiveLink(&l, old) // whose settings are the old one's
	m.replace(old, next, nil)
}

// replace puts a link in force in the place of an old one. Either may be nil, and so may the first socket.
func (m *links) replace(old, next *liveLink, first *farSocket) {
	var oldRoute, nextRoute *link
	stored := cmp.Or(next, old).stored
	if old != nil {
		if oldRoute = &old.link; old.remote != nil {
			old.remote.close()
		}
		defer m.broker.table.Close(old.Target)
	}
	if next != nil {
		nextRoute = &next.link
		next.start(first)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.all, stored.Key); next != nil {
		next.reviewRights()
		m.all[stored.Key] = next
	}
	m.broker.table.SetLink(stored.Namespace, stored.From, oldRoute, nextRoute)
}

// reviewRights follows a change to the accounts.
func (m *links) reviewRights() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, live := range m.all {
		live.reviewRights()
	}
}

// awaitRemotes waits, once the broker's life has ended, until no link makes another connection.
func (m *links) awaitRemotes() {
	m.changing.Lock()
	defer m.changing.Unlock()
	for _, live := range m.all {
		if live.remote != nil {
			<-live.remote.done
		}
	}
}
