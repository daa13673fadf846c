package engine

import (
	"context"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
)

func (b *Broker) CourierGauges() courier.Gauges { return b.courier.Gauges() }

// BeginSetUser makes a change that the loops have not seen until enforce is called.
func (b *Broker) BeginSetUser(u codec.User) (enforce func() error) {
	err := b.accounts.catalog.Make(catalog.SetUser(u, ""))
	return func() error {
		b.enforce()
		return err
	}
}

// AwaitNodes waits until what the other nodes have accepted for this one has come.
func (b *Broker) AwaitNodes(ctx context.Context) { b.nodes.await(ctx) }
