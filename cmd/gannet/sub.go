package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// smallCount is the --count below which sub asks for no more than that, and
// leaves the rest of a queue to other workers.
const smallCount = 1024

type subCommand struct {
	Subject string        `arg:"" help:"The subject. * stands for one level, and a last > for one or more."`
	Count   *int          `placeholder:"N" help:"End after N messages, and fail if fewer come."`
	Timeout time.Duration `placeholder:"DURATION" help:"End after this long without a message, such as 5s."`
	Channel bool          `help:"The subject is a channel: four bytes, as 1234 or 0x31323334."`
	JSON    bool          `name:"json" xor:"format" help:"Print each message, with its fields, as a line of JSON."`
	Raw     bool          `xor:"format" help:"Print the payloads with nothing between them."`

	Connection connectionFlags `embed:""`

	Durable *string      `group:"Persistent messages:" placeholder:"NAME" help:"Join this durable subscription, and make it if need be. It keeps messages while sub is away."`
	Stored  durableFlags `embed:"" group:"Persistent messages:"`

	target target
}

func (*subCommand) Help() string {
	return `Says "subscribed" on stderr once the broker has confirmed, then prints one payload per line. Acknowledges a message once it is written to stdout. Fails if messages are lost.

Examples:

	gannet sub 'md.>'
	gannet sub 'orders.*' --json --count 10 --timeout 5s
	gannet sub reports.daily --raw --count 1 > report.pdf
	gannet sub 'orders.>' --durable billing >> orders.txt
	gannet sub 'orders.>' --from 10m --json`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *subCommand) AfterApply() (err error) {
	c.target, err = parseTarget(c.Subject, c.Channel, codec.CheckPattern)
	return cmp.Or(err, positive("--count", c.limit()), notNegative("--timeout", c.Timeout), c.checkStored())
}

func (c *subCommand) checkStored() error {
	switch {
	case c.Channel && c.resumes():
		return errors.New("a channel has no durable subscriptions and no replay; use a subject")
	case c.Durable != nil:
		return cmp.Or(codec.CheckDurableName(*c.Durable), c.Stored.check())
	case c.Stored.Shared || c.Stored.IdleExpiry != 0:
		return errors.New("--shared and --idle-expiry need --durable NAME")
	}
	return nil
}

// resumes reports whether what the subscription does not get now can be had later.
func (c *subCommand) resumes() bool { return c.Durable != nil || c.Stored.From != 0 }

func (c *subCommand) limit() int { return valueOr(c.Count, math.MaxInt) }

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

func (c *subCommand) options() (options []client.SubscribeOption) {
	addIf := func(given bool, option client.SubscribeOption) {
		if given {
			options = append(options, option)
		}
	}
	addIf(c.Durable != nil, client.Durable(valueOr(c.Durable, "")))
	addIf(c.Stored.Shared, client.Shared())
	addIf(c.Stored.IdleExpiry != 0, client.IdleExpiry(c.Stored.IdleExpiry))
	addIf(c.Stored.From != 0, client.FromID(uint64(c.Stored.From)))
	addIf(c.limit() < smallCount, client.Prefetch(c.limit()))
	return append(options, client.ManualAck())
}

func (c *subCommand) Run() (err error) {
	signal.Ignore(syscall.SIGPIPE) // so that a closed stdout is an error to return
	r := &receiver{out: newPrinter(os.Stdout, c.format(), c.limit(), c.Timeout), losses: lossReporter{to: os.Stderr}, resumes: c.resumes()}
	if r.conn, err = c.Connection.connect(append(r.callbacks(), client.Name("gannet sub"))...); err != nil {
		return err
	}
	if c.target.isChannel {
		r.subscription, err = r.conn.SubscribeChannel(context.Background(), c.target.channel, r.handle)
	} else {
		r.subscription, err = r.conn.Subscribe(context.Background(), c.target.subject, r.handle, c.options()...)
	}
	if err != nil {
		return errors.Join(err, r.conn.Close())
	}
	return errors.Join(c.judge(r.receive()), r.lost())
}

// judge returns why an ending is a failure, if it is one.
func (c *subCommand) judge(e ending) error {
	switch {
	case errors.Is(e.err, syscall.EPIPE): // the reader has had all that it wanted
		return nil
	case e.err != nil || e.printed == c.limit():
		return e.err
	case c.Count != nil:
		return fmt.Errorf("only %d of %s arrived", e.printed, messages(*c.Count))
	case e.missed:
		return errors.New("the connection broke, so messages may have been lost")
	case e.cutShort:
		return errors.New("stopped while the broker may still have had messages for it")
	}
	return nil
}
