package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type topicCommand struct {
	Create topicCreateCommand `cmd:"" aliases:"add" help:"Give a subject or a pattern settings of its own."`
	Set    topicSetCommand    `cmd:"" help:"Change a topic's settings."`
	Get    topicGetCommand    `cmd:"" help:"Show a topic's settings."`
	List   topicListCommand   `cmd:"" help:"List the topics."`
	Delete topicDeleteCommand `cmd:"" aliases:"remove" help:"Delete a topic. Its subjects go on with the defaults."`
}

// topicName is an argument that can name a topic.
type topicName string

// Validate is called by Kong.
func (n topicName) Validate() error { return codec.CheckDeclarable(string(n)) }

// topicFlags is a topic's settings.
type topicFlags struct {
	TTL           *time.Duration      `name:"ttl" placeholder:"DURATION" help:"How long to keep a persistent message that has no TTL. 0, the default, is the broker's."`
	Overflow      *client.Overflow    `placeholder:"drop|disconnect|block" help:"What a full outbox does: drop messages (the default), disconnect its receiver, or block publishers."`
	Compression   *client.Compression `placeholder:"none|s2|zstd" help:"Have the broker compress payloads. Default: none."`
	Eviction      *client.Eviction    `placeholder:"low|normal|high" help:"A full store evicts the lowest first. Default: normal."`
	MaxDeliveries *int                `placeholder:"N" help:"Make a queue's message a dead letter after this many failed deliveries. 0, the default, is the broker's."`
	Hold          *bool               `negatable:"" help:"Make each message persistent, and keep one that finds no subscriber for the first."`
	Priority      *numberOrNone       `placeholder:"N|none" help:"1 to 15, for the messages of MQTT clients that give no priority. Default: none, which is as 1."`
	QoS           *numberOrNone       `name:"qos" placeholder:"N|none" help:"Gannet's QoS, 0 to 3, for the messages of MQTT clients that give none. Default: none, which is as 3."`
}

// numberOrNone is a flag's number that can be taken back.
type numberOrNone struct{ number *int }

func (n *numberOrNone) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "none") {
		return nil
	}
	number, err := strconv.Atoi(string(text))
	if err != nil {
		return fmt.Errorf("%q is neither a number nor none", text)
	}
	n.number = &number
	return nil
}

func (n *numberOrNone) check(flag string, least, most int) error {
	if n == nil || n.number == nil {
		return nil
	}
	return codec.CheckRange(flag, *n.number, least, most)
}

// over returns the topic with those settings changed that a flag names.
func (f topicFlags) over(old client.Topic) client.Topic {
	return client.Topic{
		Name:          old.Name,
		TTL:           valueOr(f.TTL, old.TTL),
		Overflow:      valueOr(f.Overflow, old.Overflow),
		Compression:   valueOr(f.Compression, old.Compression),
		Eviction:      valueOr(f.Eviction, old.Eviction),
		MaxDeliveries: valueOr(f.MaxDeliveries, old.MaxDeliveries),
		Hold:          valueOr(f.Hold, old.Hold),
		Priority:      valueOr(valueOr(f.Priority, numberOrNone{&old.Priority}).number, 0),
		QoS:           valueOr(f.QoS, numberOrNone{old.QoS}).number,
	}
}

// topicArguments is what topic create and topic set share.
type topicArguments struct {
	Name     topicName  `arg:"" help:"A subject or a pattern, such as 'md.>'."`
	Settings topicFlags `embed:"" group:"Settings:"`
	Broker   brokerFlag `embed:""`
}

func (a *topicArguments) topic() client.Topic {
	return a.Settings.over(client.Topic{Name: string(a.Name)})
}

// AfterApply is called by Kong.
func (a *topicArguments) AfterApply() error {
	topic := a.topic()
	return cmp.Or(
		codec.CheckRange("--ttl", topic.TTL, 0, codec.MaxTTL),
		codec.CheckRange("--max-deliveries", topic.MaxDeliveries, 0, math.MaxInt32),
		a.Settings.Priority.check("--priority", codec.MinPriority, codec.MaxPriority),
		a.Settings.QoS.check("--qos", 0, codec.MaxQoS),
	)
}

type topicCreateCommand struct {
	Topic topicArguments `embed:""`
}

func (*topicCreateCommand) Help() string {
	return `Publishing needs no topic. Of several that match a subject, the narrowest counts.

Examples:

	gannet topic create 'md.>' --overflow disconnect --compression s2
	gannet topic create orders.new --ttl 72h --max-deliveries 5 --eviction high
	gannet topic create 'sensors.>' --priority 2 --qos 0`
}

func (c *topicCreateCommand) Run() error {
	return c.Topic.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		if err := conn.CreateTopic(ctx, c.Topic.topic()); err != nil {
			return topicHints.addTo(err)
		}
		note("created the topic %q", c.Topic.Name)
		return nil
	})
}

type topicSetCommand struct {
	Topic topicArguments `embed:""`
}

func (*topicSetCommand) Help() string {
	return `What is not named stays as it is.

Example:

	gannet topic set orders.new --ttl 7d --no-hold`
}

// AfterApply is called by Kong.
func (c *topicSetCommand) AfterApply() error {
	if c.Topic.Settings == (topicFlags{}) {
		return errors.New("name a setting to change, such as --ttl 72h")
	}
	return nil
}

func (c *topicSetCommand) Run() error {
	return c.Topic.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		old, err := conn.Topic(ctx, string(c.Topic.Name))
		if err == nil {
			err = conn.SetTopic(ctx, c.Topic.Settings.over(old))
		}
		if err != nil {
			return topicHints.addTo(err)
		}
		note("changed the topic %q", c.Topic.Name)
		return nil
	})
}

type topicDeleteCommand struct {
	Name    topicName   `arg:"" help:"Its name."`
	Purge   bool        `help:"Remove its stored messages too, even those that are owed. This asks first."`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

func (c *topicDeleteCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		if c.Purge {
			if _, err := conn.Topic(ctx, string(c.Name)); err != nil {
				return topicHints.addTo(err)
			}
			if err := c.Consent.ask(fmt.Sprintf("delete the topic %q with all of its stored messages, delivered or not", c.Name)); err != nil {
				return err
			}
		}
		if err := conn.DeleteTopic(ctx, string(c.Name), c.Purge); err != nil {
			return topicHints.addTo(err)
		}
		note("deleted the topic %q", c.Name)
		return nil
	})
}
