package engine

import (
	"sync/atomic"
	"time"
	"unique"

	"github.com/panjf2000/gnet/v2"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/internal/udp"
	"github.com/gannetmq/gannet/queue"
)

// firstMessageID keeps the IDs of non-persistent messages in the upper half of
// the range. Each loop of each node counts in a part of its own, so they share no counter.
func firstMessageID(node byte, loop int) uint64 {
	return 1<<63 | uint64(loop)<<57 | uint64(node)<<49 | 1
}

// loop is one event loop and all that it owns.
type loop struct {
	broker *Broker
	config *Config
	index  int

	poller     *gnet.Client
	socketLoop gnet.EventLoop
	pollerFd   int
	timer      *time.Timer
	station    *udp.Station // nil without UDP

	inTurn                            bool
	now, lastTurnEnded, deferredSince queue.Time

	routes    *route.Cache[*subscription]
	gathering gathering
	dealing   dealing
	nextID    uint64
	port      *courier.Port // nil without a store
	proposing proposing
	// These hold a body, a frame and a route while a message is worked on.
	scratch, rewritten []byte
	shaped, packed     []byte
	terms              store.TermsList
	buckets            []*bucket
	notify             [1 + codec.MaxNameBytes]byte
	// These hold the copies that a link makes: their run, its frames, a head and an address.
	crossing                  gathering
	crossed, rehead, copyHead []byte
	target, copyTarget        [codec.MaxAddressBytes]byte
	crossings                 []crossing
	// deciphered and enciphered hold what a TLS connection has read, and is to write.
	deciphered, enciphered []byte
	mqtt                   mqttScratch

	conns            map[*conn]struct{}
	hops             []*conn
	jammed           map[*conn]struct{}
	healthyReceivers map[*conn]health // by publisher
	// Work for the end of the turn.
	dirty     []*conn // have something to write
	ended     []*conn // have state to give up
	creditors []*conn // are owed credit
	resumed   []*conn // speak MQTT, and may go on
	// uninformed has those who have yet to be sent their new write rules.
	uninformed []*conn
	telling    telling

	// staged holds, for each other loop, what this turn has for it. A bit of
	// stagedLoops is set for each that is not nil.
	staged      []*handover
	stagedLoops uint64
	dispatches  uint64

	// What this turn has not yet added to the broker's sums.
	outboxMeter, unfinishedMeter queue.Meter
	newJams                      int64
	// Write buffers, and small things that connections keep between turns.
	writeMeter, readMeter queue.Meter
	// outboxLimit is the outbox size that the budget allows at present.
	outboxLimit    int
	withinBudgetAt queue.Time

	nextTick, nextPatrol, nextAlarm, nextBusyWarning queue.Time
	tickEvery                                        time.Duration
	refusing, closing                                bool
	stats                                            Stats
	counts

	// Other loops use the rest.
	_        [64]byte
	doorbell doorbell
	// inbox has a ring for each loop to hand over through.
	inbox []*queue.Ring[*handover]
	// handedBytes is what this loop has handed over and others have not yet taken.
	handedBytes atomic.Int64
}

func newLoop(b *Broker, index int) *loop {
	l := &loop{
		broker: b, config: b.config, index: index,
		routes:      route.NewCache(&b.table, index),
		dealing:     dealing{places: map[*subscription]int{}},
		conns:       map[*conn]struct{}{},
		telling:     telling{told: map[*conn]unique.Handle[string]{}},
		jammed:      map[*conn]struct{}{},
		staged:      make([]*handover, b.config.Loops),
		outboxLimit: b.config.OutboxBytes,

		healthyReceivers: map[*conn]health{},
	}
	if b.udp != nil {
		l.station = udp.NewStation(l.doorbell.ring, l.openSession)
	}
	for range b.config.Loops {
		l.inbox = append(l.inbox, queue.NewRing[*handover]())
	}
	return l
}
