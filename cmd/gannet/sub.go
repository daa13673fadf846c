package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// settleTimeout bounds the last exchange with a broker that may be gone.
const settleTimeout = time.Second

type subCommand struct {
	Subject string        `arg:"" help:"The subject. * stands for one level, and a last > for one or more."`
	Count   *int          `placeholder:"N" help:"End after N messages, and fail if fewer come."`
	Timeout time.Duration `placeholder:"DURATION" help:"End after this long without a message, such as 5s."`
	Channel bool          `help:"The subject is a channel: four bytes, as 1234 or 0x31323334."`
	JSON    bool          `name:"json" xor:"format" help:"Print each message, with its fields, as a line of JSON."`
	Raw     bool          `xor:"format" help:"Print the payloads with nothing between them."`

	Connection connectionFlags `embed:""`

	target target
}

func (*subCommand) Help() string {
	return `Says "subscribed" on stderr once the broker has confirmed, then prints one payload per line. Fails if messages are lost.

Examples:

	gannet sub 'md.>'
	gannet sub 'orders.*' --json --count 10 --timeout 5s
	gannet sub reports.daily --raw --count 1 > report.pdf`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *subCommand) AfterApply() (err error) {
	c.target, err = parseTarget(c.Subject, c.Channel, codec.CheckPattern)
	return cmp.Or(err, positive("--count", c.limit()), notNegative("--timeout", c.Timeout))
}

func (c *subCommand) limit() int {
	if c.Count == nil {
		return math.MaxInt
	}
	return *c.Count
}

func (c *subCommand) format() format {
	switch {
	case c.JSON:
		return jsonFormat(c.Channel)
	case c.Raw:
		return appendRaw
	default:
		return appendLine
	}
}

func (c *subCommand) Run() error {
	signal.Ignore(syscall.SIGPIPE) // so that a closed stdout is an error to return
	out := newPrinter(os.Stdout, c.format(), c.limit(), c.Timeout)
	losses := &lossReporter{to: os.Stderr}
	var broke atomic.Bool
	conn, err := c.Connection.connect(client.Name("gannet sub"),
		client.OnIdle(out.endBatch),
		client.OnLoss(losses.add),
		client.OnError(out.stop), // the subscription was not restored
		client.OnDisconnect(func(err error) {
			if !errors.Is(err, client.ErrShutDown) {
				broke.Store(true)
			}
			fmt.Fprintf(os.Stderr, "%v; reconnecting\n", err)
		}),
		client.OnReconnect(func() { fmt.Fprintln(os.Stderr, "reconnected; messages may have been missed") }))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // nothing was published, so nothing can fail
	subscription, err := c.subscribe(conn, out.print)
	if err != nil {
		return err
	}

	var settled bool
	printed, err := printUntilEnd(out, func() { settled = settle(conn, subscription) })
	losses.flush()
	switch {
	case errors.Is(err, syscall.EPIPE): // the reader has had all that it wanted
		err = nil
	case err != nil || printed == c.limit():
	case c.Count != nil:
		err = fmt.Errorf("only %d of %s arrived", printed, messages(uint64(*c.Count)))
	case broke.Load():
		err = errors.New("the connection broke, so messages may have been lost")
	case !settled:
		err = errors.New("stopped while the broker may still have had messages for it")
	}
	if lost := subscription.Lost(); lost > 0 {
		err = errors.Join(err, fmt.Errorf("lost %s in total", messages(lost)))
	}
	return err
}

func (c *subCommand) subscribe(conn *client.Conn, handler client.Handler) (*client.Subscription, error) {
	if c.target.isChannel {
		return conn.SubscribeChannel(context.Background(), c.target.channel, handler)
	}
	return conn.Subscribe(context.Background(), c.target.subject, handler)
}

// printUntilEnd runs the printer until it stops, falls silent, or a signal comes.
func printUntilEnd(out *printer, settle func()) (printed int, err error) {
	interrupted, interruptedAgain := interruptions()
	fmt.Fprintln(os.Stderr, "subscribed")
	type outcome struct {
		printed int
		err     error
	}
	ended := make(chan outcome, 1)
	go func() {
		printed, err := out.wait()
		ended <- outcome{printed, err}
	}()

	select {
	case <-out.stopped.Done():
	case <-out.silence.C:
	case <-interrupted.Done():
	}
	settle()
	out.stop(nil)
	select {
	case end := <-ended:
		return end.printed, end.err
	case <-interruptedAgain.Done():
		return 0, errors.New("stopped by a second signal, with messages not yet written to stdout")
	}
}

// settle brings in the messages and loss reports that are on their way, and
// reports whether there was time for all of them.
func settle(conn *client.Conn, subscription *client.Subscription) bool {
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	return !errors.Is(cmp.Or(conn.Flush(ctx), subscription.Drain(ctx)), context.DeadlineExceeded)
}
