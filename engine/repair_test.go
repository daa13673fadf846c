package engine_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestRepairGivesUpOneMessageAndSaysSo(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	s := newSite(t, engine.StoreConfig{})
	s.declare("keeper", "orders")
	ids := s.store("orders", 0, 1, 100)
	rig.Check(t, s.c.Publish(s.ctx, "orders", []byte("the one to damage"), persistent, client.NotifyFailure("failures")))
	ids = append(ids, s.store("orders", 1, 2, 100)...)
	rig.Check(t, s.c.Close())
	s.Stop()

	config := s.Config.Store
	segment := filepath.Join(config.Dir, "log", "00000000000000000001")
	content, err := os.ReadFile(segment)
	rig.Check(t, err)
	content[bytes.Index(content, []byte("the one to damage"))] ^= 1
	rig.Check(t, os.WriteFile(segment, content, 0o600))

	for _, examine := range []func(engine.StoreConfig, engine.Progress) (engine.StoreReport, error){engine.CheckStore, engine.RepairStore} {
		report, err := examine(config, nil)
		rig.Check(t, err)
		wantEqual(t, "places, lost, messages and durables", []int{len(report.Damage), report.Lost, report.Messages, report.Durables}, []int{1, 1, 2, 1})
	}

	s.Start()
	s.c = s.connect()
	wantEqual(t, "dropped", s.durable("keeper").Dropped, 1)
	if notice := s.subscribe("failures").Await(1)[0]; !bytes.Contains(notice.Data, []byte(`"damaged"`)) {
		t.Fatalf("the notice is %s", notice.Data)
	}
	if next := s.store("orders", 2, 3, 100)[0]; next <= ids[1] {
		t.Fatalf("ID %d follows %d", next, ids[1])
	}
	wantMessages(t, "the history", s.history("orders"), rig.Span(0, 3))
}

func TestCheckNeedsADirectory(t *testing.T) {
	if _, err := engine.CheckStore(engine.StoreConfig{Transient: true}, nil); err == nil {
		t.Fatal("a store in memory has passed a check")
	}
}

func TestALinkKeepsItsBacklogThroughTheLossOfTheCheckpoint(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.near.store("a", 0, 3, 100)
	b.wantCrossed(rig.Span(0, 3))
	b.cut()
	b.near.store("a", 3, 6, 100, queued)
	b.near.store("filler", 0, 1, 12<<20)
	_, err := b.near.c.Purge(b.near.ctx, "filler")
	rig.Check(t, err)
	config := b.near.Config.Store
	rig.Until(t, "the log no longer has the link's durable", func() bool {
		_, err := os.Stat(filepath.Join(config.Dir, "log", "00000000000000000001"))
		return err != nil
	})
	rig.Check(t, b.near.c.Close())
	b.near.Stop()

	rig.Check(t, os.Remove(filepath.Join(config.Dir, "checkpoint")))
	report, err := engine.RepairStore(config, nil)
	rig.Check(t, err)
	wantEqual(t, "durables", report.Durables, 0)
	b.near.Start()
	b.near.c = b.near.connect()
	b.mend()
	b.wantCrossed(rig.Span(0, 6))
}
