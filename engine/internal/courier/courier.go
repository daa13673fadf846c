// Package courier delivers persistent messages. It stands between the event
// loops, which never wait for it, and a partition, whose lock guards all of its state.
//
//	port.go, client.go, consumer.go     a loop's side: requests in, letters out
//	request.go, desk.go, waiting.go     what loops ask for, and what waits for a commit
//	durables.go, queues.go, claims.go   who consumes what
//	join.go, leave.go, lease.go         entering and leaving a durable, and how far it may hand out
//	audience.go                         where commits come in
//	removals.go                         who has a message that is gone
//	order.go, retries.go                subscriptions that are ordered, or have a retry count
//	sessions.go, wills.go, retained.go  MQTT's sessions, and retained values
//	cluster.go                          what differs for the leader of a cluster's partition
//	topics.go, links.go                 what topics change, and what waits for other brokers
//	access.go                           who may
//	admin.go, search.go                 lists, purges, and the history for a replay
//	feed.go, pool.go                    what waits, and who is free to take it
//	handout.go, budget.go, read.go      choosing messages, and reading them
//	window.go, verdict.go, clock.go     what is with a receiver, and what becomes of it
package courier

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Config is a courier's settings.
type Config struct {
	AckTimeout    time.Duration
	MaxDeliveries int
	// BudgetBytes bounds the messages that have been read and not sent. Past it, a
	// client that has read nothing for StallLimit gives its own back.
	BudgetBytes int
	StallLimit  time.Duration
	// Epoch is time 0 on the clock of the loops.
	Epoch   time.Time
	Logger  *slog.Logger
	Catalog *catalog.Catalog
	// Find appends the subscriptions that match a subject. If one is not wanted, it may
	// pass over all with the same pattern. It is not called concurrently.
	Find func(dst []Subscriber, namespace route.Name, subject codec.Address, wanted func(Subscriber) bool) []Subscriber
	// Topic returns the one that counts for a subject, or nil. It is not called concurrently with Find either.
	Topic func(route.Name, codec.Address) *codec.Topic
	// Cluster is nil on a single broker.
	Cluster Cluster
}

// Courier serves one partition.
type Courier struct {
	config    Config
	partition *partition.Partition
	state     *store.State
	ports     []*Port
	// hasQueues says that a new subscription may have a queue to take from.
	hasQueues atomic.Bool

	inboxMu sync.Mutex
	inbox   []Request

	// rounds is held for a round, and guards these.
	rounds  sync.Mutex
	reader  *partition.Reader
	sending []dispatch

	// The partition's lock guards the rest.
	now      queue.Time
	requests []Request
	outgoing []dispatch
	waiting

	consumers map[*Consumer]struct{}
	durables  map[*store.Durable]*pool
	crews     map[crewKey]*crew
	patterns  route.Finder[*crew]
	// claimPatterns has the claimants.
	claimPatterns route.Finder[*Consumer]
	// copied has, by stored name, the read rules that the store has or is about to get.
	copied map[string]*codec.Filter
	// making counts the new durables that await their commit.
	making int
	// willBytes is the same for the size of wills.
	willBytes int64
	feeds     map[*store.Lane]*feed
	// active has the pools that may have both work and a free member.
	active ranking[*pool]
	// delayed has the messages that wait to be delivered again.
	delayed ranking[delay]
	// watched has the consumers whose clocks run.
	watched []*Consumer
	// leased has the feeds whose leases may need trimming.
	leased []*feed
	// searching has the replays whose history is still being found, and replays counts all, and the tails.
	searching []*Consumer
	replays   int
	// seekers has the clients whose retained values are yet to be found.
	seekers []*Client
	turns   uint64
	// topicsVersion counts the changes to the topics, from 1.
	topicsVersion uint64
	// heldBytes is what has been read for all clients and not yet sent.
	heldBytes int
	// barred has the consumers that wait for that to fall, and relieved the clients whose own has.
	barred   ranking[*Consumer]
	relieved []*Client

	// recovered is above the numbers that were stored before the start.
	recovered                           uint64
	started                             time.Time
	nextReview, nextSweep, nextDurables queue.Time
	closing, markedAway                 bool

	found              []Subscriber
	handled, forbidden []codec.Span
	note               []byte

	bell  partition.Bell
	timer *time.Timer
	// timerAt is when the timer rings.
	timerAt queue.Time
	stop    chan struct{}
	done    chan struct{}
}

// New returns the courier of a partition, which it starts and closes.
func New(p *partition.Partition, config Config) *Courier {
	c := &Courier{
		config: config, partition: p, state: p.State, reader: p.NewReader(),
		consumers: map[*Consumer]struct{}{}, durables: map[*store.Durable]*pool{}, crews: map[crewKey]*crew{}, feeds: map[*store.Lane]*feed{},
		patterns:      route.Finder[*crew]{Table: new(route.Table[*crew])},
		claimPatterns: route.Finder[*Consumer]{Table: new(route.Table[*Consumer])},
		copied:        map[string]*codec.Filter{},
		recovered:     p.State.NextNumber, started: time.Now(), topicsVersion: 1,
		bell: partition.NewBell(), stop: make(chan struct{}), done: make(chan struct{}),
	}
	c.hasQueues.Store(p.State.Queued > 0)
	return c
}

// Start starts delivering, once all ports are made.
func (c *Courier) Start() {
	c.timer = time.AfterFunc(0, c.bell.Ring)
	c.partition.Lock()
	c.copyAllRules() // which may have been changed offline
	if c.config.Cluster == nil {
		c.markAway()
	}
	c.partition.Unlock()
	c.partition.Start((*audience)(c))
	go func() {
		defer close(c.done)
		for {
			select {
			case <-c.bell:
				c.round()
			case <-c.stop:
				return
			}
		}
	}()
}

// Close commits what the loops have sent last, and closes the partition.
func (c *Courier) Close() error {
	c.halt()
	defer c.timer.Stop()
	return c.partition.Close()
}

func (c *Courier) halt() {
	close(c.stop)
	<-c.done
}

// round plans under the lock, and reads and posts outside it. Letters leave in
// the order in which they were planned, which is what keeps the news that an
// acknowledgement is settled behind any second copy of its message.
func (c *Courier) round() {
	c.rounds.Lock()
	defer c.rounds.Unlock()
	p := c.partition
	p.Files.RLock()
	defer p.Files.RUnlock()

	p.Lock()
	c.handleRequests()
	c.keepTime()
	c.searchForReplay()
	c.seekInTurn()
	c.plan()
	c.setTimer()
	c.sending, c.outgoing = c.outgoing, c.sending[:0]
	p.Unlock()

	for i := range c.sending {
		c.send(&c.sending[i])
	}
	if len(c.sending) == 0 {
		c.reader.Rest()
	}
	clear(c.sending)
	c.ringPorts()
}

func (c *Courier) readClock() { c.now = time.Since(c.config.Epoch) }

// wakeIfDue is for those who have done the courier's work outside a round.
func (c *Courier) wakeIfDue() {
	if len(c.outgoing)+len(c.active)+len(c.relieved)+len(c.searching)+len(c.seekers) > 0 {
		c.bell.Ring()
	}
	c.setTimer()
}
