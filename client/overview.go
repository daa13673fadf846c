package client

import (
	"cmp"
	"context"
	"time"

	"github.com/gannetmq/gannet/codec"
)

type (
	// Status is a broker's gauges, and its counts since it started.
	Status = codec.Status
	// ConnectionInfo is the state of a connection.
	ConnectionInfo = codec.ConnectionInfo
	// SubscriptionInfo is the state of a connection's subscription.
	SubscriptionInfo = codec.SubscriptionInfo
	// SubjectInfo is the state of a subject.
	SubjectInfo = codec.SubjectInfo
	// Event is a line of the broker's log.
	Event = codec.Event
	// LicenceInfo is the state of a namespace's licence.
	LicenceInfo = codec.LicenceInfo
)

// Page picks a part of a list. The zero value is its first 1,000 items, which is also the most.
type Page struct {
	// After is the last item's Cursor, subject, or ID in decimal.
	After string
	// Match is a text that the items must contain.
	Match string
	Limit int
}

// Administer sends any request, and returns the items of its answer. The other methods are easier to use.
func (c *Conn) Administer(ctx context.Context, request codec.Admin) ([]codec.Item, error) {
	return c.ask(ctx, request, nil)
}

func page[T any](ctx context.Context, c *Conn, request codec.Admin, p Page, field func(codec.Item) *T) (found []T, err error) {
	request.After, request.Match, request.Limit = p.After, p.Match, p.Limit
	items, err := c.ask(ctx, request, nil)
	for _, item := range items {
		if value := field(item); value != nil {
			found = append(found, *value)
		}
	}
	return found, err
}

// Status describes the broker. It is for administrators and viewers.
func (c *Conn) Status(ctx context.Context) (Status, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.DescribeStatus}, nil)
	return *cmp.Or(item.Status, &Status{}), err
}

// History returns, oldest first, the Status of each second after a time. A broker that serves HTTP keeps five minutes, and any other none.
// It is for administrators and viewers.
func (c *Conn) History(ctx context.Context, since time.Time) ([]Status, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListHistory, Since: since}, Page{}, func(i codec.Item) *Status { return i.Status })
}

// Connections lists those of all namespaces, furthest behind first. Match looks at name, user, namespace and peer.
// It is for administrators and viewers.
func (c *Conn) Connections(ctx context.Context, p Page) ([]ConnectionInfo, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListConnections}, p, func(i codec.Item) *ConnectionInfo { return i.Connection })
}

// Disconnect ends a connection, whose client gets ErrEjected and may connect again. It is for administrators.
func (c *Conn) Disconnect(ctx context.Context, connection uint32) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.Disconnect, Connection: connection}, nil)
	return err
}

// Subscriptions lists those of a connection, or with 0 of all, by connection. Match looks at the pattern.
// It is for administrators and viewers.
func (c *Conn) Subscriptions(ctx context.Context, connection uint32, p Page) ([]SubscriptionInfo, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListSubscriptions, Connection: connection}, p, func(i codec.Item) *SubscriptionInfo { return i.Subscription })
}

// Subjects lists by name those of the namespace that have stored messages, or have lately been published to.
// It is for administrators and viewers.
func (c *Conn) Subjects(ctx context.Context, p Page) ([]SubjectInfo, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListSubjects}, p, func(i codec.Item) *SubjectInfo { return i.Subject })
}

// Events lists the last 1 MiB of the broker's log, newest first. Match looks at all of a line.
// It is for administrators and viewers.
func (c *Conn) Events(ctx context.Context, p Page) ([]Event, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListEvents}, p, func(i codec.Item) *Event { return i.Event })
}

// Licences lists by namespace those that are in force.
// It is for administrators and viewers.
func (c *Conn) Licences(ctx context.Context) ([]LicenceInfo, error) {
	return list(ctx, c, codec.ListLicences, func(i codec.Item) *LicenceInfo { return i.Licence }, func(l *LicenceInfo) string { return l.Namespace.String() })
}
