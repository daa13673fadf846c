package engine

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/gannetmq/gannet/client/dial"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// pageLinks is the most in one answer.
const pageLinks = 1000

func managesLinks(operation codec.Operation) bool {
	return slices.Contains([]codec.Operation{codec.AddLink, codec.SetLink, codec.RemoveLink, codec.ListLinks}, operation)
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
	case old != nil && !from.isAdmin() && !m.isOwnedBy(from, old.stored):
		return nil, codec.Errorf(codec.CodeForbidden, "the link %.800q belongs to another user", key.Name)
	default:
		return old, nil
	}
}

func (m *links) isOwnedBy(from requester, l *catalog.Link) bool {
	return m.broker.accounts.catalog.Owner(l.Owner) == from.session.Name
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
		l.ID, l.Renewal, l.Link = old.stored.ID, old.stored.Renewal, withSecretsOf(l.Link, &old.stored.Link)
	}
	live, err := b.newLiveLink(l, old)
	var first *farSocket
	if err == nil {
		first, err = live.probe(ctx) // not under the lock, as it may take seconds
	}

	m.changing.Lock()
	defer m.changing.Unlock()
	if err == nil && m.all[l.Key] != old {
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
		m.broker.withCourier(func(c *courier.Courier) { c.CloseLink(old.Target.Name()) })
	}
	return nil
}

func (m *links) list(from requester, after string) (items []codec.Item) {
	for _, l := range m.broker.accounts.catalog.Links(from.wantsAfter(after)) {
		m.mu.Lock()
		live := m.all[l.Key]
		m.mu.Unlock()
		if live != nil && (from.seesAll() || m.isOwnedBy(from, l)) {
			if items = append(items, codec.Item{Link: live.info()}); len(items) == pageLinks {
				break
			}
		}
	}
	return items
}
