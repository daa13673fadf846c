package engine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// farewellTime is how long a node that has been removed gives its clients to leave.
const farewellTime = 5 * time.Second

// ErrRemoved is why a node stops by itself, and does not start again on the same data directory.
var ErrRemoved = cluster.ErrRemoved

var errNoCluster = codec.Errorf(codec.CodeUnsupported, "this broker is in no cluster")

func (b *Broker) isNode() bool { return b.node != nil }

// openNode is open for a node. It takes no client before it has the catalog.
func (b *Broker) openNode(ctx context.Context) error {
	c := &b.config.Cluster
	n, err := cluster.Open(ctx, cluster.Config{
		Listen: c.Listen, Advertise: c.Advertise, Join: c.Join, Topology: c.Topology, Partitions: c.partitions(), TLS: b.trust.Load().nodeTLS, Dial: c.Dial,
		Store: b.config.partition(), ClientAddress: b.clientAddress, Exposed: !b.onLoopback, CheckUsers: b.checkExposure,
	})
	if err != nil {
		return err
	}
	b.node, b.nodeByte = n, byte(n.Mesh.Self())
	b.adoptCatalog(n.Catalog)
	b.openRelay(n.Mesh, n.Partitions())
	if err := b.startLoops(); err != nil {
		return errors.Join(err, n.Close())
	}
	b.relay.Start()
	b.links.open(b)
	b.nodes.open(b, n.Mesh)
	if err := n.Serve((*member)(b)); err != nil {
		return errors.Join(err, b.Close())
	}
	return nil
}

// clientAddress returns where clients should look for this node.
func (b *Broker) clientAddress(nodeAddress string) string {
	host, port, _ := net.SplitHostPort(b.Addr()) // both are addresses of listeners, or checked
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(nodeAddress)
	}
	return cmp.Or(b.config.Cluster.ClientAdvertise, net.JoinHostPort(host, port))
}

// member is the broker as its cluster sees it.
type member Broker

func (b *member) Lead(index int, term uint64, p *partition.Partition) (resign func()) {
	return b.relay.Lead(index, term, p)
}

func (b *member) Enforce() { (*Broker)(b).enforce() }

func (b *member) Announce(addresses []string) {
	(*Broker)(b).tellNodes(func(n *codec.Nodes) { n.Addresses = addresses })
}

// stopWhenRemoved is no errand, as Shutdown waits for those.
func (b *Broker) stopWhenRemoved() {
	select {
	case <-b.life.Done():
	case <-b.Removed():
		b.config.Logger.Warn("stopping", "cause", ErrRemoved)
		ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
		defer cancel()
		_ = b.Shutdown(ctx) // it holds nothing that could be lost
	}
}

// Removed returns a channel that is closed when a node has been removed from its cluster, upon
// which it shuts down. That of a single broker is nil.
func (b *Broker) Removed() <-chan struct{} {
	if !b.isNode() {
		return nil
	}
	return b.node.Removed()
}

// ClusterAddr returns the host and port at which it listens for other nodes, or "".
func (b *Broker) ClusterAddr() string {
	if !b.isNode() {
		return ""
	}
	return b.node.Mesh.Addr()
}

// Cluster asks the nodes that are up for the state of the cluster. It needs no majority.
func (b *Broker) Cluster(ctx context.Context) (codec.ClusterInfo, error) {
	if !b.isNode() {
		return codec.ClusterInfo{}, errNoCluster
	}
	return b.node.Info(ctx), ctx.Err()
}

// serveCluster answers a request about the cluster.
func (b *Broker) serveCluster(ctx context.Context, from requester, request *codec.Admin) ([]codec.Item, error) {
	switch id := mesh.ID(request.Node); {
	case !b.isNode():
		return nil, errNoCluster
	case request.Operation == codec.DrainNode:
		return nil, b.node.Drain(ctx, id, from.checkAdmin)
	case request.Operation == codec.RemoveNode:
		return nil, b.node.Remove(ctx, id, from.checkAdmin)
	}
	info, err := b.Cluster(ctx)
	return []codec.Item{{Cluster: &info}}, err
}
