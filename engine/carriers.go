package engine

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
)

// In a cluster, each node has a connection for a link's non-persistent messages. The leader of each
// partition has another, a carrier, with an identity of its own, since partitions number their messages apart.

// identityOf returns what the other broker knows a partition of a link by. The first has that of a single broker.
func (live *liveLink) identityOf(partition int) codec.Instance {
	name := live.stored.ID + live.stored.Renewal
	if partition > 0 {
		name += "/" + strconv.Itoa(partition)
	}
	digest := sha256.Sum256([]byte(name))
	return codec.Instance(digest[:])
}

// lead is relay.Config.Led. It does not wait for the carriers.
func (m *links) lead(partition int, c *courier.Courier) (ending func()) {
	m.firstNumbers[partition].Store(c.FirstNumber())
	m.leadership.Ring()
	return func() {
		m.firstNumbers[partition].Store(0)
		m.leadership.Ring()
	}
}

// followLeadership runs until the broker's life ends.
func (m *links) followLeadership() {
	for b := m.broker; ; {
		select {
		case <-m.leadership:
		case <-b.life.Done():
			return
		}
		b.changes.enforcing.Lock()
		for _, live := range m.all {
			live.reviewCarriers()
		}
		b.changes.enforcing.Unlock()
	}
}

// reviewCarriers gives the link one for each partition that this node leads. Changes are not being put in force meanwhile.
func (live *liveLink) reviewCarriers() {
	b := live.broker
	if !b.isNode() || live.remote == nil || b.life.Err() != nil {
		return
	}
	for partition := range b.partitions {
		switch carrier, leads := live.carriers[partition], b.links.firstNumbers[partition].Load() != 0; {
		case leads && carrier == nil:
			carrier = live.newRemote(*live.remote.farBroker, partition)
			carrier.stores, carrier.refusal, carrier.log = true, live.remote.refusal, carrier.log.With("partition", partition)
			live.carriers[partition] = carrier
			carrier.start(nil)
		case !leads && carrier != nil:
			carrier.close()
			delete(live.carriers, partition)
		}
	}
}

// remotes returns all that keep the link connected.
func (live *liveLink) remotes() (all []*remote) {
	if live.remote != nil {
		all = slices.AppendSeq([]*remote{live.remote}, maps.Values(live.carriers))
	}
	return all
}
