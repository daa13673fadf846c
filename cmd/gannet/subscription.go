package main

import (
	"context"
	"fmt"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type subscriptionCommand struct {
	List subscriptionListCommand `cmd:"" help:"List the subscriptions of all namespaces, by connection."`
}

type subscriptionListCommand struct {
	Connection connectionID `placeholder:"ID" help:"List only those of this connection."`
	Page       pageFlags    `embed:""`
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (*subscriptionListCommand) Help() string {
	return "--match looks at the pattern. 'gannet durable list' also has the durable subscriptions that are without a member."
}

var subscriptionListing = listing[client.SubscriptionInfo]{
	heading: []string{"CONNECTION", "PATTERN", "DURABLE", "WAITING", "NAMESPACE", "USER", "NAME"},
	row: func(s client.SubscriptionInfo) []string {
		if s.Channel {
			s.Pattern = codec.ChannelPrefix + s.Pattern
		}
		return []string{fmt.Sprint(s.Connection), s.Pattern, optionalCell(s.Durable), fmt.Sprint(s.Waiting), s.Namespace.String(), optionalCell(s.User), optionalCell(s.Name)}
	},
	none: "there are no subscriptions",
}

func (c *subscriptionListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		ask := func(ctx context.Context, page client.Page) ([]client.SubscriptionInfo, error) {
			return conn.Subscriptions(ctx, uint32(c.Connection), page)
		}
		all, err := pages[client.SubscriptionInfo]{ask, func(s client.SubscriptionInfo) string { return s.Cursor }}.collect(ctx, c.Page)
		if err != nil {
			return err
		}
		return subscriptionListing.matching(c.Page).print(all, c.JSON)
	})
}
