// Package client connects a Go program to a Gannet broker.
//
//	c, err := client.Connect(ctx, "localhost:7420")
//	defer c.Close()
//
//	sub, err := c.Subscribe(ctx, "md.>", func(m *client.Message) error {
//		use(m.Data)
//		return nil
//	})
//
//	err = c.Publish(ctx, "md.AAPL", tick, client.Priority(9), client.QoS(1))
//
// A Conn is safe for concurrent use. Its handlers and callbacks run one at a
// time, in delivery order, and may call any method but Drain, Peek, Retained and
// PeekRetained, which would wait for the handler itself. If the connection
// breaks, the Conn buffers what is published, reconnects, restores its
// subscriptions, and resends the persistent messages that were not confirmed.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
	"github.com/gannetmq/gannet/queue"
)

// closePatience is how long Close waits for a broker that takes nothing.
const closePatience = 5 * time.Second

// Conn is a connection to a broker, which outlives any one socket.
//
// It has three goroutines. The writer sends what publishers have buffered. The
// reader answers the broker, passes messages on, and reconnects. The dispatcher
// runs handlers, so a handler that blocks holds up neither of the others.
type Conn struct {
	settings        settings
	servers         servers
	epoch           time.Time
	maxPayloadBytes atomic.Int64

	// life ends when the Conn is closed, with the reason as its cause.
	life    context.Context
	end     context.CancelCauseFunc
	sockets sync.WaitGroup // the reader, the writer and any seeker

	mu   sync.Mutex
	link *link // nil while reconnecting
	// gone is why nothing can be sent any more, or nil.
	gone  error
	rules rules
	// address is the last subject that Publish found valid and allowed.
	address               codec.Address
	backlog               backlog
	waiters, pacedWaiters waitList
	turnstiles            map[codec.Class]chan struct{}
	failures              failures
	unconfirmed           unconfirmed
	acks                  acks
	inquiries             inquiries

	requests         map[uint32]*request
	lastToken        uint32
	subscriptions    map[uint32]*Subscription
	lastSubscription uint32
	// forsaken has the stored subscriptions that have ended, until the broker has answered that.
	forsaken map[*Subscription]struct{}

	// events is pushed to under mu, and read by the dispatcher.
	events       *queue.Ring[event]
	eventsReady  chan struct{}
	queuedErrors atomic.Int32
	// roused counts the goroutines whose confirmation or reply has come, and that have not run since.
	roused atomic.Int32
}

// Connect connects to the broker at url, which is host:port or
// gannet://user:password@host:port/group/product, with gannet+tls:// for TLS and
// gannet+udp:// for UDP. Several may be given, with commas between them, and are
// tried in order; one that is silent for two seconds is joined by the next. Of a
// cluster one node is enough, as it tells of the others. While a broker is busy with
// other logins it tries again, for up to five minutes. Ctx bounds only this call.
func Connect(ctx context.Context, url string, options ...ConnectOption) (*Conn, error) {
	c := &Conn{
		settings:      newSettings(options),
		epoch:         time.Now(),
		turnstiles:    map[codec.Class]chan struct{}{},
		requests:      map[uint32]*request{},
		subscriptions: map[uint32]*Subscription{},
		forsaken:      map[*Subscription]struct{}{},
		events:        queue.NewRing[event](),
		eventsReady:   make(chan struct{}, 1),
	}
	var err error
	if c.servers.given, err = dial.Parse(url); err != nil {
		return nil, err
	}
	if err := c.settings.check(c.servers.given); err != nil {
		return nil, err
	}
	l, err := c.dialPatiently(ctx)
	if err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.backlog.open(c)
	c.inquiries.replyTo = c.settings.instance.ReplyKey().Append(nil)
	c.attach(l)
	c.sockets.Go(func() { c.stayConnected(l) })
	go newDispatcher(c).run()
	return c, nil
}

// ID returns the number that the broker gave this connection, which receivers
// see as Message.Sender. It changes with a reconnect, and is 0 during one.
func (c *Conn) ID() uint32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return 0
	}
	return c.link.id
}

// Done is closed when the Conn is: by Close, by Drain, by a broken connection
// under NoReconnect, or by a login that is refused on reconnecting.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err returns nil while the Conn is open, and then why it closed.
func (c *Conn) Err() error {
	if c.life.Err() == nil {
		return nil
	}
	return context.Cause(c.life)
}

// Drain ends the connection without losing anything: it drains each
// subscription, flushes what the handlers published, and closes. It must not be
// called from a handler, which it would wait for.
func (c *Conn) Drain(ctx context.Context) error {
	c.mu.Lock()
	subscriptions := c.allSubscriptions()
	c.mu.Unlock()
	err := c.drain(ctx, subscriptions)
	if err == nil {
		err = c.Flush(ctx)
	}
	c.shut(ErrClosed)
	c.sockets.Wait()
	return err
}

// Close flushes and closes the connection, and returns what Flush would. It
// gives up on a broker that takes nothing for five seconds. Messages that were
// received and not yet handled are discarded, and a handler that is running is
// not waited for; Drain is the gentle way.
func (c *Conn) Close() error {
	err := c.flushWhileMoving()
	c.shut(ErrClosed)
	c.sockets.Wait()
	return err
}

func (c *Conn) flushWhileMoving() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	since := c.failures.reported
	leaving := c.leaveStored() || c.link != nil && c.link.toldOfDenial
	for moved := -1; c.Err() == nil && (leaving || !c.allArrived()); {
		verdicts := c.acks.given
		progress := c.backlog.movedBytes + int(c.unconfirmed.floor+verdicts)
		if moved == progress {
			return errors.Join(c.failures.report(since),
				fmt.Errorf("%w: the broker took nothing for %v, so the last messages may be lost", ErrDisconnected, closePatience))
		}
		moved = progress
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		err := c.flush(ctx)
		cancel()
		handlerReturned := err == nil && c.acks.given != verdicts
		if !handlerReturned && !errors.Is(err, context.DeadlineExceeded) {
			return cmp.Or(c.failures.report(since), err)
		}
	}
	return c.failures.report(since)
}

// shut closes the Conn for a reason, unless it is closed already.
func (c *Conn) shut(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Err() != nil {
		return
	}
	c.end(reason)
	c.gone = reason
	if c.link != nil {
		c.link.close(reason)
	}
	for token := range c.requests {
		c.resolve(token, reason)
	}
	c.failInquiries(reason)
	for _, s := range c.subscriptions {
		s.end()
	}
	c.backlog.seal()
	c.giveUp(c.unconfirmed.span(), reason)
	if c.backlog.HeldBytes() > 0 {
		c.failures.add(fmt.Errorf("messages were still buffered: %w", reason))
	}
	c.backlog.discard()
	c.wakeDispatcher()
	c.pacedWaiters.wake()
	c.waiters.wake()
}

func (c *Conn) now() queue.Time { return time.Since(c.epoch) }
