package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gannetmq/gannet/client"
)

type pubCommand struct {
	Subject string         `arg:"" help:"The subject, such as md.AAPL."`
	Input   inputArguments `embed:""`
	Channel bool           `help:"The subject is a channel: four bytes, as 1234 or 0x31323334."`
	Timeout *time.Duration `group:"Persistent messages:" placeholder:"DURATION" help:"How long to wait for a broker that has gone away. Default: ${outage}."`

	Connection connectionFlags `embed:""`
	Options    messageFlags    `embed:"" group:"Message options:"`

	target target
}

func (*pubCommand) Help() string {
	return `A line's LF or CRLF is not part of its message. The exit status is 0 only once the broker has everything. --key, --hold, --retain and --notify imply --mode persistent.

Examples:

	gannet pub md.AAPL 187.20
	gannet pub md.AAPL < ticks.txt
	gannet pub alerts.disk 'almost full' --priority 15 --header host=db1
	gannet pub reports.daily --file report.pdf --compress zstd
	gannet pub orders.new --mode persistent --key import-7 < orders.txt
	gannet pub jobs.resize photo.jpg --mode persistent --any
	gannet pub rooms.kitchen.temp 21.5 --retain`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *pubCommand) AfterApply() (err error) {
	switch stored := c.Options.mode() == persistent; {
	case c.Channel && stored:
		return errors.New("a channel carries no persistent messages; use a subject")
	case c.Timeout != nil && !stored:
		return errors.New("--timeout is for --mode persistent; in the other modes pub does not reconnect")
	}
	c.target, err = parseTarget(c.Subject, c.Channel, checkDestination)
	return cmp.Or(err, c.Input.check(), c.Options.check(), notNegative("--timeout", valueOr(c.Timeout, 0)))
}

func (c *pubCommand) Run() error {
	if c.Options.mode() == persistent {
		return c.store()
	}
	return c.stream()
}

// store publishes persistent messages. It reconnects, as the broker keeps one
// copy of what is sent again.
func (c *pubCommand) store() error {
	interrupted, interruptedAgain := interruptions()
	waiting, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	context.AfterFunc(interruptedAgain, func() { giveUp(errInterrupted) })
	conn, err := c.Connection.connect(append(outlastOutages(valueOr(c.Timeout, defaultOutage), giveUp), client.Name("gannet pub"))...)
	if err != nil {
		return err
	}
	go func() {
		<-conn.Done()
		giveUp(conn.Err())
	}()
	// The connection ends with the process: Close would go on sending what was given up.
	p := newPipeline(waiting, conn, c.Subject, c.Options.options(), valueOr(c.Options.Key, ""))
	context.AfterFunc(interrupted, func() {
		fmt.Fprintln(os.Stderr, "waiting for what was sent to be confirmed; signal again to stop at once")
		p.stop(errInterrupted)
	})
	go func() { p.stop(c.Input.each(p.publish)) }() // a read cannot be cancelled, so it may be left behind

	outcome := &tally{to: os.Stderr, byLine: c.Input == inputArguments{}}
	return outcome.conclude(p.confirm(outcome.add))
}

func (c *pubCommand) stream() error {
	ended, end := context.WithCancelCause(context.Background())
	defer end(nil)
	conn, err := c.Connection.connect(client.Name("gannet pub"), client.NoReconnect(),
		client.OnDisconnect(end),
		client.OnError(func(err error) {
			if !errors.Is(err, client.ErrExpired) && !errors.Is(err, client.ErrLost) {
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
	go func() { published <- c.Input.each(p.publish) }()
	select {
	case err := <-published:
		// The lines before a bad one are flushed too, so its number says where to resume.
		return cmp.Or(p.flush(), err, p.shortfall())
	case <-ended.Done():
		return context.Cause(ended)
	}
}
