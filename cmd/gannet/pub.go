package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type pubCommand struct {
	Subject string  `arg:"" help:"The subject, such as md.AAPL."`
	Message *string `arg:"" optional:"" help:"The payload. Without it, each line of stdin is a message."`
	File    *string `placeholder:"FILE" help:"Publish this file as one message; - is all of stdin."`
	Channel bool    `help:"The subject is a channel: four bytes, as 1234 or 0x31323334."`

	Connection connectionFlags `embed:""`
	Options    messageFlags    `embed:"" group:"Message options:"`

	target target
}

func (*pubCommand) Help() string {
	return `A line's LF or CRLF is not part of its message. The exit status is 0 only once the broker has everything.

Examples:

	gannet pub md.AAPL 187.20
	gannet pub md.AAPL < ticks.txt
	gannet pub alerts.disk 'almost full' --priority 15 --header host=db1
	gannet pub reports.daily --file report.pdf --compress zstd`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *pubCommand) AfterApply() (err error) {
	if c.Message != nil && c.File != nil {
		return errors.New("give a message or --file, not both")
	}
	c.target, err = parseTarget(c.Subject, c.Channel, codec.CheckSubject)
	return cmp.Or(err, c.Options.check())
}

func (c *pubCommand) Run() error {
	ended, end := context.WithCancelCause(context.Background())
	defer end(nil)
	conn, err := c.Connection.connect(client.Name("gannet pub"), client.NoReconnect(),
		client.OnDisconnect(end),
		client.OnError(func(err error) {
			if !errors.Is(err, client.ErrExpired) {
				end(err)
			}
		}))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // the outcome is known by then

	// A read cannot be cancelled, so it is left behind if the broker goes away.
	p := &publisher{conn: conn, target: c.target, options: c.Options.options()}
	published := make(chan error, 1)
	go func() { published <- c.publishInput(p) }()
	select {
	case err := <-published:
		// The lines before a bad one are flushed too, so its number says where to resume.
		return cmp.Or(p.flush(), err, p.expired)
	case <-ended.Done():
		return context.Cause(ended)
	}
}

func (c *pubCommand) publishInput(p *publisher) error {
	switch {
	case c.Message != nil:
		return p.publish([]byte(*c.Message))
	case c.File != nil:
		payload, err := readPayload(*c.File, codec.MaxPayloadBytes)
		if err != nil {
			return err
		}
		return p.publish(payload)
	default:
		return eachLine(os.Stdin, codec.MaxPayloadBytes, p.publish)
	}
}
