package engine_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// storingCluster has one partition, with three messages that are owed. The second can be spoiled.
func storingCluster(t *testing.T, nodes int) (*rig.Cluster, func(node int) *site) {
	t.Parallel()
	rig.OwnTransport(t)
	rig.Alone(t, "it starts a cluster of its own")
	c := rig.NewCluster(t, nodes, engine.Config{Cluster: engine.ClusterConfig{Topology: codec.Replicated}})
	at := func(node int) *site {
		return &site{Site: c.Nodes[node], t: t, ctx: wholeTest(t), c: rig.Connect(t, c.Addr(node))}
	}
	s := at(0)
	s.declare("keeper", "orders")
	for n := range 3 {
		s.store("orders", n, n+1, 100)
	}
	rig.Check(t, s.c.Close())
	c.Settle()
	return c, at
}

func spoilSecondMessage(t *testing.T, config engine.StoreConfig) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(config.Dir, "partitions", "0", "*", "0*"))
	rig.Check(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		rig.Check(t, err)
		if at := bytes.Index(content, rig.Numbered(1, 100)); at >= 0 {
			content[at+50] ^= 1
			rig.Check(t, os.WriteFile(path, content, 0o600))
			return
		}
	}
	t.Fatal("no file has the message")
}

func wantReport(t *testing.T, examine func(engine.StoreConfig, engine.Progress) (engine.StoreReport, error), config engine.StoreConfig, places, lost, messages int) {
	t.Helper()
	report, err := examine(config, nil)
	rig.Check(t, err)
	wantEqual(t, "copies, places, lost and messages", []int{report.Copies, len(report.Damage), report.Lost, report.Messages}, []int{2, places, lost, messages})
}

func TestRepairOfTheOnlyCopy(t *testing.T) {
	c, at := storingCluster(t, 1)
	c.Stop(0)
	config := c.Nodes[0].Config.Store
	wantReport(t, engine.CheckStore, config, 0, 0, 3)
	spoilSecondMessage(t, config)
	wantReport(t, engine.RepairStore, config, 1, 1, 2)
	wantReport(t, engine.CheckStore, config, 0, 0, 2)

	c.Start(0)
	c.Settle()
	s := at(0)
	s.store("orders", 3, 4, 100)
	wantMessages(t, "the history", s.history("orders"), []int{0, 2, 3})
}

func TestACopyIsRebuiltAfterARepairAndCanThenSurviveAlone(t *testing.T) {
	c, at := storingCluster(t, 3)
	c.Stop(2)
	config := c.Nodes[2].Config.Store
	spoilSecondMessage(t, config)
	wantReport(t, engine.RepairStore, config, 1, 0, 2)
	c.Start(2)
	c.Settle()
	for node := range 3 {
		c.Stop(node)
	}
	wantReport(t, engine.CheckStore, config, 0, 0, 3)

	lacking := c.Nodes[0].Config.Store.Dir
	rig.Check(t, os.RemoveAll(partition.Dir(lacking, 0)))
	if err := engine.MakeSurvivor(lacking); err == nil || !strings.Contains(err.Error(), "no copy of partition 0") {
		t.Errorf("a survivor without a partition: got %v", err)
	}
	rig.Check(t, engine.MakeSurvivor(config.Dir))
	c.Start(2)
	s := at(2)
	s.store("orders", 3, 4, 100)
	for node := range 2 {
		c.Wipe(node)
		c.Start(node)
	}
	c.Settle()
	c.Stop(2)
	wantMessages(t, "the history", at(0).history("orders"), rig.Span(0, 4))
}
