package engine_test

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestClientsAreToldOfTheNodesAtLoginAndOnAChange(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	c := rig.NewCluster(t, 1, engine.Config{Loops: 1, Cluster: engine.ClusterConfig{Partitions: 2}})
	raw := rig.Greet(t, c.Addr(0))
	want := func(addresses ...string) {
		t.Helper()
		if got := rig.Expect(raw, codec.TypeNodes, codec.ParseNodes); got.Partitions != 2 || !slices.Equal(got.Addresses, addresses) {
			t.Errorf("got %+v, want 2 partitions and %v", got, addresses)
		}
	}
	want(c.Addr(0))
	c.Add()
	want(c.Addr(0), c.Addr(1))
}
