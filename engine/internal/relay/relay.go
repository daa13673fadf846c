// Package relay stands between a node's loops and the couriers of a cluster's partitions,
// wherever those are led. To a loop it is one courier, and to a courier one loop.
//
//	loop ─ Port ─ front ══ orders ══> back ─ post ─ Port ─ courier
//	                    <══ news ════
//
// Each loop has a front, and each node a back with a post for each partition that it leads.
// The front remembers all that a leader keeps only in memory, and tells it to the next.
//
//	wire.go, orders.go, news.go   what the two ends say
//	front.go, stay.go             a loop's side, and its time with one leader
//	proposals.go, parts.go        messages on their way to be stored
//	members.go, joins.go          subscriptions, and MQTT's sessions
//	deliveries.go, verdicts.go    messages on their way back, and their acknowledgements
//	errands.go, admin.go          requests that several partitions answer
//	back.go, post.go              a leader's side
//	standin.go, seats.go          what stands for a subscription there, and for a session
//	survey.go, quotas.go          what a node asks of all partitions
//	shutdown.go                   what it waits for before it stops
package relay

import (
	"context"
	"errors"
	"iter"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/internal/dial"
	"github.com/gannetmq/gannet/queue"
)

const (
	purpose = "relay"
	// Patience is how long requests wait for a partition to have a leader.
	Patience = 5 * time.Second
	// tickEvery is how often a front looks at the time, and floorEvery how often it is told of floors.
	tickEvery  = 100 * time.Millisecond
	floorEvery = 500 * time.Millisecond
	// everyLoop stands for the loop in news for all.
	everyLoop = 255
)

// Config is a relay's settings.
type Config struct {
	Mesh       *mesh.Mesh
	Partitions int
	// Courier returns the settings of one, but for Find and Cluster.
	Courier func() courier.Config
	// Sync calls done, on any goroutine, once the other nodes stream to this one's subscriptions as they are now.
	Sync func(done func())
	// Execute publishes a will. It does not wait.
	Execute func(courier.Testament)
	// Leaderless is told how many partitions have no leader that this node can reach, when that has changed.
	Leaderless func(count int)
	// Led follows each start of a courier, and what it returns precedes the end.
	Led func(partition int, c *courier.Courier) (ending func())
}

// Relay is a node's fronts and its back. It is safe for concurrent use.
type Relay struct {
	config     Config
	epoch      time.Time
	ackTimeout time.Duration
	fronts     []*front
	back       *back
	// leaders has the node that leads each partition, or 0, as the first front knows it.
	leaders []atomic.Uint32
	closing atomic.Bool
	life    context.Context
	end     context.CancelFunc
	worker  sync.WaitGroup
}

// link is the way between this node and another, or itself, for as long as that lasts.
// A message is the number of a front, and then orders from it or news for it.
type link struct {
	node mesh.ID
	send func(loop byte, data []byte)
}

func linkOn(c *mesh.Conn, line *mesh.Line) *link {
	return &link{c.Peer, func(loop byte, data []byte) { line.Send([]byte{loop}, data) }}
}

// New returns a relay, which needs its ports made and then Start.
func New(config Config) *Relay {
	settings := config.Courier()
	r := &Relay{config: config, epoch: settings.Epoch, ackTimeout: settings.AckTimeout, leaders: make([]atomic.Uint32, config.Partitions)}
	r.life, r.end = context.WithCancel(context.Background())
	r.back = newBack(config.Partitions, settings)
	return r
}

// NewPort returns the port of a loop, which ring wakes for a call of Receive.
func (r *Relay) NewPort(ring func()) *courier.Port {
	f := newFront(r, byte(len(r.fronts)), ring)
	r.fronts = append(r.fronts, f)
	return f.port
}

// Start connects the fronts to all backs, once the loops can be rung.
func (r *Relay) Start() {
	m, own := r.config.Mesh, new(link)
	self := m.Self()
	host := r.back.newHost(&link{self, func(loop byte, data []byte) { r.tell(own, loop, data) }})
	*own = link{self, func(loop byte, data []byte) { _ = host.handle(loop, data) }} // which are well-formed
	r.tellAll(func(f *front) { f.connect(own) })
	host.open()

	m.Accept(purpose, r.serveBack)
	m.Keep(purpose, r.serveFronts)
	r.answerSurveys()
	mesh.Handle(m, settleCall, r.settle)
	r.worker.Go(r.work)
	r.worker.Go(r.reviewQuotas)
	r.worker.Go(r.watchLeaders)
}

func (r *Relay) serveBack(c *mesh.Conn) {
	line := mesh.NewLine(c)
	host := r.back.newHost(linkOn(c, line))
	host.open()
	defer host.close()
	r.receive(c, line, host.handle)
}

func (r *Relay) serveFronts(c *mesh.Conn) {
	line := mesh.NewLine(c)
	to := linkOn(c, line)
	r.tellAll(func(f *front) { f.connect(to) })
	defer r.tellAll(func(f *front) { f.disconnect(to) })
	r.receive(c, line, func(loop byte, data []byte) error {
		r.tell(to, loop, data)
		return nil
	})
}

func (r *Relay) receive(c *mesh.Conn, line *mesh.Line, handle func(loop byte, data []byte) error) {
	defer context.AfterFunc(r.life, func() { _ = c.Close() })()
	err := line.Receive(func(message []byte) error {
		if len(message) == 0 {
			return errMalformed
		}
		return handle(message[0], message[1:])
	})
	if errors.Is(err, errMalformed) {
		r.back.settings.Logger.Error("closing a connection with a node", "node", c.Peer, "error", err)
	}
}

func (r *Relay) tell(from *link, loop byte, news []byte) {
	for _, f := range r.fronts {
		if loop == f.index || loop == everyLoop {
			f.post(mail{from: from, news: queue.Copy(news)})
		}
	}
}

func (r *Relay) tellAll(call func(*front)) {
	for _, f := range r.fronts {
		f.post(mail{call: func() { call(f) }})
	}
}

func (r *Relay) work() {
	for ticks, floors := time.Tick(tickEvery), time.Tick(floorEvery); ; {
		select {
		case <-r.back.bell:
			r.back.openLetters()
		case <-floors:
			r.back.askForFloors()
		case <-ticks:
			for _, f := range r.fronts {
				f.ring()
			}
		case <-r.life.Done():
			return
		}
	}
}

// watchLeaders looks now and then, and so passes over most handovers.
func (r *Relay) watchLeaders() {
	for told := 0; dial.Pause(r.life, tickEvery/2); {
		if count := len(r.leaderless()); count != told {
			told = count
			r.config.Leaderless(count)
		}
	}
}

func (r *Relay) leaderless() (partitions []int) {
	for p := range r.leaders {
		if r.leaders[p].Load() == 0 {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// set is some partitions.
type set uint64

func only(partition int) set { return 1 << partition }

func (s set) has(partition int) bool { return s&only(partition) != 0 }

func (s set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; s != 0 && yield(bits.TrailingZeros64(uint64(s))); s &= s - 1 { //nolint:revive // the loop's head does it all
		}
	}
}

func errNoLeader(partition int) error {
	return codec.Errorf(codec.CodeNoMajority, "partition %d has no leader that this node can reach", partition)
}
