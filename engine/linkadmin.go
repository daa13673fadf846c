package engine

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/internal/dial"
)

// serve answers a request, and names what that changes.
func (m *links) serve(ctx context.Context, from requester, request *codec.Admin) (items []codec.Item, changed string, err error) {
	if request.Operation == codec.ListLinks {
		return m.describe(ctx, m.list(from, request)), "", nil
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
		return nil, l.Name, m.remove(ctx, from, l.Key)
	}
	live, err := m.put(ctx, from, l, request.Operation == codec.AddLink)
	if err != nil {
		return nil, l.Name, err
	}
	return m.describe(ctx, []*liveLink{live}), l.Name, nil
}

// find returns the link that a requester may change, or if it is to be new, nil.
func (m *links) find(from requester, key catalog.Key, isNew bool) (*catalog.Link, error) {
	switch old := m.broker.accounts.catalog.Link(key); {
	case old == nil && !isNew:
		return nil, codec.Errorf(codec.CodeNotFound, "there is no link %.800q", key.Name)
	case old != nil && isNew:
		return nil, codec.Errorf(codec.CodeConflict, "there is a link %.800q already", key.Name)
	case old != nil && !from.isAdmin() && !m.isOwnedBy(from, old):
		return nil, codec.Errorf(codec.CodeForbidden, "the link %.800q belongs to another user", key.Name)
	default:
		return old, nil
	}
}

func (m *links) isOwnedBy(from requester, l *catalog.Link) bool {
	return m.broker.accounts.catalog.Owns(from.session.Account, l.Owner)
}

// mayPut is find for a link that is to be stored, which takes more rights.
func (m *links) mayPut(from requester, l *catalog.Link, isNew bool) (*catalog.Link, error) {
	if l.Remote != "" && !from.isAdmin() {
		return nil, from.notAdmin("a link to another broker")
	}
	if err := checkRights(from.session.Name, m.broker.rightsOf(l), &l.Link); err != nil {
		return nil, err
	}
	return m.find(from, l.Key, isNew)
}

func (m *links) put(ctx context.Context, from requester, l *catalog.Link, isNew bool) (*liveLink, error) {
	b := m.broker
	old, err := m.mayPut(from, l, isNew)
	if err != nil {
		return nil, err
	}
	if old != nil {
		l.ID, l.Renewal, l.Link = old.ID, old.Renewal, withSecretsOf(l.Link, &old.Link)
	}
	p := new(preparedLink)
	if p.liveLink, err = b.newLiveLink(l, m.live(l.Key)); err == nil {
		p.first, err = p.probe(ctx) // not under the lock, as it may take seconds
	}

	m.changing.Lock()
	defer m.changing.Unlock()
	if m.prepared.Store(p); err == nil {
		stillAllowed := func() error {
			_, err := m.mayPut(from, l, isNew)
			return err
		}
		err = m.store(ctx, l, isNew, catalog.PutLink(l, from.session).If(stillAllowed).If(m.checkUnchanged(l.Key, old)))
	}
	if m.prepared.Swap(nil) != nil {
		if b.table.Close(p.Target); p.first != nil {
			_ = p.first.Close()
		}
	}
	return p.liveLink, err
}

// store makes a link last. Its space is opened first, so that no copy finds it closed.
func (m *links) store(ctx context.Context, l *catalog.Link, isNew bool, request catalog.Request) (err error) {
	b, space, opens := m.broker, route.LinkSpace(l.Namespace, l.ID), isNew && l.Remote != ""
	if opens {
		b.withStore(func(c storage) { err = c.OpenLinks([]route.Name{space}, false) })
	}
	if err == nil {
		err = b.change(ctx, nil, request)
	}
	if !isMade(err) && opens && !errors.Is(err, codec.CodeNoMajority) { // after which the change may yet be made
		b.withStore(func(c storage) { c.CloseLink(space) })
	}
	return err
}

func (m *links) remove(ctx context.Context, from requester, key catalog.Key) error {
	var old *catalog.Link
	err := m.broker.change(ctx, nil, catalog.RemoveLink(key).If(func() (err error) {
		old, err = m.find(from, key, false)
		return err
	}))
	if isMade(err) && old.Remote != "" {
		m.broker.withStore(func(c storage) { c.CloseLink(route.LinkSpace(old.Namespace, old.ID)) })
	}
	return err
}

func (m *links) list(from requester, request *codec.Admin) (page []*liveLink) {
	all, namespace := m.broker.accounts.catalog, from.namespace()
	for name := range from.namesAfter(request, namespace, func() []string { return all.LinkNames(namespace) }) {
		if live := m.live(catalog.Key{Namespace: namespace, Name: name}); live != nil && (from.seesAll() || m.isOwnedBy(from, live.stored)) {
			if page = append(page, live); len(page) == paging.Size(request.Limit) {
				break
			}
		}
	}
	return page
}
