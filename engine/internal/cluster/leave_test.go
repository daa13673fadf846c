package cluster_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestPartitionsMoveAsNodesComeAndGo(t *testing.T) {
	for _, topology := range []codec.Topology{codec.PartitionReplica, codec.Partitioned, codec.Replicated} {
		t.Run(topology.String(), func(t *testing.T) {
			cluster := newCluster(t, 3, topology)
			c := connect(t, "", cluster.Addr(1))
			store(t, c, 0, 40)
			cluster.Add()
			store(t, c, 40, 80)
			cluster.Settle()

			founder := cluster.Nodes[0]
			rig.Check(t, persist(t, c.DrainNode, 1))
			info := cluster.Info(1)
			for _, p := range info.Partitions {
				if slices.ContainsFunc(p.Copies, func(c codec.CopyInfo) bool { return c.Node == 1 }) || stateOf(info, 1) != codec.NodeDrained {
					t.Fatalf("the node has not been drained: %+v", info)
				}
			}
			rig.Until(t, "its files are gone", func() bool {
				left, _ := filepath.Glob(filepath.Join(founder.Config.Store.Dir, "partitions", "*", "log"))
				return len(left) == 0
			})
			store(t, connect(t, "", founder.Addr()), 80, 120)

			rig.Check(t, persist(t, c.RemoveNode, 1))
			rig.Until(t, "it knows", func() bool { return isClosed(founder.Removed()) })
			cluster.Stop(0)
			cluster.Settle()
			wantStored(t, c, 120)
			again := settings(t)
			again.Store.Dir = founder.Config.Store.Dir
			wantRefusal(t, again, engine.ErrRemoved.Error())
		})
	}
}

func TestANodeCanBeAskedToRemoveItself(t *testing.T) {
	cluster := newCluster(t, 2, codec.Replicated)
	leaver := cluster.CatalogLeader()
	c, id := connect(t, "", cluster.Addr(leaver)), cluster.ID(leaver)
	store(t, c, 0, 20)
	rig.Check(t, persist(t, c.RemoveNode, id))
	<-c.Done()
	cluster.Stop(leaver)

	last := cluster.Running()[0]
	c = connect(t, "", cluster.Addr(last))
	wantError(t, c.RemoveNode(rig.Context(t), id), codec.CodeNotFound)
	wantText(t, c.RemoveNode(rig.Context(t), cluster.ID(last)), "is the last")
	wantStored(t, c, 20)
}

func TestADeadNodeIsRemovedUnlessThatLosesAMajority(t *testing.T) {
	cluster := newCluster(t, 3, codec.PartitionReplica)
	c := connect(t, "", cluster.Addr(0))
	store(t, c, 0, 40)
	cluster.Stop(2)
	cluster.Settle()
	wantText(t, c.RemoveNode(rig.Context(t), 2), "would have no majority while the nodes [3] are down")
	rig.Check(t, persist(t, c.RemoveNode, 3))
	cluster.Settle()
	wantStored(t, c, 40)

	returning := settings(t)
	returning.Store.Dir = cluster.Nodes[2].Config.Store.Dir
	wantRefusal(t, returning, engine.ErrRemoved.Error())
}

func TestASurvivorRemovesTheDead(t *testing.T) {
	cluster := newCluster(t, 3, codec.PartitionReplica)
	for node := range 3 {
		cluster.Stop(node)
	}
	rig.Check(t, engine.MakeSurvivor(cluster.Nodes[1].Config.Store.Dir))
	cluster.Start(1)
	cluster.Settle()
	c := connect(t, "", cluster.Addr(1))
	rig.Check(t, persist(t, c.RemoveNode, 1))
	rig.Check(t, persist(t, c.RemoveNode, 3))
	cluster.Add()
	cluster.Settle()
}

func TestADeadNodeWithTheOnlyCopyIsNotRemoved(t *testing.T) {
	cluster := newCluster(t, 3, codec.Partitioned)
	cluster.Stop(2)
	cluster.Settle()
	wantText(t, connect(t, "", cluster.Addr(0)).RemoveNode(rig.Context(t), 3), "has the only copy of partition")
	cluster.Start(2)
	cluster.Settle()
}

func TestAGracefulShutdownLeavesNoGroupWithoutALeader(t *testing.T) {
	cluster := newCluster(t, 3, codec.PartitionReplica)
	leaver := cluster.CatalogLeader()
	id := cluster.ID(leaver)
	lingering := rig.Greet(t, cluster.Addr(leaver)) // keeps the node up, so nobody has cause for an election
	lingering.Subscribe(1, "s")
	rig.Check(t, connect(t, "", cluster.Addr(leaver)).Publish(rig.Context(t), "s", nil))
	done := make(chan error)
	go func() { done <- cluster.Nodes[leaver].Shutdown(rig.Context(t)) }()
	lingering.Await(codec.TypeClosing)
	info := cluster.Info(cluster.Others(leaver)[0])
	for _, g := range append(info.Partitions, info.Catalog) {
		if g.Leader == id {
			t.Errorf("it still leads: %+v", info)
		}
	}
	rig.Check(t, lingering.Close())
	rig.Check(t, <-done)
}

func TestBeyondFiveNodesTheCatalogHasLearners(t *testing.T) {
	cluster := newCluster(t, 6, codec.Partitioned)
	roles := func() (all []codec.CopyRole) {
		for _, c := range cluster.Info(5).Catalog.Copies {
			all = append(all, c.Role)
		}
		return all
	}
	if all := roles(); len(all) != 6 || slices.Index(all, codec.RoleLearner) != 5 {
		t.Errorf("the roles are %v", all)
	}
	rig.Check(t, persist(t, connect(t, "", cluster.Addr(5)).DrainNode, 1))
	rig.Until(t, "the learner has the vote", func() bool { return slices.Index(roles()[1:], codec.RoleLearner) < 0 })
}
