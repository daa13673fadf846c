package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/gannetmq/gannet/client/dial"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// pageLinks is the most in one answer.
const pageLinks = 1000

// links manages them. The catalog stores them, and the table of routes puts them in force.
type links struct {
	broker *Broker
	// changing is held from looking for a link until the change is in force.
	changing sync.Mutex
	// mu guards all, which is written only under changing.
	mu  sync.Mutex
	all map[catalog.Key]*liveLink
}

func managesLinks(operation codec.Operation) bool {
	return slices.Contains([]codec.Operation{codec.AddLink, codec.SetLink, codec.RemoveLink, codec.ListLinks}, operation)
}

// open puts the stored links in force, once the loops run.
func (m *links) open(b *Broker) {
	m.broker, m.all = b, map[catalog.Key]*liveLink{}
	stored := b.accounts.catalog.Links(catalog.AnyKey)
	var spaces []route.Name
	for _, l := range stored {
		if l.Remote != "" {
			spaces = append(spaces, route.LinkSpace(l.ID))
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

// serve answers a request, and names what that changes.
func (m *links) serve(ctx context.Context, from requester, request *codec.Admin) (items []codec.Item, changed string, err error) {
	if request.Operation == codec.ListLinks {
		return m.list(from, request.After), "", nil
	}
	l := &catalog.Link{Link: request.Link, Owner: from.session.StoredName(), ID: rand.Text()}
	if err := l.Check(); err != nil {
		return nil, "", err
	}
	if l.Key = (catalog.Key{Namespace: from.namespace(), Name: l.From + " -> " + l.To}); l.Remote != "" {
		far, err := newFarBroker(&l.Link)
		if err != nil {
			return nil, "", err
		}
		l.Name += " at " + dial.Name(far.servers)
	}
	if request.Operation == codec.RemoveLink {
		return nil, l.Name, m.remove(from, l.Key)
	}
	live, err := m.put(ctx, from, l, request.Operation == codec.AddLink)
	if err != nil {
		return nil, "", err
	}
	return []codec.Item{{Link: live.info()}}, l.Name, nil
}

// find returns the link that a requester may change, or if it is to be new, nil.
func (m *links) find(from requester, key catalog.Key, isNew bool) (*liveLink, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch old := m.all[key]; {
	case old == nil && !isNew:
		return nil, codec.Errorf(codec.CodeNotFound, "there is no link %.800q", key.Name)
	case old != nil && isNew:
		return nil, codec.Errorf(codec.CodeConflict, "there is a link %.800q already", key.Name)
	case old != nil && !m.shows(from, old.stored):
		return nil, codec.Errorf(codec.CodeForbidden, "the link %.800q belongs to another user", key.Name)
	default:
		return old, nil
	}
}

func (m *links) shows(from requester, l *catalog.Link) bool {
	return from.isAdmin() || m.broker.accounts.catalog.Owner(l.Owner) == from.session.Name
}

func (m *links) put(ctx context.Context, from requester, l *catalog.Link, isNew bool) (*liveLink, error) {
	b := m.broker
	if l.Remote != "" && !from.isAdmin() {
		return nil, from.notAdmin("a link to another broker")
	}
	if err := checkRights(from.session.Name, b.rightsOf(l), &l.Link); err != nil {
		return nil, err
	}
	old, err := m.find(from, l.Key, isNew)
	if err != nil {
		return nil, err
	}
	if old != nil {
		l.ID = old.stored.ID
	}
	live, _ := b.newLiveLink(l, old) // which serve has checked
	// Not under the lock, as it may take seconds.
	first, err := live.probe(ctx)

	m.changing.Lock()
	defer m.changing.Unlock()
	if now, _ := m.find(from, l.Key, false); err == nil && now != old {
		err = codec.Errorf(codec.CodeConflict, "the link %.800q has been changed meanwhile; try again", l.Name)
	}
	if err == nil {
		err = m.store(from, live, isNew)
	}
	if err != nil {
		if b.table.Close(live.Target); first != nil {
			_ = first.Close()
		}
		return nil, err
	}
	m.replace(old, live, first)
	return live, nil
}

// store makes a link last. Its space is opened first, so that no copy finds it closed.
func (m *links) store(from requester, live *liveLink, isNew bool) (err error) {
	b, opens := m.broker, isNew && live.remote != nil
	if b.life.Err() != nil {
		return errShuttingDown
	}
	if opens {
		b.withCourier(func(c *courier.Courier) { err = c.OpenLinks([]route.Name{live.remote.space}, false) })
	}
	if err == nil {
		err = b.accounts.catalog.PutLink(live.stored, from.session)
	}
	if err != nil && opens {
		b.withCourier(func(c *courier.Courier) { c.CloseLink(live.remote.space) })
	}
	return err
}

func (m *links) remove(from requester, key catalog.Key) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	old, err := m.find(from, key, false)
	if err == nil {
		err = m.broker.accounts.catalog.RemoveLink(key)
	}
	if err != nil {
		return err
	}
	if m.replace(old, nil, nil); old.Remote != "" {
		m.broker.withCourier(func(c *courier.Courier) { c.CloseLink(route.LinkSpace(old.stored.ID)) })
	}
	return nil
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

func (m *links) list(from requester, after string) (items []codec.Item) {
	for _, l := range m.broker.accounts.catalog.Links(from.wantsAfter(after)) {
		if live, _ := m.find(from, l.Key, false); live != nil {
			if items = append(items, codec.Item{Link: live.info()}); len(items) == pageLinks {
				break
			}
		}
	}
	return items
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
