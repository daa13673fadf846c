package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/gannetmq/gannet/codec"
)

var (
	errShuttingDown = codec.Errorf(codec.CodeShuttingDown, "it takes no more messages")
	errShutDown     = codec.Errorf(codec.CodeShutDown, "it was told to stop")
)

// Shutdown stops the broker gracefully. It refuses new connections and messages,
// delivers what waits, and closes each connection once it has had and
// acknowledged its messages. A node first has others lead its partitions.
// If ctx ends first, the rest is dropped, with a report to each receiver, and
// Shutdown returns ctx's error. Either way the broker has stopped.
func (b *Broker) Shutdown(ctx context.Context) error {
	b.ports.close()
	if b.udp != nil {
		b.udp.Refuse()
	}
	if b.acceptors.Wait(); b.isNode() {
		b.relay.Settle()
		b.node.HandOver(ctx)
	}
	b.end()
	b.handshakes.all.Wait()
	b.links.awaitRemotes()
	// No connection is closed until no loop can send it anything more.
	b.onEachLoop((*loop).refuseMessages)
	b.nodes.await(ctx)
	b.withStore(storage.Quiesce)
	b.onEachLoop((*loop).closeWhenDrained)
	err := b.awaitLastConnection(ctx)
	b.withStore(storage.Dismiss)
	b.onEachLoop((*loop).closeAll)
	b.nodes.close()
	b.web.close()
	b.errands.Wait()
	if b.seats.close(); b.isNode() { // not under the lock, for which the node's goroutines may wait
		err = cmp.Or(b.closeStore(), b.node.Close(), err)
	}

	b.running.Lock()
	defer b.running.Unlock()
	if b.stopped {
		return nil
	}
	b.stopped = true
	return cmp.Or(b.closeStore(), stopLoops(b.loops), b.closeUDP(), b.accounts.catalog.Close(), err)
}

// Close stops the broker at once, but for storing what it has taken in. A node waits up to a second for others to do that.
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
	b.lastLeft.Ring() // for another Shutdown that waits too
	return nil
}

// The loops' three steps.

func (l *loop) refuseMessages() {
	if l.refusing {
		return
	}
	l.refusing = true
	l.closeInlets()
	for c := range l.conns {
		if c.state == open && c.uplink == nil && c.mqtt == nil {
			// The credit tells a publisher how much of what it sent was taken.
			c.sendCredit()
			c.put(codec.AppendClosing(c.reserveControl()))
		}
	}
}

func (l *loop) closeWhenDrained() {
	l.collect()
	l.openLetters()
	l.closing = true
	l.tick()
}

func (l *loop) closeAll() {
	l.openLetters()
	for c := range l.jammed {
		c.clearJam()
		c.report()
	}
	for c := range l.conns {
		c.fail(errShutDown)
	}
	for _, c := range l.hops {
		c.fail(errShutDown)
	}
}
