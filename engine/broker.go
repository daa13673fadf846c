// Package engine is the Gannet broker, ready to embed in a Go program.
//
// A broker is a set of event loops. Each connection belongs to one loop, with
// all of its state. A message takes this path, a file for each step:
//
//	receive.go   cut the bytes read into frames
//	publish.go   check and route messages, and gather them into runs
//	dispatch.go  offer a run to each subscription, or to one
//	handover.go  take it to another loop, if the subscription lives there
//	jam.go       queue it, if the receiver has no credit
//	send.go      write once for each receiver and batch
//
// A persistent message leaves that path after its checks, and joins it again at the outbox:
//
//	propose.go     gather messages into proposals for the store
//	custody.go     confirm them, and take acknowledgements
//	subscriber.go  queue what the store's courier delivers
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	config   Config
	listener net.Listener
	loops    []*loop
	table    route.Table[*subscription]
	courier  *courier.Courier // nil without a store
	// onLoopback says that only this machine can connect.
	onLoopback bool
	// epoch is time 0 on the clock that all loops read.
	epoch time.Time

	// Sums over all loops, each of which adds its part once a turn at most.
	connections     atomic.Int64
	jams            atomic.Int64
	outboxBytes     atomic.Int64
	unfinishedBytes atomic.Int64

	acceptorDone chan struct{}
	// lastLeft has a value after the count of connections fell to 0.
	lastLeft chan struct{}

	// running is held for writing to stop the loops, and for reading to use them.
	running sync.RWMutex
	stopped bool
}

// Start starts a broker. It is listening when Start returns.
func Start(config Config) (*Broker, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	listener, err := listen(config)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		config: config, listener: listener, epoch: time.Now(), onLoopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback(),
		acceptorDone: make(chan struct{}), lastLeft: make(chan struct{}, 1),
	}
	for index := range config.Loops {
		b.loops = append(b.loops, newLoop(b, index))
	}
	if err := b.openStore(); err != nil { // after listening, so that a port in use leaves the directory alone
		_ = listener.Close()
		return nil, err
	}
	for index, l := range b.loops {
		if err := l.start(); err != nil {
			_, _ = listener.Close(), b.closeStore()
			_ = stopLoops(b.loops[:index])
			return nil, fmt.Errorf("starting event loop %d: %w", index, err)
		}
	}
	go b.accept()
	return b, nil
}

// Addr returns the host and port that the broker listens on.
func (b *Broker) Addr() string { return b.listener.Addr().String() }

// Shutdown stops the broker gracefully. It refuses new connections and messages,
// delivers what waits, and closes each connection once it has had and
// acknowledged its messages.
// If ctx ends first, the rest is dropped, with a report to each receiver, and
// Shutdown returns ctx's error. Either way the broker has stopped.
func (b *Broker) Shutdown(ctx context.Context) error {
	_ = b.listener.Close() // fails only when called again
	<-b.acceptorDone
	// No connection is closed until no loop can send it anything more.
	b.onEachLoop((*loop).refuseMessages)
	b.withCourier((*courier.Courier).Quiesce)
	b.onEachLoop((*loop).closeWhenDrained)
	err := b.awaitLastConnection(ctx)
	b.withCourier((*courier.Courier).Dismiss)
	b.onEachLoop((*loop).closeAll)

	b.running.Lock()
	defer b.running.Unlock()
	if b.stopped {
		return nil
	}
	b.stopped = true
	return cmp.Or(b.closeStore(), stopLoops(b.loops), err)
}

// Close stops the broker at once.
func (b *Broker) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := b.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (b *Broker) awaitLastConnection(ctx context.Context) error {
	for b.connections.Load() > 0 {
		select {
		case <-b.lastLeft:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	b.noteLastLeft() // for another Shutdown that waits too
	return nil
}

func (b *Broker) noteLastLeft() {
	select {
	case b.lastLeft <- struct{}{}:
	default:
	}
}

// onEachLoop runs f as a turn of each loop, one after the other. It does
// nothing once the broker has stopped.
func (b *Broker) onEachLoop(f func(*loop)) {
	b.running.RLock()
	defer b.running.RUnlock()
	if b.stopped {
		return
	}
	for _, l := range b.loops {
		l.call(f)
	}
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
