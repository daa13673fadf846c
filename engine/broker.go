// Package engine is the Gannet broker, ready to embed in a Go program.
//
// A broker is a set of event loops. Each connection belongs to one loop, with
// all of its state. A message takes this path, a file for each step:
//
//	receive.go   cut the bytes read into frames
//	publish.go   check and route messages
//	shape.go     compress or hold them, if their topic says so
//	gather.go    gather them into runs
//	dispatch.go  offer a run to each subscription, or to one
//	cross.go     publish it again for each link
//	handover.go  take it to another loop, if the subscription lives there
//	jam.go       queue it, if the receiver has no credit
//	send.go      write once for each receiver and batch
//
// A connection comes in through accept.go, tls.go or udp.go, and login.go. Its user's
// rules are applied by access.go on the way in, by screen.go on the way out, and by
// review.go when they change.
//
// A persistent message leaves that path after its checks, and joins it again at the outbox:
//
//	propose.go     gather messages into proposals for the store
//	copies.go      add what links make of them
//	custody.go     confirm them, and take acknowledgements
//	subscriber.go  queue what the store's courier delivers
//
// Requests and their replies take private.go and replies.go. A link to another broker is
// kept connected by remote.go, and its connection is an uplink.go. MQTT starts at mqtt_conn.go.
// The way to the subscribers at other nodes starts at node_peers.go.
//
// A change to users, topics or links takes changes.go. A node of a cluster starts in cluster.go.
//
// Operators ask through admin.go and overview.go, natively or through http.go and inside.go.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/eventlog"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/relay"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/internal/udp"
)

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	// config is as it was at the start. Each loop has the one in force.
	config   *Config
	trust    atomic.Pointer[trust]
	accounts *Accounts
	changes  changes
	topics   topics
	links    links
	nodes    nodes
	backups  backups
	seats    seats
	ports    ports
	web      web
	events   *eventlog.Log
	history  history
	orders   orders
	udp      *udp.Listener // nil without UDP
	loops    []*loop
	table    route.Table[*subscription]
	// storage is nil without a store, and else the courier of a single broker or the relay of a node.
	storage      storage
	courier      *courier.Courier
	relay        *relay.Relay
	partitions   int
	announcement announcement
	orderings    orderings
	// onLoopback says that only this machine can connect.
	onLoopback bool
	node       *cluster.Node // nil for a single broker
	// nodeByte tells this node from the others of its cluster, and is 0 for a single broker.
	nodeByte byte
	// epoch is time 0 on the clock that all loops read.
	epoch time.Time

	// Sums over all loops, each of which adds its part once a turn at most.
	connections     atomic.Int64
	jams            atomic.Int64
	outboxBytes     atomic.Int64
	unfinishedBytes atomic.Int64
	// replyBytes is the replies that wait, ownConnections is among the connections, and tails among the subscriptions.
	replyBytes, ownConnections, tails atomic.Int64

	lastConnection atomic.Uint32
	acceptors      sync.WaitGroup
	handshakes     handshakes
	// errands is the goroutines that do what a loop must not wait for. They end with life.
	errands   sync.WaitGroup
	life      context.Context
	end       context.CancelFunc
	reloading sync.Mutex
	// lastLeft rings when the count of connections falls to 0.
	lastLeft partition.Bell

	// running is held for writing to stop the loops, and for reading to use them.
	running sync.RWMutex
	stopped bool
}

// Start starts a broker. It is listening when Start returns.
func Start(config Config) (*Broker, error) { return StartContext(context.Background(), config) }

// StartContext is Start for a node that may have to wait for its cluster. It gives up when ctx ends.
func StartContext(ctx context.Context, config Config) (*Broker, error) {
	config = config.withDefaults()
	events := new(eventlog.Log)
	config.Logger = events.Behind(config.Logger)
	trust, err := config.load()
	if err != nil {
		return nil, err
	}
	ports, datagrams, err := listen(&config)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		config: &config, ports: ports, udp: datagrams, epoch: time.Now(), events: events,
		seats: seats{all: map[string]seat{}}, lastLeft: partition.NewBell(), handshakes: handshakes{workers: make(chan struct{}, spareCores(&config))},
	}
	b.life, b.end = context.WithCancel(context.Background())
	b.table.Displaces = isYounger
	b.adopt(trust)
	for index := range config.Loops {
		b.loops = append(b.loops, newLoop(b, index))
	}
	if err = b.web.listen(&config); err == nil {
		b.onLoopback = ports.exposed() == "" && !b.web.isExposed()
		err = b.open(ctx) // after listening, so that a port in use leaves the directory alone
	}
	if err != nil {
		b.end()
		b.web.close()
		ports.close()
		_ = b.closeUDP()
		return nil, err
	}
	for speaks, listener := range ports {
		if listener != nil {
			b.acceptors.Go(func() { b.accept(listener, protocol(speaks)) })
		}
	}
	b.serveUDP()
	if b.web.serve(b); b.isNode() {
		go b.stopWhenRemoved()
	}
	return b, nil
}

// open opens the data directory and starts the loops, or else neither.
func (b *Broker) open(ctx context.Context) error {
	if b.config.Cluster.isNode() {
		return b.openNode(ctx)
	}
	p, err := openPartition(b.config) // first, so that a wrong key leaves the catalog alone too
	if err != nil {
		return err
	}
	if err := b.openAccounts(); err != nil {
		if p != nil {
			_ = p.Close()
		}
		return err
	}
	var testaments []courier.Testament
	if p != nil {
		testaments = b.startCourier(p)
	}
	if err := b.startLoops(); err != nil {
		_, _ = b.closeStore(), b.accounts.catalog.Close()
		return err
	}
	b.links.open(b)
	b.loops[0].call(func(l *loop) { l.executeTestaments(testaments) })
	return nil
}

// startLoops starts all, or none.
func (b *Broker) startLoops() error {
	for index, l := range b.loops {
		l.nextID = firstMessageID(b.nodeByte, index)
		if err := l.start(); err != nil {
			_ = stopLoops(b.loops[:index])
			return fmt.Errorf("starting event loop %d: %w", index, err)
		}
	}
	return nil
}

// spareCores returns how many goroutines at a time may hash passwords, and as many again shake hands.
func spareCores(config *Config) int { return max(config.Loops/4, 1) }

// onEachLoop runs f as a turn of each loop, one after the other. It does
// nothing once the broker has stopped.
func (b *Broker) onEachLoop(f func(*loop)) {
	for _, l := range b.loops {
		b.onLoop(l, f)
	}
}

func (b *Broker) onLoop(l *loop, f func(*loop)) {
	b.running.RLock()
	defer b.running.RUnlock()
	if !b.stopped {
		l.call(f)
	}
}

// aside does work off the connection's loop, and then calls what that returns on the loop.
func (c *conn) aside(work func(context.Context) (then func())) {
	b := c.loop.broker
	b.errands.Go(func() {
		then := work(b.life)
		b.onLoop(c.loop, func(*loop) { then() })
	})
}

func stopLoops(loops []*loop) (err error) {
	for _, l := range loops {
		err = errors.Join(err, l.stop())
	}
	for _, l := range loops { // only now can no loop ring another
		l.doorbell.close()
	}
	return err
}
