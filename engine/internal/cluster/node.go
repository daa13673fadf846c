// Package cluster makes a broker one of several. It decides who is a member and which
// node holds what, and leaves it to package replica to bring the copies there.
//
//	identity.go          what makes a data directory a node's
//	enter.go, found.go   how it becomes one
//	survey.go            what a node can ask of others without a majority
//	roster.go            the members, and placement.go what each is to hold
//	shared.go            the catalog, with the roster in it, as a Raft group
//	change.go            a change to that, from any node, and enforce.go puts it in force on all
//	reconcile.go         opens and deletes this node's copies, and leaders.go spreads the work
//	status.go, leave.go  what an operator sees and asks for
//	backup.go            the files of all partitions, from their leaders
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// Config is a node's settings. Those of engine.ClusterConfig mean what they do there.
type Config struct {
	Listen, Advertise string
	Join              []string
	Topology          codec.Topology
	Partitions        int
	TLS               *tls.Config
	Dial              func(ctx context.Context, address string) (net.Conn, error)
	// Store has the data directory and the logger.
	Store partition.Config

	// ClientAddress returns where clients reach the node, given where nodes do.
	ClientAddress func(nodeAddress string) string
	// Exposed says that clients on other machines can.
	Exposed bool
	// CheckUsers says why the broker must not serve a cluster that has users, or has none.
	CheckUsers func(hasUsers bool) error
}

// Broker is what a node serves.
type Broker interface {
	// Lead is called when this node leads a partition and has applied all earlier entries.
	Lead(index int, term uint64, p *partition.Partition) (resign func())
	// Enforce puts all changes to the catalog in force.
	Enforce()
	// Announce gives the addresses at which clients should look for nodes.
	Announce(addresses []string)
}

// Node is a member of a cluster. It is safe for concurrent use.
type Node struct {
	Mesh *mesh.Mesh
	// Catalog is this node's copy. Only Change may change it.
	Catalog *catalog.Catalog

	config Config
	lock   *flock.Flock
	// enforceTime is how long the nodes have to put a change in force.
	enforceTime time.Duration
	// These are set by Open, before any other node can call.
	cluster      string
	self         mesh.ID
	store        *partition.Node
	host         *replica.Host
	shared       shared
	catalogGroup *replica.Group

	peers  peers
	copies copies
	// broker is nil until Serve. Enforced is the revision that it has in force, and announced the roster.
	broker    atomic.Pointer[Broker]
	enforced  atomic.Uint64
	announced *roster
	leaving   atomic.Bool
	removed   chan struct{}
	// news rings whenever anything has happened that is worth waiting for.
	news signal

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

// Open returns once the node is a member and has the catalog, which for a new one takes a majority. Close must follow.
func Open(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config, enforceTime: patience, removed: make(chan struct{})}
	n.life, n.end = context.WithCancel(context.Background())
	n.Catalog = catalog.InMemory()
	n.shared.catalog, n.shared.news = n.Catalog, &n.news
	if err := n.open(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open(ctx context.Context) (err error) {
	c := &n.config
	if n.lock, err = lockDir(c.Store.Dir); err != nil {
		return err
	}
	if n.Mesh, err = mesh.Listen(mesh.Config{Listen: c.Listen, TLS: c.TLS, Dial: c.Dial, Logger: c.Store.Logger}); err != nil {
		return fmt.Errorf("cannot listen for nodes: %w", err)
	}
	id, err := n.identify(ctx)
	if err != nil {
		return err
	}
	if err := n.connect(id); err != nil {
		return err
	}
	n.workers.Go(n.watchRoster)
	if err := n.fill(ctx); err != nil {
		return err
	}
	return c.CheckUsers(n.Catalog.HasUsers())
}

// connect opens the catalog's group, and lets the other nodes in.
func (n *Node) connect(id identity) (err error) {
	n.cluster, n.self, n.peers.identity = id.Cluster, id.Node, id
	n.Mesh.Identify(id.Cluster, id.Node)
	n.Mesh.Watch(func(mesh.ID, bool) { n.news.ring() })
	n.host = replica.NewHost(n.Mesh, n.log())
	if n.catalogGroup, err = n.host.OpenValue(replica.CatalogGroup, n.path(rosterDir), &n.shared, n.news.ring); err != nil {
		return err
	}
	n.Mesh.SetPeers(n.withOwnAddress(id.Peers))
	mesh.Handle(n.Mesh, callDescribe, n.describe)
	mesh.Handle(n.Mesh, callAdmit, n.admit)
	mesh.Handle(n.Mesh, callRevision, n.shared.leadersRevision)
	mesh.Handle(n.Mesh, callPropose, n.shared.propose)
	mesh.Handle(n.Mesh, callEnforce, n.awaitEnforced)
	mesh.Handle(n.Mesh, callReport, n.report)
	mesh.Handle(n.Mesh, callRemove, n.remove)
	n.Mesh.Accept(backupPurpose, func(c *mesh.Conn) { n.serveBackup(c) })
	return nil
}

// Serve opens the node's partitions, and from then on keeps the broker in step with the cluster.
func (n *Node) Serve(broker Broker) error {
	n.broker.Store(&broker)
	if err := n.openCopies(n.store.Held()); err != nil {
		return err
	}
	n.enforce()
	n.workers.Go(func() { n.news.repeat(n.life, 0, n.enforce) })
	n.workers.Go(n.reconcile)
	n.workers.Go(n.introduce)
	n.workers.Go(n.watchForRemoval)
	return nil
}

// Partitions returns how many the cluster has.
func (n *Node) Partitions() int { return len(n.roster().Placement) }

// Removed is closed when the node learns that it is no longer a member.
func (n *Node) Removed() <-chan struct{} { return n.removed }

// IsExposed reports whether clients on other machines can reach any node at present.
func (n *Node) IsExposed() bool {
	for _, m := range n.roster().Members {
		if m.Exposed && m.ID != n.self && n.Mesh.IsUp(m.ID) {
			return true
		}
	}
	return n.config.Exposed
}

// Close ends all that the node does. A second call waits for the first.
func (n *Node) Close() (err error) {
	n.closing.Do(func() { err = n.close() })
	return err
}

func (n *Node) close() (err error) {
	n.end()
	n.news.ring()
	n.workers.Wait()
	err = n.copies.close()
	if n.catalogGroup != nil {
		err = errors.Join(err, n.catalogGroup.Close())
	}
	if n.host != nil {
		n.host.Close()
	}
	if n.Mesh != nil {
		n.Mesh.Close()
	}
	if n.lock != nil {
		err = errors.Join(err, n.lock.Close())
	}
	return err
}

func (n *Node) log() *slog.Logger { return n.config.Store.Logger }

func (n *Node) path(name string) string { return filepath.Join(n.config.Store.Dir, name) }
