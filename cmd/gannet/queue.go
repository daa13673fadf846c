package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type queueCommand struct {
	List   queueListCommand   `cmd:"" help:"List the subjects that have queued messages or dead letters."`
	Peek   queuePeekCommand   `cmd:"" help:"Show the messages that wait in queues, without taking them."`
	Dead   queueDeadCommand   `cmd:"" help:"Show dead letters, without taking them."`
	Resend queueResendCommand `cmd:"" help:"Send dead letters back to their queues."`
}

type queueListCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

var queueListing = listing[client.QueueInfo]{
	heading: []string{"SUBJECT", "OWED", "OLDEST", "DEAD-LETTERS"},
	row: func(q client.QueueInfo) []string {
		return []string{q.Subject, strconv.Itoa(q.Owed), timeCell(q.Oldest), strconv.Itoa(q.DeadLetters)}
	},
	none: "there are no queued messages and no dead letters",
}

func (c *queueListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		queues, err := conn.Queues(ctx)
		if err != nil {
			return err
		}
		return queueListing.print(queues, c.JSON)
	})
}

type queuePeekCommand struct {
	Peek peekArguments `embed:""`
}

func (c *queuePeekCommand) Run() error {
	return c.Peek.show(peekTarget{(*client.Conn).Peek, string(c.Peek.Pattern), "queued messages"})
}

type queueDeadCommand struct {
	Peek peekArguments `embed:""`
}

func (c *queueDeadCommand) Run() error {
	return c.Peek.show(peekTarget{(*client.Conn).Peek, client.DeadLetters(c.Peek.Pattern.ofQueues()), "dead letters"})
}

type queueResendCommand struct {
	Pattern pattern    `arg:"" help:"The subjects of their queues, such as 'jobs.>'."`
	Broker  brokerFlag `embed:""`
}

func (*queueResendCommand) Help() string {
	return "Each gets a fresh TTL, and its deliveries are counted anew."
}

func (c *queueResendCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		count, err := conn.Resend(ctx, c.Pattern.ofQueues())
		if err != nil {
			return err
		}
		note("resent %s", counted(count, "dead letter"))
		return nil
	})
}

// pattern is an argument that may have wildcards.
type pattern string

// Validate is called by Kong.
func (p pattern) Validate() error { return checkPattern(string(p)) }

// ofQueues lets dead letters be named with or without their prefix.
func (p pattern) ofQueues() string { return strings.TrimPrefix(string(p), codec.DeadPrefix) }
