package engine

import (
	"context"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// liveLink is a link that is in force. A change makes a new one.
type liveLink struct {
	link
	broker *Broker
	stored *catalog.Link
	// remote is nil within this broker, and if there is a fault in its settings.
	remote *remote
	fault  error
	// carriers is by partition.
	carriers map[int]*remote
	// lostBefore is what its backlog had lost when the broker started. A cluster counts from the link's beginning.
	lostBefore uint64
}

// newLiveLink returns one even with an error. It takes the counts of the old one, which may be nil.
// Its Target must be closed.
func (b *Broker) newLiveLink(l *catalog.Link, old *liveLink) (*liveLink, error) {
	live, target := &liveLink{broker: b, stored: l}, l.Namespace
	live.Link, live.Source, live.Traffic = l.Link, string(codec.AppendSubject(nil, l.From)), new(route.Traffic)
	if l.Remote != "" {
		if target = route.LinkSpace(l.Namespace, l.ID); b.courier != nil {
			_, live.lostBefore = b.courier.LinkBacklog(target)
		}
	}
	if live.Target, live.Space = b.table.Open(target), store.KeyOf(target); old != nil && old.stored.ID == l.ID {
		live.Traffic, live.lostBefore = old.Traffic, old.lostBefore
	}
	if l.Remote == "" {
		return live, nil
	}
	var far *farBroker
	if far, live.fault = newFarBroker(&l.Link); live.fault == nil {
		live.remote, live.carriers = live.newRemote(*far, 0), map[int]*remote{}
		live.remote.streams, live.remote.stores = true, b.courier != nil
	}
	return live, live.fault
}

func (live *liveLink) newRemote(far farBroker, partition int) *remote {
	b := live.broker
	far.hello.Instance = live.identityOf(partition)
	return &remote{
		farBroker: &far, broker: b, space: live.Target.Name(), partition: partition, traffic: live.Traffic, log: b.config.Logger.With("link", live.stored.Name),
		tried: make(chan struct{}), done: make(chan struct{}),
		refusal: new(atomic.Pointer[codec.Error]), renew: func() { b.errands.Go(func() { b.links.renew(live) }) },
	}
}

// probe tries the other broker, if there is one. It fails only if trying again would not help.
func (live *liveLink) probe(ctx context.Context) (*farSocket, error) {
	if live.remote == nil {
		return nil, nil
	}
	socket, err := live.remote.connect(ctx)
	if isRefusal(err) {
		return nil, codec.Errorf(codec.CodeForbidden, "the other broker refuses the link at %v", err)
	} else if err != nil {
		live.remote.down.Store(&err)
		live.remote.log.Warn("a link is down, and keeps trying", "error", err)
	}
	return socket, nil
}

// start connects to the other broker, if there is one. With a first socket it waits until that carries messages.
func (live *liveLink) start(first *farSocket) {
	if r := live.remote; r != nil {
		live.reviewCarriers()
		if r.start(first); first != nil {
			r.awaitAttempt(context.Background())
		}
	}
}

// rightsOf returns what a link's owner may do now. Another broker has its own say on the target.
func (b *Broker) rightsOf(l *catalog.Link) *route.Rights {
	rights := &route.Rights{Reads: codec.NoFilter, Writes: codec.NoFilter}
	if a := b.accounts.catalog.Owner(l.Owner); a != nil && a.Grant().Admits(l.Namespace) {
		rights.Reads, rights.Writes = a.Grant().Reads, a.Grant().Writes
	}
	if l.Remote != "" {
		rights.Writes = codec.AllFilter
	}
	return rights
}

// checkRights refuses those under which nothing can cross.
func checkRights(owner string, rights *route.Rights, l *codec.Link) error {
	if from := codec.AppendSubject(nil, l.From); rights.Reads.Reach(from) == codec.Nothing {
		return codec.Forbidden(owner, "read", from)
	}
	if to := codec.AppendSubject(nil, l.To); rights.Writes.Reach(to) == codec.Nothing {
		return codec.Forbidden(owner, "write", to)
	}
	return nil
}

func (live *liveLink) owner() string {
	return live.broker.accounts.catalog.OwnerName(live.stored.Owner)
}

func (live *liveLink) reviewRights() {
	rights := live.broker.rightsOf(live.stored)
	if old := live.Rights.Swap(rights); old == nil || *old != *rights {
		if err := checkRights(live.owner(), rights, &live.Link); err != nil {
			live.broker.config.Logger.Warn("a link takes no messages", "link", live.stored.Name, "error", err)
		}
	}
}
