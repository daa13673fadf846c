package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/bench"
	"github.com/nats-io/nats.go"
)

// makeLeaf starts the far NATS as a hub, and the near one again as its leaf node.
// Without the setting, they would wrap all that crosses in S2 frames.
func makeLeaf(ctx context.Context, leaf *server) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	hub, plain := leaf.far, "compression: off"
	if isOldNATS(leaf.program) {
		plain = ""
	}
	hub.config = fmt.Sprintf("leafnodes { listen: \"%s:%s\", %s }\n", loopback, port, plain)
	leaf.config = fmt.Sprintf("leafnodes { remotes: [{ url: \"nats-leaf://%s:%s\", %s }] }\n", loopback, port, plain)
	if err := hub.start(ctx, natsName); err != nil {
		return err
	}
	leaf.stop()
	return leaf.start(ctx, natsName)
}

// hubDriver connects to the hub of a leaf node.
type hubDriver struct{ leaf *server }

func (d hubDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	conn, err := connectNATS(ctx, d.leaf.far.address, events)
	return hubConn{conn, d.leaf.address, events}, err
}

type hubConn struct {
	natsConn
	leafAddress string
	events      bench.Events
}

// Subscribe returns once the leaf node knows of the subscription, as it drops what is
// published before. It does when a request from there finds a later subscription.
func (c hubConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	unsubscribe, err := c.natsConn.Subscribe(pattern, handler)
	if err != nil {
		return nil, err
	}
	probe := nats.NewInbox()
	if err := c.Echo(probe); err != nil {
		return nil, err
	}
	leaf, err := connectNATS(c.ctx, c.leafAddress, c.events)
	if err != nil {
		return nil, err
	}
	defer leaf.conn.Close()
	return unsubscribe, poll(c.ctx, func() (bool, error) {
		_, err := leaf.Requester(probe)(nil)
		if errors.Is(err, nats.ErrNoResponders) {
			return false, nil
		}
		return true, err
	})
}
