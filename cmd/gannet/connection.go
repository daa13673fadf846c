package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type connectionCommand struct {
	List       connectionListCommand       `cmd:"" help:"List the connections of all namespaces, furthest behind first."`
	Disconnect connectionDisconnectCommand `cmd:"" help:"End a connection. Its client may connect again."`
}

// connectionID is an argument or a flag that names a connection.
type connectionID uint32

func (id *connectionID) Decode(ctx *kong.DecodeContext) error {
	return decodeID(ctx, id, fmt.Errorf("give an ID from 'gannet connection list', which is a number from 1 to %d", math.MaxUint32))
}

type connectionListCommand struct {
	Page pageFlags `embed:""`
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (*connectionListCommand) Help() string {
	return "--match looks at the name, the user, the namespace and the peer."
}

var connectionListing = listing[client.ConnectionInfo]{
	heading: []string{"ID", "BEHIND", "OUTBOX", "DROPPED", "EXPIRED", "STATE", "SUBSCRIPTIONS", "VIA", "PEER", "NAMESPACE", "USER", "NAME"},
	row: func(c client.ConnectionInfo) []string {
		return []string{
			fmt.Sprint(c.ID), durationCell(c.Behind), outboxCell(c), fmt.Sprint(c.Dropped), fmt.Sprint(c.Expired), stateCell(c), strconv.Itoa(c.Subscriptions),
			c.Protocol + "/" + c.Transport, c.Peer, c.Namespace.String(), optionalCell(c.User), optionalCell(c.Name),
		}
	},
	none: "there are no connections",
}

func outboxCell(c client.ConnectionInfo) string {
	var waiting int
	for _, bytes := range c.PriorityBytes {
		waiting += bytes
	}
	return usageCell(byteSize(waiting), byteSize(c.OutboxLimit))
}

func stateCell(c client.ConnectionInfo) string {
	var states []string
	addIf(&states, c.Stalled, "stalled")
	addIf(&states, c.Pacing, "pacing")
	addIf(&states, c.Paced, "paced")
	return optionalCell(strings.Join(states, ","))
}

// connections names each once, although one that catches up between two pages is on both.
func connections(ctx context.Context, conn *client.Conn, flags pageFlags) ([]client.ConnectionInfo, error) {
	all, err := pages[client.ConnectionInfo]{conn.Connections, func(c client.ConnectionInfo) string { return c.Cursor }}.collect(ctx, flags)
	seen := map[uint32]bool{}
	return slices.DeleteFunc(all, func(c client.ConnectionInfo) (again bool) {
		again, seen[c.ID] = seen[c.ID], true
		return again
	}), err
}

func (c *connectionListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		all, err := connections(ctx, conn, c.Page)
		if err != nil {
			return err
		}
		return connectionListing.matching(c.Page).print(all, c.JSON)
	})
}

type connectionDisconnectCommand struct {
	ID      connectionID `arg:"" name:"id" help:"Its ID, from 'gannet connection list'."`
	Consent consentFlag  `embed:""`
	Broker  brokerFlag   `embed:""`
}

func (*connectionDisconnectCommand) Help() string {
	return "The non-persistent messages that wait for it are lost. To keep its client out, change or remove the user."
}

func (c *connectionDisconnectCommand) Run() error {
	return connectionHints.addTo(c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		if !c.Consent.Yes {
			if err := c.ask(ctx, conn); err != nil {
				return err
			}
		}
		if err := conn.Disconnect(ctx, uint32(c.ID)); err != nil {
			return err
		}
		note("ended connection %d", c.ID)
		return nil
	}))
}

// ask says whose the connection is, as a mistyped ID is likely to be another's.
func (c *connectionDisconnectCommand) ask(ctx context.Context, conn *client.Conn) error {
	found, err := conn.Administer(ctx, codec.Admin{Operation: codec.ListConnections, Connection: uint32(c.ID)})
	if err != nil {
		return err
	}
	action := fmt.Sprintf("end connection %d", c.ID)
	if len(found) == 1 && found[0].Connection.ID == uint32(c.ID) {
		one := found[0].Connection
		action += fmt.Sprintf(" (%q, of the user %q at %s)", one.Name, one.User, one.Peer)
	}
	return c.Consent.ask(action)
}
