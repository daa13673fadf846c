package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type durableCommand struct {
	List   durableListCommand   `cmd:"" help:"List the durable subscriptions and what they are owed."`
	Add    durableAddCommand    `cmd:"" help:"Make a durable subscription without joining it."`
	Remove durableRemoveCommand `cmd:"" help:"Remove a durable subscription, with what it is owed."`
}

// durableFlags is the settings that sub and durable add share.
type durableFlags struct {
	Shared     bool          `help:"Let the durable subscription have several members, who take turns."`
	IdleExpiry time.Duration `placeholder:"DURATION" help:"Remove the subscription, be it durable or one with a retry count, once it has had no member for this long, such as 24h."`
	From       start         `placeholder:"start|ID|TIME" help:"Begin with the stored messages from here on. TIME is as 2027-01-04T09:30:00Z, or an age such as 10m."`
}

func (f durableFlags) check() error {
	return codec.CheckRange("--idle-expiry", f.IdleExpiry, 0, codec.MaxTTL)
}

type durableListCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

var durableListing = listing[client.DurableInfo]{
	heading: []string{"NAME", "PATTERNS", "KIND", "MEMBERS", "OWED", "OLDEST", "EXPIRED", "DROPPED", "IDLE-EXPIRY", "RETRY-COUNT", "FAILURES", "OWNER"},
	row: func(d client.DurableInfo) []string {
		retryCount, failures := "-", "-"
		if d.RetryCount != nil {
			retryCount, failures = strconv.Itoa(*d.RetryCount), strconv.Itoa(d.Failures)
		}
		return []string{d.Name, strings.Join(d.Filters, ","), durableKind(d.Durable), strconv.Itoa(d.Members), strconv.Itoa(d.Owed),
			timeCell(d.Oldest), strconv.FormatUint(d.Expired, 10), strconv.FormatUint(d.Dropped, 10), optionalCell(d.Expiry), retryCount, failures, d.Owner}
	},
	none: "there are no durable subscriptions",
}

func durableKind(d client.DurableConfig) string {
	if d.Shared {
		return "shared"
	}
	return "exclusive"
}

func (c *durableListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		durables, err := conn.Durables(ctx)
		if err != nil {
			return err
		}
		return durableListing.print(durables, c.JSON)
	})
}

type durableAddCommand struct {
	Name     string       `arg:"" help:"Its name."`
	Patterns []string     `arg:"" name:"pattern" sep:"none" help:"The subjects that it keeps, such as 'orders.>'."`
	Settings durableFlags `embed:""`
	Update   bool         `help:"If it exists, give it exactly these patterns and settings. What it is owed stays owed."`
	Broker   brokerFlag   `embed:""`
}

func (*durableAddCommand) Help() string {
	return `From now on the broker keeps the matching persistent messages, until 'gannet sub PATTERN --durable NAME' or another client takes them.

Examples:

	gannet durable add billing 'orders.>'
	gannet durable add audit 'orders.>' --shared --from start --idle-expiry 72h`
}

// AfterApply checks the arguments, once Kong knows that none is missing.
func (c *durableAddCommand) AfterApply() error { return cmp.Or(c.Settings.check(), c.config().Check()) }

func (c *durableAddCommand) config() client.DurableConfig {
	return client.DurableConfig{Name: c.Name, Filters: c.Patterns, Shared: c.Settings.Shared, Expiry: c.Settings.IdleExpiry, From: uint64(c.Settings.From)}
}

func (c *durableAddCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		wanted, outcome, detail := c.config(), "added", ""
		switch old, err := findDurable(ctx, conn, c.Name); {
		case err != nil:
			return err
		case old == nil:
		case sameSettings(old.Durable, wanted):
			note("the durable subscription %q exists already, and is unchanged", c.Name)
			return nil
		case !c.Update:
			return fmt.Errorf("the durable subscription %q exists with other settings, which 'gannet durable list' shows; give --update to change them", c.Name)
		case wanted.From != 0:
			return fmt.Errorf("the durable subscription %q exists, and --from is only for a new one", c.Name)
		default:
			outcome, detail = "updated", fmt.Sprintf(": it is %s, with %s", durableKind(wanted), expiryText(wanted.Expiry))
		}
		if err := conn.PutDurable(ctx, wanted); err != nil {
			return err
		}
		note("%s the durable subscription %q%s", outcome, c.Name, detail)
		return nil
	})
}

func expiryText(expiry time.Duration) string {
	if expiry == 0 {
		return "no idle expiry"
	}
	return "an idle expiry of " + expiry.String()
}

func sameSettings(a, b client.DurableConfig) bool {
	return a.Shared == b.Shared && a.Expiry == b.Expiry && slices.Equal(a.Filters, b.Filters)
}

type durableRemoveCommand struct {
	Name    string      `arg:"" help:"Its name."`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

// AfterApply checks the name, once Kong knows that it is not missing.
func (c *durableRemoveCommand) AfterApply() error { return codec.CheckDurableName(c.Name) }

func (c *durableRemoveCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		durable, err := findDurable(ctx, conn, c.Name)
		if err != nil {
			return err
		}
		if durable == nil {
			return fmt.Errorf("there is no durable subscription %q; 'gannet durable list' shows them", c.Name)
		}
		if err := c.Consent.ask(fmt.Sprintf("remove the durable subscription %q, which is owed %s", c.Name, messages(durable.Owed))); err != nil {
			return err
		}
		if err := conn.RemoveDurable(ctx, c.Name); err != nil {
			return err
		}
		note("removed the durable subscription %q", c.Name)
		return nil
	})
}

// findDurable returns nil if there is none of that name.
func findDurable(ctx context.Context, conn *client.Conn, name string) (*client.DurableInfo, error) {
	request := codec.Admin{Operation: codec.ListDurables, Match: name}
	for request.After < name { // they come by name
		items, err := conn.Administer(ctx, request)
		if err != nil || len(items) == 0 {
			return nil, err
		}
		for _, item := range items {
			if item.Durable == nil {
				return nil, errors.New("the broker has listed something that is no durable subscription")
			}
			if request.After = item.Durable.Name; request.After == name {
				return item.Durable, nil
			}
		}
	}
	return nil, nil
}
