package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type linkCommand struct {
	Add    linkAddCommand    `cmd:"" help:"Have the messages of some subjects published again, on others or at another broker."`
	Set    linkSetCommand    `cmd:"" help:"Replace a link's cost, login and certificates."`
	List   linkListCommand   `cmd:"" help:"List the links, with their state and backlog."`
	Remove linkRemoveCommand `cmd:"" help:"Remove a link, with its backlog."`
}

// linkArguments is what link add and link set share.
type linkArguments struct {
	Ends   linkEnds    `embed:""`
	Cost   int64       `placeholder:"N" help:"Let only the messages cross whose cost is at most N. 0, the default, lets all."`
	Login  remoteFlags `embed:"" group:"Another broker:"`
	Broker brokerFlag  `embed:""`
}

// AfterApply is called by Kong.
func (a *linkArguments) AfterApply() error {
	return cmp.Or(codec.CheckRange("--cost", a.Cost, 0, math.MaxUint32), a.Login.check(a.Ends.Remote))
}

// put has a broker add or set the link, and says how that went.
func (a *linkArguments) put(call func(*client.Conn, context.Context, client.Link) (client.LinkInfo, error), outcome string) (err error) {
	link := a.Ends.link()
	link.Cost = uint32(a.Cost)
	if link.TLS, err = a.Login.certificates(); err != nil {
		return err
	}
	if link.Remote, err = a.Login.url(a.Ends.Remote); err != nil {
		return err
	}
	return a.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		info, err := call(conn, ctx, link)
		if err != nil {
			return withHint(linkHints.addTo(err), a.Login.hint(err))
		}
		if info.State != client.LinkUp {
			note("the link is %s, and the broker keeps trying: %s", info.State, info.Error)
		}
		return say("%s the link %s", outcome, a.Ends)
	})
}

type linkAddCommand struct {
	Link linkArguments `embed:""`
}

func (*linkAddCommand) Help() string {
	return `A message crosses at most one link. If the other broker cannot be reached, the link is made all the same, and keeps trying.

Examples:

	gannet link add weather.berlin weather.germany
	gannet link add 'alerts.>' 'eu.alerts.>' --cost 10
	gannet link add 'md.>' 'md.>' --remote gannet+tls://relay@hub.example --remote-password-stdin < relay.password`
}

func (c *linkAddCommand) Run() error { return c.Link.put((*client.Conn).AddLink, "added") }

type linkSetCommand struct {
	Link linkArguments `embed:""`
}

func (*linkSetCommand) Help() string {
	return `Give every flag that the link is to have: what is not named goes back to its default. The backlog stays.

Example:

	gannet link set 'md.>' 'md.>' --remote gannet+tls://relay@hub.example --remote-password-stdin < new.password`
}

func (c *linkSetCommand) Run() error { return c.Link.put((*client.Conn).SetLink, "changed") }

type linkListCommand struct {
	JSON   bool       `name:"json" help:"Print a line of JSON for each, not a table."`
	Broker brokerFlag `embed:""`
}

var linkListing = listing[client.LinkInfo]{
	heading: []string{"FROM", "TO", "REMOTE", "COST", "STATE", "BACKLOG", "WAITING", "TAKEN", "LOST", "OWNER", "ERROR"},
	row: func(l client.LinkInfo) []string {
		return []string{l.From, l.To, optionalCell(l.Remote), fmt.Sprint(l.Cost), string(l.State), strconv.Itoa(l.Owed), strconv.Itoa(l.Waiting),
			strconv.FormatUint(l.Taken, 10), strconv.FormatUint(l.Lost, 10), l.Owner, optionalCell(l.Error)}
	},
	none: "there are no links",
}

func (c *linkListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		links, err := conn.Links(ctx)
		if err != nil {
			return err
		}
		return linkListing.print(links, c.JSON)
	})
}

type linkRemoveCommand struct {
	Ends    linkEnds    `embed:""`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

func (*linkRemoveCommand) Help() string {
	return "Asks first if messages have yet to cross. --remote needs no login."
}

func (c *linkRemoveCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		links, err := conn.Links(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(links, c.Ends.areThoseOf); i >= 0 && links[i].Owed+links[i].Waiting > 0 {
			if err := c.Consent.ask(fmt.Sprintf("remove the link %s, with %s yet to cross", c.Ends, messages(links[i].Owed+links[i].Waiting))); err != nil {
				return err
			}
		}
		if err := conn.RemoveLink(ctx, c.Ends.link()); err != nil {
			return linkHints.addTo(err)
		}
		return say("removed the link %s", c.Ends)
	})
}
