package bench

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/client"
)

// Gannet is the [Driver] for a Gannet broker.
type Gannet struct {
	// URL names the broker, in any form that [client.Connect] takes.
	URL string
	// Options are for each connection, as to set whom TLS trusts.
	Options []client.ConnectOption
	// Channel sends the load over a channel instead of a subject. Channels have
	// no wildcards, so the scenario must have one subject and no churn, and no
	// persistent messages or requests.
	Channel bool
}

var (
	errChannelWildcard = errors.New("channels have no wildcards: use one subject and no churn")
	errChannelRequest  = errors.New("channels have no requests")
)

var classOptions = map[Class][]client.PublishOption{
	Bulk:   {client.QoS(0)},
	Urgent: {client.Priority(15), client.QoS(3)},
}

// Connect implements [Driver].
func (g Gannet) Connect(ctx context.Context, events Events) (Conn, error) {
	conn, err := client.Connect(ctx, g.URL, append(slices.Clip(g.Options),
		client.NoReconnect(),
		client.OnLoss(func(loss client.Loss) { events.Lost(loss.Count) }),
		client.OnError(func(err error) {
			if lost, ok := errors.AsType[client.LostError](err); ok {
				events.Lost(lost.Count)
			} else {
				events.Failed(err)
			}
		}),
		client.OnDisconnect(events.Failed),
	)...)
	if err != nil {
		return nil, err
	}
	return &gannetConn{ctx: ctx, conn: conn, channel: g.Channel}, nil
}

type gannetConn struct {
	ctx     context.Context
	conn    *client.Conn
	channel bool
	confirmations
}

func (c *gannetConn) Publisher(subjects []string, class Class) PublishFunc {
	ctx, conn, options := c.ctx, c.conn, classOptions[class]
	if c.channel {
		channel := channelFor(subjects[0])
		return func(_ int, payload []byte) error {
			return conn.PublishChannel(ctx, channel, payload, options...)
		}
	}
	return func(subject int, payload []byte) error {
		return conn.Publish(ctx, subjects[subject], payload, options...)
	}
}

// Send has nothing to do, because the client writes without being asked.
func (c *gannetConn) Send() error { return nil }

func (c *gannetConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	return c.subscribeWith(pattern, handler)
}

func (c *gannetConn) subscribeWith(pattern string, handler func([]byte), options ...client.SubscribeOption) (func() error, error) {
	sub, err := c.subscribe(pattern, options, func(m *client.Message) error {
		handler(m.Data)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return func() error { return sub.Unsubscribe(c.ctx) }, nil
}

func (c *gannetConn) subscribe(pattern string, options []client.SubscribeOption, handler client.Handler) (*client.Subscription, error) {
	if !c.channel {
		return c.conn.Subscribe(c.ctx, pattern, handler, options...)
	}
	if strings.ContainsAny(pattern, "*>") {
		return nil, errChannelWildcard
	}
	return c.conn.SubscribeChannel(c.ctx, channelFor(pattern), handler)
}

func (c *gannetConn) Requester(subject string) RequestFunc {
	var reply client.Message
	return func(payload []byte) ([]byte, error) {
		err := c.conn.RequestInto(c.ctx, &reply, subject, payload)
		return reply.Data, err
	}
}

func (c *gannetConn) Echo(pattern string) error {
	if c.channel {
		return errChannelRequest
	}
	_, err := c.conn.Subscribe(c.ctx, pattern, func(m *client.Message) error { return c.conn.Reply(c.ctx, m, m.Data) })
	return err
}

func (c *gannetConn) Close() error { return c.conn.Close() }

// channelFor derives the channel from the subject, which is unique to the run.
func channelFor(subject string) client.Channel {
	return client.Channel(crc32.ChecksumIEEE([]byte(subject)))
}
