package engine

import "github.com/gannetmq/gannet/engine/internal/courier"

func (b *Broker) CourierGauges() courier.Gauges { return b.courier.Gauges() }
