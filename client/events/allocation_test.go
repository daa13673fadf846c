//go:build !race

package events_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestDispatchAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, dispatcherOf(t, count, 7)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSendAllocatesNothing(t *testing.T) {
	d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
	send := func() { rig.Check(t, count.Send(ctx, d.Conn, "w.a", 7, client.Priority(9), client.Cost(1))) }
	if n := testing.AllocsPerRun(10_000, send); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
