package cluster_test

import (
	"bytes"
	"io"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestABackupFromAnyNodeFoundsTheClusterAgain(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	ctx, config := rig.Context(t), settings(t)
	config.Cluster.Topology, config.Store.KeyFile = codec.Partitioned, keyFile(t)
	cluster := rig.NewCluster(t, 2, config)
	addRoot(t, cluster.Nodes[0].Broker)
	c := connect(t, "root", cluster.Addr(1))
	store(t, c, 0, 60)
	var archive bytes.Buffer
	rig.Check(t, c.Backup(ctx, &archive, nil))
	rig.Check(t, c.Publish(ctx, "m.0", rig.Numbered(1000, 8), client.Persistent()))
	rig.Until(t, "the nodes keep nothing for the backup", func() bool {
		left, _ := filepath.Glob(filepath.Join(config.Store.Dir, "frozen", "*"))
		return len(left) == 0
	})

	restored := settings(t)
	_, err := engine.Restore(ctx, bytes.NewReader(archive.Bytes()), restored.Store, nil)
	wantText(t, err, "key")
	restored.Store.KeyFile, restored.Cluster.Partitions = config.Store.KeyFile, 0
	report, err := engine.Restore(ctx, &archive, restored.Store, nil)
	if err != nil || report.Messages != 60 || report.Durables != 1 || report.Partitions != 3 {
		t.Fatalf("got %+v, %v", report, err)
	}
	wantRefusal(t, single(restored), "--cluster")
	again := rig.NewCluster(t, 2, restored)
	if info := again.Info(1); info.Topology != codec.Partitioned || len(info.Partitions) != 3 || info.ID == cluster.Info(0).ID {
		t.Errorf("got %+v", info)
	}
	c = connect(t, "root", again.Addr(1))
	store(t, c, 60, 80)
	wantStored(t, c, 80)
}

func TestABackupIsNeverOfSomePartitionsOnly(t *testing.T) {
	cluster := newCluster(t, 3, codec.Partitioned)
	cluster.Stop(2)
	err := connect(t, "", cluster.Addr(0)).Backup(rig.Context(t), io.Discard, nil)
	wantError(t, err, codec.CodeNoMajority)
	wantText(t, err, "has no leader")
}
