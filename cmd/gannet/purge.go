package main

import (
	"context"

	"github.com/gannetmq/gannet/client"
)

type purgeCommand struct {
	Pattern pattern     `arg:"" help:"The subjects, such as 'orders.>'."`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

func (*purgeCommand) Help() string {
	return `Messages go even if a durable subscription or a queue is owed them. A pattern that starts with _dead. removes only dead letters.

Examples:

	gannet purge 'orders.test.>'
	gannet purge '_dead.jobs.*' --yes`
}

func (c *purgeCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		if err := c.Consent.ask("remove all stored messages under " + string(c.Pattern) + ", delivered or not"); err != nil {
			return err
		}
		count, err := conn.Purge(ctx, string(c.Pattern))
		if err != nil {
			return err
		}
		note("purged %s", messages(count))
		return nil
	})
}
