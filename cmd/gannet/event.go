package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/client"
)

const followInterval = 250 * time.Millisecond

type eventCommand struct {
	List eventListCommand `cmd:"" help:"Print the latest lines of a broker's log, oldest first."`
}

type eventListCommand struct {
	Follow bool      `short:"f" help:"Go on printing new lines, until SIGINT or SIGTERM."`
	Page   pageFlags `embed:""`
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (*eventListCommand) Help() string {
	return `A broker keeps its last 1 MiB of lines, until it stops. --count takes the newest, and --match looks at all of a line.

Example:

	gannet event list --count 20 --follow`
}

var eventListing = listing[client.Event]{
	heading: []string{"TIME", "LEVEL", "EVENT"},
	row: func(e client.Event) []string {
		words := []string{e.Message}
		for _, field := range e.Fields {
			if field.Value == "" || strings.ContainsAny(field.Value, ` "=`) {
				field.Value = strconv.Quote(field.Value)
			}
			words = append(words, field.Key+"="+field.Value)
		}
		// The level is as wide as its heading, so that later lines keep to the columns.
		return []string{timeCell(e.Time), fmt.Sprintf("%-5s", e.Level), strings.Join(words, " ")}
	},
	none: "there are no events",
}

// eventPages has the newest first.
func eventPages(conn *client.Conn) pages[client.Event] {
	return pages[client.Event]{conn.Events, func(e client.Event) string { return strconv.FormatUint(e.ID, 10) }}
}

func (c *eventListCommand) Run() error {
	if !c.Follow {
		return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
			_, err := c.printLatest(ctx, conn)
			return err
		})
	}
	return c.Broker.watch(c.follow, client.Name("gannet event"),
		client.OnDisconnect(func(err error) { note("%v; reconnecting", err) }), client.OnReconnect(func() { note("reconnected") }))
}

// printLatest returns the last that it has printed.
func (c *eventListCommand) printLatest(ctx context.Context, conn *client.Conn) (last client.Event, err error) {
	events, err := eventPages(conn).collect(ctx, c.Page)
	if err != nil {
		return last, err
	}
	if len(events) > 0 {
		last = events[0]
	}
	slices.Reverse(events)
	return last, eventListing.matching(c.Page).print(events, c.JSON)
}

func (c *eventListCommand) follow(ctx context.Context, conn *client.Conn) error {
	last, err := c.printLatest(ctx, conn)
	if err != nil {
		return err
	}
	for pause(ctx, followInterval) {
		events, err := eventsAfter(ctx, eventPages(conn), c.Page.Match, last)
		if err != nil && !isOutage(conn, err) {
			return err
		}
		if len(events) == 0 {
			continue
		}
		if c.Page.Match == "" && events[0].ID > last.ID+1 {
			note("missed %s, which the broker no longer has", counted(events[0].ID-last.ID-1, "event"))
		}
		last = events[len(events)-1]
		if err := (listing[client.Event]{row: eventListing.row}).print(events, c.JSON); err != nil {
			return err
		}
	}
	return nil
}

// eventsAfter returns them oldest first. It knows the last by its time too, as a restart uses the IDs again.
func eventsAfter(ctx context.Context, log pages[client.Event], match string, last client.Event) (events []client.Event, err error) {
	for event, err := range log.items(ctx, match, 1) {
		if err != nil {
			return nil, err
		}
		if event.ID == last.ID && event.Time.Equal(last.Time) {
			break
		}
		events = append(events, event)
	}
	slices.Reverse(events)
	return events, nil
}
