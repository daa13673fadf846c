package engine

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/relay"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// storage is the store as the broker sees it apart from its loops: a courier, or the relay to those of a cluster.
type storage interface {
	ReviewAccess()
	ReviewTopics()
	ClearTopic(namespace route.Name, name string, purge bool) (count int, err error)
	OpenLinks(names []route.Name, all bool) error
	CloseLink(route.Name)
	LinkBacklog(route.Name) (backlog codec.Backlog, lost uint64)

	Status() *codec.StoreStatus
	Obstacle() error
	Subjects(route.Name, *codec.Admin) ([]codec.SubjectInfo, error)
	OwedByUser(storedName string) int64
	OwedByNamespace() map[codec.Namespace]int64

	Quiesce()
	Dismiss()
	Close() error
}

func (b *Broker) courierConfig() courier.Config {
	c := &b.config.Store
	return courier.Config{
		AckTimeout: c.AckTimeout, MaxDeliveries: c.MaxDeliveries, BudgetBytes: b.config.BudgetBytes, StallLimit: b.config.StallLimit,
		Epoch: b.epoch, Logger: b.config.Logger, Catalog: b.accounts.catalog, Topic: (&route.Finder[*subscription]{Table: &b.table}).Topic,
	}
}

// startCourier also gives each loop a port to it, and returns the wills that are stored.
func (b *Broker) startCourier(p *partition.Partition) []courier.Testament {
	config, finder := b.courierConfig(), &route.Finder[*subscription]{Table: &b.table}
	config.Find = func(dst []courier.Subscriber, namespace route.Name, subject codec.Address, wanted func(courier.Subscriber) bool) []courier.Subscriber {
		for s := range finder.Some(namespace, subject, func(s *subscription) bool { return wanted((*subscriber)(s)) }) {
			dst = append(dst, (*subscriber)(s))
		}
		return dst
	}
	b.courier = courier.New(p, config)
	b.storage, b.partitions = b.courier, 1
	b.links.firstNumbers[0].Store(b.courier.FirstNumber())
	for _, l := range b.loops {
		l.port = b.courier.NewPort(l.doorbell.ring)
	}
	defer b.courier.Start()
	return b.courier.Testaments()
}

// openRelay is startCourier for a node. The relay is started once the loops are.
func (b *Broker) openRelay(m *mesh.Mesh, partitions int) {
	b.relay = relay.New(relay.Config{
		Mesh: m, Partitions: partitions, Courier: b.courierConfig, Sync: b.nodes.sync, Led: b.links.lead,
		Leaderless: func(count int) { b.tellNodes(func(n *codec.Nodes) { n.Leaderless = count }) },
		Execute: func(t courier.Testament) {
			go b.onLoop(b.loops[0], func(l *loop) { l.executeTestaments([]courier.Testament{t}) })
		},
	})
	b.storage, b.partitions = b.relay, partitions
	for _, l := range b.loops {
		l.port = b.relay.NewPort(l.doorbell.ring)
	}
}

// partitionOf returns the one that stores a subject's messages.
func (b *Broker) partitionOf(address codec.Address) int {
	if b.partitions <= 1 {
		return 0
	}
	return store.Home(address.Subject(), b.partitions)
}

// withStore calls f if the broker has a store and has not stopped.
func (b *Broker) withStore(f func(storage)) {
	b.running.RLock()
	defer b.running.RUnlock()
	if b.storage != nil && !b.stopped {
		f(b.storage)
	}
}

func (b *Broker) closeStore() error {
	if b.storage == nil {
		return nil
	}
	return b.storage.Close()
}
