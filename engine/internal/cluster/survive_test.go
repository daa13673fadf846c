package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func wantDamage(t *testing.T, examine func(engine.StoreConfig, engine.Progress) (engine.StoreReport, error), dir, text string) {
	t.Helper()
	report, err := examine(engine.StoreConfig{Dir: dir}, nil)
	rig.Check(t, err)
	wantText(t, errors.Join(report.Damage...), text)
}

func TestNoNodeSurvivesOnACopyThatIsEmpty(t *testing.T) {
	cluster := newCluster(t, 2, codec.Replicated)
	cluster.Stop(0)
	dir := cluster.Nodes[1].Config.Store.Dir
	wantText(t, engine.MakeSurvivor(dir), "in use by another process")
	cluster.Stop(1)
	copyOf := func() string {
		fresh := t.TempDir()
		rig.Check(t, os.CopyFS(fresh, os.DirFS(dir)))
		return fresh
	}
	// refused starts the node, if it has the catalog, so that it makes empty copies.
	refused := func(lost, text string) {
		config := settings(t)
		config.Store.Dir = copyOf()
		if rig.Check(t, os.RemoveAll(filepath.Join(config.Store.Dir, lost))); filepath.Dir(lost) != "roster" && lost != "roster" {
			rig.NewSite(t, config).Stop()
		}
		wantText(t, engine.MakeSurvivor(config.Store.Dir), text)
		if catalog, _ := replica.Inspect(filepath.Join(config.Store.Dir, "roster")); catalog.IsAlone() {
			t.Errorf("without %s, the catalog has been changed", lost)
		}
	}
	refused("roster", "no copy of the catalog")
	refused("roster/checkpoint", "the catalog")
	refused("partitions/0", "no copy of partition 0, or an empty one")
	refused("partitions/0/checkpoint", "partition 0 is damaged and has been set aside")
}

func TestAnOnlyCopyThatWasSetAsideForItsRecordComesBack(t *testing.T) {
	cluster := newCluster(t, 2, codec.Partitioned)
	store(t, connect(t, "", cluster.Addr(0)), 0, 40)
	holder := cluster.Leader(0)
	dir := cluster.Nodes[holder].Config.Store.Dir
	cluster.Stop(holder)
	rig.Check(t, os.Remove(filepath.Join(dir, "partitions", "0", "member")))
	wantDamage(t, engine.RepairStore, dir, "survive --partition 0")
	cluster.Start(holder)
	cluster.Stop(holder)
	wantDamage(t, engine.CheckStore, dir, "set aside")

	wantError(t, engine.MakePartitionSurvivor(dir, 3), codec.CodeOutOfRange)
	rig.Check(t, engine.MakePartitionSurvivor(dir, 0))
	cluster.Start(holder)
	store(t, connect(t, "", cluster.Addr(0)), 40, 60)
	cluster.Restart(holder)
	wantStored(t, connect(t, "", cluster.Addr(0)), 60)
}

func TestAClusterOfOneSurvivesWithoutItsRecords(t *testing.T) {
	cluster := newCluster(t, 1, codec.Replicated)
	cluster.Restart(0) // so that its logs have several terms
	addRoot(t, cluster.Nodes[0].Broker)
	store(t, connect(t, "root", cluster.Addr(0)), 0, 20)
	cluster.Stop(0)
	dir := cluster.Nodes[0].Config.Store.Dir
	rig.Check(t, os.Remove(filepath.Join(dir, "roster", "member")))
	rig.Check(t, os.WriteFile(filepath.Join(dir, "partitions", "0", "member"), []byte("ruined"), 0o600))
	rig.Check(t, engine.MakeSurvivor(dir))

	cluster.Start(0)
	_, err := rig.TryConnect(t, cluster.Addr(0))
	wantError(t, err, codec.CodeLogin)
	cluster.Add()
	cluster.Settle()
	wantStored(t, connect(t, "root", cluster.Addr(1)), 20)
}
