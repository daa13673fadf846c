package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/gannetmq/gannet/client"
)

type requestCommand struct {
	Subject string         `arg:"" help:"The subject, such as price.SAP, or a private address."`
	Input   inputArguments `embed:""`
	Timeout time.Duration  `default:"5s" help:"How long to wait for each reply. 0 is for ever."`
	Format  formatFlags    `embed:""`

	Connection connectionFlags `embed:""`

	Mode    string        `group:"Message options:" enum:"non-persistent,persistent" default:"non-persistent" placeholder:"MODE" help:"non-persistent (the default), or persistent, which is stored, and is not checked for a listener."`
	Options deliveryFlags `embed:"" group:"Message options:"`
}

func (*requestCommand) Help() string {
	return `Prints the first reply to each request, and only then sends the next. Requests do not cross a link to another broker.

Fails at once if nobody listens, unless the request is persistent. That waits for a durable subscription that is away, or with --any, or under a topic with --hold, in the queue. Otherwise only a listener that is there gets it.

Examples:

	gannet request time.now ''
	gannet request price.get --any < symbols.txt
	gannet request reports.render --file report.md --raw --timeout 1m > report.pdf`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *requestCommand) AfterApply() error {
	return cmp.Or(c.Input.check(), checkDestination(c.Subject), c.Options.check(), notNegative("--timeout", c.Timeout))
}

func (c *requestCommand) Run() error {
	conn, err := c.Connection.connect(client.Name("gannet request"), client.NoReconnect())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // every request has had its reply, or has failed

	options, format := c.Options.options(), c.Format.format(false)
	if c.Mode == persistent {
		options = append(options, client.Persistent())
	}
	var output []byte
	return c.Input.each(func(payload []byte) error {
		reply, err := c.ask(conn, payload, options)
		if err == nil {
			output = format(output[:0], reply)
			_, err = os.Stdout.Write(output)
		}
		return err
	})
}

func (c *requestCommand) ask(conn *client.Conn, payload []byte, options []client.PublishOption) (*client.Message, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.Timeout, math.MaxInt64))
	defer cancel()
	reply, err := conn.Request(ctx, c.Subject, payload, options...)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no reply within %v, though the request may have arrived; --timeout sets how long to wait", c.Timeout)
	}
	return reply, withHint(err, listenerHint(err, c.Subject))
}
