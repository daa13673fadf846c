package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/client"
)

var topicListing = listing[client.Topic]{
	heading: []string{"NAME", "TTL", "OVERFLOW", "COMPRESSION", "EVICTION", "MAX-DELIVERIES", "HOLD", "PRIORITY", "QOS"},
	row: func(t client.Topic) []string {
		qos := "-"
		if t.QoS != nil {
			qos = strconv.Itoa(*t.QoS)
		}
		return []string{
			t.Name, optionalCell(t.TTL), t.Overflow.String(), t.Compression.String(), t.Eviction.String(), optionalCell(t.MaxDeliveries), yesOrNo(t.Hold),
			optionalCell(t.Priority), qos,
		}
	},
	none: "there are no topics",
}

type topicListCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (c *topicListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		topics, err := conn.Topics(ctx)
		if err != nil {
			return err
		}
		return topicListing.print(topics, c.JSON)
	})
}

type topicGetCommand struct {
	Name topicName `arg:"" help:"Its name."`
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (c *topicGetCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		topic, err := conn.Topic(ctx, string(c.Name))
		if err != nil {
			return topicHints.addTo(err)
		}
		if c.JSON {
			return topicListing.print([]client.Topic{topic}, true)
		}
		for i, cell := range topicListing.row(topic) {
			err = cmp.Or(err, say("%-15s %s", strings.ToLower(topicListing.heading[i]), cell))
		}
		return err
	})
}
