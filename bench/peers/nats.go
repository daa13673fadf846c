package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/bench"
	"github.com/nats-io/nats.go"
)

// isOldNATS is true of Debian 12's, which the tests may meet. It has neither compression nor MQTT's QoS 2.
func isOldNATS(program string) bool {
	return strings.Contains(brokers[natsName].describe(program), " 2.9.")
}

// natsDriver uses core NATS with asynchronous subscriptions.
type natsDriver struct {
	address string
	options []nats.Option
}

func (d natsDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	shortReplySubjects := nats.CustomInboxPrefix("r")
	return connectNATS(ctx, d.address, events, append(slices.Clip(d.options), shortReplySubjects)...)
}

func connectNATS(ctx context.Context, address string, events bench.Events, options ...nats.Option) (natsConn, error) {
	conn, err := nats.Connect("nats://"+address, append(slices.Clip(options),
		nats.NoReconnect(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { events.Failed(cmp.Or(err, nats.ErrConnectionClosed)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { events.Failed(err) }),
	)...)
	return natsConn{ctx, conn}, err
}

type natsConn struct {
	ctx  context.Context
	conn *nats.Conn
}

func (c natsConn) Publisher(subjects []string, _ bench.Class) bench.PublishFunc {
	return func(subject int, payload []byte) error { return c.conn.Publish(subjects[subject], payload) }
}

// Send has nothing to do, because the client writes without being asked.
func (c natsConn) Send() error { return nil }

func (c natsConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	sub, err := c.conn.Subscribe(pattern, func(m *nats.Msg) { handler(m.Data) })
	if err != nil {
		return nil, err
	}
	return sub.Unsubscribe, c.conn.Flush()
}

// Requester uses the context, which spares the client a timer for each request.
func (c natsConn) Requester(subject string) bench.RequestFunc {
	return func(payload []byte) ([]byte, error) {
		reply, err := c.conn.RequestWithContext(c.ctx, subject, payload)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}

func (c natsConn) Echo(pattern string) error {
	_, err := c.conn.Subscribe(pattern, func(m *nats.Msg) { _ = m.Respond(m.Data) }) // a missing reply fails the run
	return cmp.Or(err, c.conn.Flush())
}

func (c natsConn) Close() error {
	c.conn.Close()
	return nil
}
