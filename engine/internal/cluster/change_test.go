package cluster_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// wantCrossing checks that a link is in force on a client's node.
func wantCrossing(t *testing.T, c *client.Conn, from, to string) {
	t.Helper()
	in := rig.Subscribe(t, c, to)
	rig.Check(t, c.Publish(rig.Context(t), from, nil))
	in.Await(1)
}

func TestChangesAreInForceEverywhereWhenTheyAreAnswered(t *testing.T) {
	cluster := newCluster(t, 3, codec.Replicated)
	ctx, news := rig.Context(t), make(chan error, 10)
	asker := connect(t, "", cluster.Addr(1))
	other := rig.Connect(t, cluster.Addr(2), client.NoDiscovery(), client.NoReconnect(), client.OnError(func(err error) { news <- err }))
	if a, b := asker.ID()>>24, other.ID()>>24; a != cluster.ID(1) || b != cluster.ID(2) {
		t.Errorf("the connections are of the nodes %d and %d", a, b)
	}

	rig.Check(t, asker.CreateTopic(ctx, client.Topic{Name: "t"}))
	wantError(t, other.CreateTopic(ctx, client.Topic{Name: "t"}), codec.CodeConflict)
	rig.Subscribe(t, other, "t")
	rig.Check(t, asker.DeleteTopic(ctx, "t", false))
	wantError(t, <-news, codec.CodeTopicDeleted)

	_, err := asker.AddLink(ctx, client.Link{From: "a", To: "b"})
	rig.Check(t, err)
	wantCrossing(t, other, "a", "b")

	rig.Check(t, asker.AddUser(ctx, codec.User{Name: "root"}, password)) // which it is told, though that ends it
	for node := range 3 {
		_, err := rig.TryConnect(t, cluster.Addr(node))
		wantError(t, err, codec.CodeLogin)
	}
	<-other.Done()
}

func TestOfTheSameRequestOnAllNodesOneSucceeds(t *testing.T) {
	const topics = 10
	cluster := newCluster(t, 3, codec.Replicated)
	var askers sync.WaitGroup
	var created atomic.Int64
	for node := range 3 {
		ctx, c := rig.Context(t), connect(t, "", cluster.Addr(node))
		askers.Go(func() {
			for i := range topics {
				if err := c.CreateTopic(ctx, client.Topic{Name: fmt.Sprint("t", i)}); err == nil {
					created.Add(1)
				} else if !errors.Is(err, codec.CodeConflict) {
					t.Error(err)
				}
			}
		})
	}
	if askers.Wait(); created.Load() != topics {
		t.Errorf("%d topics were created %d times", topics, created.Load())
	}
}

func TestChangesGoOnWithANodeDownWhichThenCatchesUp(t *testing.T) {
	for _, victim := range []string{"leader", "follower"} {
		t.Run(victim, func(t *testing.T) {
			cluster := newCluster(t, 3, codec.Replicated)
			ctx, down := rig.Context(t), cluster.CatalogLeader()
			if victim == "follower" {
				down = cluster.Others(down)[0]
			}
			before := connect(t, "", cluster.Addr(down))
			_, err := before.AddLink(ctx, client.Link{From: "old", To: "b"})
			rig.Check(t, errors.Join(err, before.CreateTopic(ctx, client.Topic{Name: "old"}), before.Close()))
			cluster.Stop(down)

			up := cluster.Running()
			addRoot(t, cluster.Nodes[up[0]].Broker)
			c := connect(t, "root", cluster.Addr(up[1]))
			_, err = c.AddLink(ctx, client.Link{From: "a", To: "b"})
			rig.Check(t, errors.Join(err, c.RemoveLink(ctx, client.Link{From: "old", To: "b"})))
			rig.Check(t, errors.Join(c.CreateTopic(ctx, client.Topic{Name: "new"}), c.DeleteTopic(ctx, "old", false)))

			cluster.Start(down)
			_, err = rig.TryConnect(t, cluster.Addr(down))
			wantError(t, err, codec.CodeLogin)
			c = connect(t, "root", cluster.Addr(down))
			topics, err := c.Topics(ctx)
			links, linksErr := c.Links(ctx)
			if rig.Check(t, errors.Join(err, linksErr)); len(topics) != 1 || topics[0].Name != "new" || len(links) != 1 {
				t.Errorf("it has %+v and %+v", topics, links)
			}
			wantCrossing(t, c, "a", "b")
		})
	}
}

func TestWithoutAMajorityANodeStartsAndStreamsButChangesNothing(t *testing.T) {
	cluster := newCluster(t, 3, codec.Replicated)
	addRoot(t, cluster.Nodes[0].Broker)
	for node := range 3 {
		cluster.Stop(node)
		cluster.Nodes[node].Config.Cluster.Join = nil
	}
	cluster.Start(2)
	_, err := rig.TryConnect(t, cluster.Addr(2))
	wantError(t, err, codec.CodeLogin)
	ctx, c := rig.Context(t), connect(t, "root", cluster.Addr(2))
	wantCrossing(t, c, "s", "s")
	wantError(t, c.CreateTopic(ctx, client.Topic{Name: "t"}), codec.CodeNoMajority)
	if info, err := c.Cluster(ctx); err != nil || stateOf(info, 1) != codec.NodeDown || info.Catalog.Leader != 0 || len(info.Partitions[0].Copies) != 3 {
		t.Errorf("got %+v, %v", info, err)
	}
	cluster.Start(0)
	rig.Check(t, c.CreateTopic(ctx, client.Topic{Name: "t"}))
}

func TestANodeThatHasMissedTheFirstUserLetsNobodyIn(t *testing.T) {
	cluster := newCluster(t, 4, codec.Replicated)
	cluster.Stop(3)
	addRoot(t, cluster.Nodes[2].Broker)
	cluster.Stop(0)
	cluster.Stop(1)
	rig.Until(t, "nobody leads", func() bool { return cluster.Info(2).Catalog.Leader == 0 })
	config := cluster.Nodes[3].Config
	config.Listen = anyPort
	waits := watchLog(&config, "waiting for the cluster's users")
	await, hasStarted := startAside(t, config)
	if rig.Until(t, "it says that it waits", func() bool { return waits() || hasStarted() }); hasStarted() {
		t.Fatal("it has started")
	}
	cluster.Start(0)
	_, err := rig.TryConnect(t, await().Addr())
	wantError(t, err, codec.CodeLogin)
}
