package cluster_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// bareSettings are those of a node without a broker.
func bareSettings(t *testing.T, join ...string) cluster.Config {
	return cluster.Config{
		Listen: anyPort, Join: join, Topology: codec.Partitioned, Partitions: 1,
		Store:         partition.Config{Dir: t.TempDir(), LimitBytes: 64 << 20, TTL: time.Hour, Logger: slog.New(slog.DiscardHandler)},
		ClientAddress: func(address string) string { return address },
		CheckUsers:    func(bool) error { return nil },
	}
}

func openBare(t *testing.T, config cluster.Config) *cluster.Node {
	t.Helper()
	n, err := cluster.Open(rig.Context(t), config)
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, n.Close()) })
	return n
}

// stickyBroker puts nothing in force while it is locked.
type stickyBroker struct{ sync.RWMutex }

func (*stickyBroker) Lead(int, uint64, *partition.Partition) func() { return func() {} }
func (*stickyBroker) Announce([]string)                             {}

func (b *stickyBroker) Enforce() {
	b.RLock()
	defer b.RUnlock()
}

func TestAChangeFailsUntilItIsInForceOnAllNodesThatAreUp(t *testing.T) {
	t.Parallel()
	ctx, stuck := rig.Context(t), new(stickyBroker)
	first := openBare(t, bareSettings(t))
	rig.Check(t, first.Serve(new(stickyBroker)))
	second := openBare(t, bareSettings(t, first.Mesh.Addr()))
	rig.Check(t, second.Serve(stuck))
	rig.Until(t, "the second is up", func() bool { return first.Mesh.IsUp(2) })

	first.SetEnforceTime(100 * time.Millisecond)
	stuck.Lock()
	defer stuck.Unlock()
	topic := &catalog.Topic{Topic: codec.Topic{Name: "t"}}
	err := first.Change(ctx, catalog.PutTopic(topic))
	wantError(t, err, codec.CodeUnknownOutcome)
	wantText(t, err, "is made, but is not yet in force on")
	wantText(t, err, "node 2")
	if _, missing := first.Catalog.Topic(topic.Key()); missing != nil {
		t.Error("the change has not been made")
	}
	allowed := func() error { return nil }
	rig.Check(t, persist(t, func(ctx context.Context, _ uint32) error { return first.Drain(ctx, 2, allowed) }, 2))
}

func TestANodeThatStrangersCouldUseDoesNotJoin(t *testing.T) {
	members := newCluster(t, 1, codec.Replicated)
	config := bareSettings(t, members.Nodes[0].ClusterAddr())
	config.CheckUsers = func(bool) error { return engine.ErrNotLoopback }
	if _, err := cluster.Open(rig.Context(t), config); !errors.Is(err, engine.ErrNotLoopback) || len(members.Info(0).Nodes) != 1 {
		t.Errorf("got %v, and the nodes %+v", err, members.Info(0).Nodes)
	}
}

func TestNobodyIsAdministratorWhileStrangersCanReachANode(t *testing.T) {
	members := newCluster(t, 1, codec.Replicated)
	ctx, c := rig.Context(t), connect(t, "", members.Addr(0))
	rig.Check(t, c.CreateTopic(ctx, client.Topic{Name: "before"}))
	config := bareSettings(t, members.Nodes[0].ClusterAddr())
	config.Exposed = true
	openBare(t, config)
	rig.Until(t, "the new node answers", func() bool { return stateOf(members.Info(0), 2) != codec.NodeDown })
	wantError(t, c.CreateTopic(ctx, client.Topic{Name: "after"}), codec.CodeForbidden)
}
