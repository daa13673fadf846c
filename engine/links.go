package engine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// links manages them. The catalog stores them, and the table of routes puts them in force.
type links struct {
	broker *Broker
	// changing is held while one of this broker's requests has a link prepared.
	changing sync.Mutex
	prepared atomic.Pointer[preparedLink]
	// mu guards all, which is written only while changes are put in force.
	mu  sync.Mutex
	all map[catalog.Key]*liveLink
	// firstNumbers has, for each partition that this broker leads, the first that it has given out. Leadership rings at each change.
	firstNumbers [codec.MaxPartitions]atomic.Uint64
	leadership   partition.Bell
}

// preparedLink is one that a request has made and tried, for when its change is put in force.
type preparedLink struct {
	*liveLink
	first *farSocket // may be nil
}

// open puts the stored links in force, once the loops run.
func (m *links) open(b *Broker) {
	m.broker, m.all = b, map[catalog.Key]*liveLink{}
	stored := b.accounts.catalog.Links()
	var spaces []route.Name
	for _, l := range stored {
		if l.Remote != "" {
			spaces = append(spaces, route.LinkSpace(l.Namespace, l.ID))
		}
	}
	if b.courier != nil { // a node may not know all links yet, and waits for no other
		_ = b.courier.OpenLinks(spaces, true) // the store logs its failures, and tries again
	}
	for _, l := range stored {
		m.enforce(l.Key)
	}
	if b.isNode() {
		m.leadership = partition.NewBell()
		b.errands.Go(m.followLeadership)
		mesh.Handle(b.node.Mesh, linkSharesCall, m.shares)
	}
}

func (m *links) live(key catalog.Key) *liveLink {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.all[key]
}

// review puts some links in force as the catalog has them now.
func (m *links) review(keys []catalog.Key) {
	for _, key := range keys {
		m.enforce(key)
	}
}

func (m *links) enforce(key catalog.Key) {
	b := m.broker
	switch old, l, p := m.live(key), b.accounts.catalog.Link(key), m.prepared.Load(); {
	case p != nil && isSameLink(p.stored, l) && m.prepared.CompareAndSwap(p, nil):
		m.replace(old, p.liveLink, p.first)
	case l == nil && old != nil:
		m.replace(old, nil, nil)
	case l != nil && (old == nil || *old.stored != *l):
		live, err := b.newLiveLink(l, old)
		if err != nil {
			b.config.Logger.Error("a link cannot be used; set it again, or remove it", "link", l.Name, "error", err)
		}
		m.replace(old, live, nil)
	}
}

// isSameLink takes nil for a link that does not exist.
func isSameLink(a, b *catalog.Link) bool { return a == b || a != nil && b != nil && *a == *b }

// checkUnchanged returns the check that the catalog still has an old link, or if that is nil, none.
func (m *links) checkUnchanged(key catalog.Key, old *catalog.Link) func() error {
	return func() error {
		if !isSameLink(m.broker.accounts.catalog.Link(key), old) {
			return codec.Errorf(codec.CodeConflict, "the link %.800q has been changed meanwhile; try again", key.Name)
		} else if m.broker.life.Err() != nil {
			return errShuttingDown
		}
		return nil
	}
}

// renew gives a link another identity, unless it has been changed meanwhile.
func (m *links) renew(old *liveLink) {
	b, l := m.broker, *old.stored
	l.Renewal = rand.Text()
	err := b.change(b.life, nil, catalog.PutLink(&l, catalog.LinkSession()).If(m.checkUnchanged(l.Key, old.stored)))
	if !isMade(err) && !errors.Is(err, codec.CodeConflict) && b.life.Err() == nil {
		b.config.Logger.Error("cannot give a link another identity", "link", l.Name, "error", err)
	}
}

// replace puts a link in force in the place of an old one. Either may be nil, and so may the first socket.
func (m *links) replace(old, next *liveLink, first *farSocket) {
	var oldRoute, nextRoute *link
	stored := cmp.Or(next, old).stored
	if old != nil {
		for _, r := range old.remotes() {
			r.close()
		}
		oldRoute = &old.link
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
	m.broker.orderings.setLink(stored.Key, nextRoute)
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
	m.broker.changes.enforcing.Lock()
	defer m.broker.changes.enforcing.Unlock()
	for _, live := range m.all {
		for _, r := range live.remotes() {
			<-r.done
		}
	}
}
