package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type subCommand struct {
	Subject    string         `arg:"" help:"The subject. * stands for one level, and a last > for one or more."`
	Listening  listeningFlags `embed:""`
	Channel    bool           `help:"The subject is a channel: four bytes, as 1234 or 0x31323334."`
	Ordered    bool           `help:"Take messages one at a time, in the order of publishing, whatever their priority."`
	Tail       bool           `help:"Only watch: print a sample of about 100 messages a second, take none from a queue, and slow nobody."`
	RetryCount *retryCount    `placeholder:"N" help:"Have the broker store the subscription, and keep it through N failures in a row, such as lost connections. -1 is no limit."`

	Connection connectionFlags `embed:""`

	Durable  *string      `group:"Persistent messages:" placeholder:"NAME" help:"Join this durable subscription, and make it if need be. It keeps messages while sub is away."`
	Retained bool         `group:"Persistent messages:" help:"Begin with the retained values of the matching subjects."`
	Stored   durableFlags `embed:"" group:"Persistent messages:"`

	target target
}

func (*subCommand) Help() string {
	return `Says "subscribed" on stderr once the broker has confirmed, then prints one payload per line. Acknowledges a message once it is written to stdout. Fails if messages are lost.

Examples:

	gannet sub 'md.>'
	gannet sub 'orders.*' --json --count 10 --timeout 5s
	gannet sub reports.daily --raw --count 1 > report.pdf
	gannet sub 'orders.>' --durable billing >> orders.txt
	gannet sub 'orders.>' --from 10m --json
	gannet sub 'rooms.>' --retained
	gannet sub '>' --tail --json
	gannet sub 'alerts.>' --ordered --retry-count 2`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *subCommand) AfterApply() (err error) {
	c.target, err = parseTarget(c.Subject, c.Channel, checkPattern)
	return cmp.Or(err, c.checkStored(), c.Stored.check())
}

func (c *subCommand) checkStored() error {
	switch retries := c.RetryCount != nil; {
	case c.Tail && (c.Ordered || c.Retained || retries || c.resumes()):
		return errors.New("--tail only watches, so it does not go with --durable, --from, --ordered, --retained or --retry-count")
	case c.Channel && c.resumes():
		return errors.New("a channel has no durable subscriptions and no replay; use a subject")
	case c.Channel && retries:
		return errors.New("a channel has no --retry-count; use a subject")
	case c.Retained && (c.Channel || retries || c.resumes()):
		return errors.New("--retained does not go with --channel, --durable, --from or --retry-count")
	case retries && c.resumes():
		return errors.New("--retry-count keeps nothing for later, so it does not go with --durable or --from")
	case c.Ordered && c.Stored.Shared:
		return errors.New("--ordered takes one message at a time, so it does not go with --shared")
	case c.Durable != nil:
		return codec.CheckDurableName(*c.Durable)
	case c.Stored.Shared:
		return errors.New("--shared needs --durable NAME")
	case c.Stored.IdleExpiry != 0 && !retries:
		return errors.New("--idle-expiry needs --durable NAME or --retry-count N")
	}
	return nil
}

// resumes reports whether what the subscription does not get now can be had later.
func (c *subCommand) resumes() bool { return c.Durable != nil || c.Stored.From != 0 }

func (c *subCommand) options() []client.SubscribeOption {
	if c.Tail {
		return []client.SubscribeOption{client.Tail()}
	}
	options := c.Listening.options(c.Ordered)
	addIf(&options, c.Durable != nil, client.Durable(valueOr(c.Durable, "")))
	addIf(&options, c.Retained, client.WithRetained())
	addIf(&options, c.Stored.Shared, client.Shared())
	addIf(&options, c.Stored.IdleExpiry != 0, client.IdleExpiry(c.Stored.IdleExpiry))
	addIf(&options, c.Stored.From != 0, client.FromID(uint64(c.Stored.From)))
	addIf(&options, c.RetryCount != nil, client.RetryCount(int(valueOr(c.RetryCount, 0))))
	return options
}

func (c *subCommand) Run() (err error) {
	r := c.Listening.newReceiver(c.Channel)
	r.resumes, r.wantsStore, r.samples = c.resumes(), c.resumes() || c.Retained, c.Tail
	if err := r.connect(c.Connection, "gannet sub"); err != nil {
		return err
	}
	if c.target.isChannel {
		r.subscription, err = r.conn.SubscribeChannel(context.Background(), c.target.channel, r.handle, c.options()...)
	} else {
		r.subscription, err = r.conn.Subscribe(context.Background(), c.target.subject, r.handle, c.options()...)
	}
	if err != nil {
		return errors.Join(err, r.conn.Close())
	}
	return c.Listening.receive(r)
}

// retryCount is a flag's number that may be -1, which Kong would take for another flag.
type retryCount int

func (n *retryCount) Decode(ctx *kong.DecodeContext) error {
	count, err := strconv.Atoi(ctx.Scan.Pop().String())
	if err != nil || count < -1 || count > math.MaxInt32 {
		return fmt.Errorf("give a number from 0 to %d, or -1 for no limit", math.MaxInt32)
	}
	*n = retryCount(count)
	return nil
}
