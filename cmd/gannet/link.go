package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type linkCommand struct {
	Add    linkAddCommand    `cmd:"" aliases:"create" help:"Have the messages of some subjects published again, on others or at another broker."`
	Set    linkSetCommand    `cmd:"" help:"Change a link's cost, login or certificates."`
	List   linkListCommand   `cmd:"" help:"List the links, with their state and backlog."`
	Remove linkRemoveCommand `cmd:"" aliases:"delete" help:"Remove a link, with its backlog."`
}

// linkArguments is what link add and link set share.
type linkArguments struct {
	Ends   linkEnds    `embed:""`
	Cost   *int64      `placeholder:"N" help:"Let only the messages cross whose cost is at most N. 0 lets all, and is a new link's default."`
	Login  remoteFlags `embed:"" group:"Another broker:"`
	Broker brokerFlag  `embed:""`
}

// AfterApply is called by Kong.
func (a *linkArguments) AfterApply() error {
	return cmp.Or(codec.CheckRange("--cost", valueOr(a.Cost, 0), 0, math.MaxUint32), a.Login.check(a.Ends.Remote))
}

// put has a broker add or set the link, and says how that went.
func (a *linkArguments) put(call func(context.Context, *client.Conn, client.Link) (client.LinkInfo, error), outcome string) (err error) {
	link := a.Ends.link()
	link.Cost = uint32(valueOr(a.Cost, 0))
	if link.TLS, err = a.Login.certificates(); err != nil {
		return err
	}
	if link.Remote, err = a.Login.url(a.Ends.Remote); err != nil {
		return err
	}
	return a.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		info, err := call(ctx, conn, link)
		if err != nil {
			return withHint(linkHints.addTo(err), a.Login.hint(err, a.Ends.Remote))
		}
		if info.State != client.LinkUp {
			note("the link is %s, and the broker keeps trying: %s", info.State, info.Error)
			if a.Login.lacksPassword(a.Ends.Remote) && a.Login.RemoteCert == nil {
				note("%s", noPasswordHint)
			}
		}
		note("%s the link %s", outcome, a.Ends)
		return nil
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

func (c *linkAddCommand) Run() error { return c.Link.put(c.add, "added") }

func (*linkAddCommand) add(ctx context.Context, conn *client.Conn, link client.Link) (client.LinkInfo, error) {
	return conn.AddLink(ctx, link)
}

type linkSetCommand struct {
	Link linkArguments `embed:""`
}

func (*linkSetCommand) Help() string {
	return `What is not named stays as it is, and so does the backlog. The login stays unless you give another user or password, and TLS is never turned off.

Examples:

	gannet link set 'alerts.>' 'eu.alerts.>' --cost 20
	gannet link set 'md.>' 'md.>' --remote gannet+tls://hub.example --remote-cert renewed.pem
	gannet link set 'md.>' 'md.>' --remote gannet+tls://relay@hub.example --remote-password-stdin < new.password`
}

// AfterApply is called by Kong.
func (c *linkSetCommand) AfterApply() error {
	if c.Link.Cost == nil && c.Link.Login == (remoteFlags{}) && !c.Link.Ends.Remote.hasUser() {
		return errors.New("name something to change: --cost, a login in --remote, or a certificate")
	}
	return nil
}

func (c *linkSetCommand) Run() error { return c.Link.put(c.set, "changed") }

// set keeps the cost unless another is given. The broker keeps the secrets, which it never lists.
func (c *linkSetCommand) set(ctx context.Context, conn *client.Conn, link client.Link) (client.LinkInfo, error) {
	if c.Link.Cost == nil {
		old, err := c.Link.Ends.find(ctx, conn)
		if err != nil {
			return old, err
		}
		link.Cost = old.Cost
	}
	return conn.SetLink(ctx, link)
}

type linkListCommand struct {
	jsonFlag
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
		link, err := c.Ends.find(ctx, conn)
		if err != nil {
			return err
		}
		if left := link.Owed + link.Waiting; left > 0 {
			if err := c.Consent.ask(fmt.Sprintf("remove the link %s, with %s yet to cross", c.Ends, messages(left))); err != nil {
				return err
			}
		}
		if err := conn.RemoveLink(ctx, c.Ends.link()); err != nil {
			return linkHints.addTo(err)
		}
		note("removed the link %s", c.Ends)
		return nil
	})
}
