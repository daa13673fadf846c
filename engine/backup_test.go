package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// backUp calls meanwhile, unless it is nil, once the backup has begun and before any of it is read.
func backUp(ctx context.Context, c *client.Conn, meanwhile func()) ([]byte, error) {
	var archive bytes.Buffer
	err := c.Backup(ctx, &archive, func(doneBytes, _ int64) {
		if doneBytes == 0 && meanwhile != nil {
			meanwhile()
		}
	})
	return archive.Bytes(), err
}

// restored returns the settings of a new directory that an archive has been restored into.
func restored(t *testing.T, archive []byte, config engine.StoreConfig) engine.StoreConfig {
	t.Helper()
	config.Dir = t.TempDir()
	rig.Check(t, errorOf(engine.Restore(rig.Context(t), bytes.NewReader(archive), config, nil)))
	return config
}

// purgeAndCompact removes all under "filler", and waits until the oldest segment has gone.
func (s *site) purgeAndCompact() {
	s.t.Helper()
	segments, err := filepath.Glob(filepath.Join(s.Config.Store.Dir, "log", "0*"))
	rig.Check(s.t, err)
	rig.Check(s.t, errorOf(s.c.Purge(s.ctx, "filler")))
	rig.Until(s.t, segments[0]+" has gone", func() bool { return errorOf(os.Stat(segments[0])) != nil })
}

// pinned counts the store's files that are deleted and still open. Only Linux shows any.
func (s *site) pinned() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, s.Config.Store.Dir+"/") && strings.HasSuffix(path, " (deleted)") {
			count++
		}
	}
	return count
}

func TestABackupUnderLoadHasAllThatWasConfirmed(t *testing.T) {
	rig.Alone(t, "it looks at the store's files")
	keyFile := filepath.Join(t.TempDir(), "key")
	rig.Check(t, os.WriteFile(keyFile, bytes.Repeat([]byte("5a"), 32), 0o600))
	s := newSite(t, engine.StoreConfig{LimitBytes: 4 << 20, KeyFile: keyFile})
	s.declare("d", "live")
	s.declare("holder", "filler")

	// Messages that nobody is owed keep the store at its mark, and so compacting.
	var (
		confirmed atomic.Int64
		load      sync.WaitGroup
	)
	ctx, stop := context.WithCancel(s.ctx)
	defer load.Wait()
	defer stop()
	publisher := s.connect()
	load.Go(func() {
		for n := 0; ; n++ {
			err := errors.Join(publisher.Publish(ctx, "churn", make([]byte, 16<<10), persistent), publisher.Publish(ctx, "live", rig.Numbered(n, 16), persistent))
			if err != nil {
				if ctx.Err() == nil {
					t.Error(err)
				}
				return
			}
			confirmed.Add(1)
		}
	})
	s.store("filler", 0, 50, 10_000)
	s.awaitLog("80% full")

	var (
		archives [][]byte
		before   []int
	)
	for _, meanwhile := range []func(){nil, nil, s.purgeAndCompact} {
		before = append(before, int(confirmed.Load()))
		archive, err := backUp(s.ctx, s.c, meanwhile)
		rig.Check(t, err)
		archives = append(archives, archive)
	}
	stop()
	rig.Until(t, "no file is pinned", func() bool { return s.pinned() == 0 })

	for i, archive := range archives {
		if bytes.Contains(archive, rig.Numbered(1, 64)) {
			t.Fatal("the backup has a message in plain text")
		}
		r := startSite(t, engine.Config{Store: restored(t, archive, engine.StoreConfig{KeyFile: keyFile})})
		owed := r.durable("d").Owed
		if owed < before[i] {
			t.Fatalf("backup %d has %d messages, and %d were confirmed before it", i, owed, before[i])
		}
		wantAll(t, r.subscribe("live", client.Durable("d")), rig.Span(0, owed))
		wantAll(t, r.subscribe("filler", client.Durable("holder")), rig.Span(0, 50))
	}
}

// hasSession connects as the MQTT client "m", without a clean session, and reports whether it had one.
func hasSession(t *testing.T, b *engine.Broker) bool {
	t.Helper()
	m := rig.Dial(t, b.MQTTAddr())
	m.Send([]byte("\x10\x0d\x00\x04MQTT\x04\x00\x00\x00\x00\x01m"))
	connack := make([]byte, 4)
	rig.Check(t, errorOf(io.ReadFull(m, connack)))
	rig.Check(t, m.Close())
	wantEqual(t, "the return code", connack[3], 0)
	return connack[2] == 1
}

func TestABackupHasPositionsSessionsRetainedValuesAndTheCatalog(t *testing.T) {
	rig.OwnTransport(t)
	t.Parallel()
	config := engine.Config{MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}}
	s := startSite(t, config)
	rig.Check(t, s.c.CreateTopic(s.ctx, client.Topic{Name: "a", MaxDeliveries: 7}))
	rig.Check(t, s.c.SetNamespace(s.ctx, codec.Namespace{Group: "fx"}, codec.Limits{Connections: 3}))
	s.addLink(client.Link{From: "x", To: "y"})
	s.declare("d", "a")
	s.store("a", 0, 3, 8)
	wantAll(t, s.subscribe("a", client.Durable("d")), rig.Span(0, 3))
	s.awaitOwed(0)
	s.store("a", 3, 5, 8)
	s.store("value", 5, 6, 8, client.Retain())
	wantEqual(t, "a session at first", hasSession(t, s.Broker), false)

	var lastID uint64
	archive, err := backUp(s.ctx, s.c, func() {
		lastID = s.store("a", 5, 6, 8)[0]
		rig.Check(t, s.c.CreateTopic(s.ctx, client.Topic{Name: "later"}))
	})
	rig.Check(t, err)
	config.Store = restored(t, archive, engine.StoreConfig{})
	r := startSite(t, config)
	wantAll(t, r.subscribe("a", client.Durable("d")), rig.Span(3, 5))
	values, err := r.c.Retained(r.ctx, ">")
	rig.Check(t, err)
	wantMessages(t, "the retained values", values, []int{5})
	topics, err := r.c.Topics(r.ctx)
	rig.Check(t, err)
	wantEqual(t, "topics", []any{len(topics), topics[0].MaxDeliveries}, []any{1, 7})
	namespaces, err := r.c.Namespaces(r.ctx)
	rig.Check(t, err)
	wantEqual(t, "fx's limit", find(namespaces, func(n codec.NamespaceInfo) bool { return n.Namespace.Group == "fx" }).Limits.Connections, 3)
	wantEqual(t, "the link", r.onlyLink().Name, "x -> y")
	wantEqual(t, "a session", hasSession(t, r.Broker), true)
	if id := r.store("a", 6, 7, 8)[0]; id <= lastID {
		t.Fatalf("the ID %d follows the original's %d", id, lastID)
	}
}

func TestARestoredLinkRepeatsNothingThatTheOriginalHasSent(t *testing.T) {
	b := newBridge(t, engine.Config{}, engine.Config{})
	b.cut()
	b.near.store("a", 0, 3, 8)
	archive, err := backUp(b.near.ctx, b.near.c, nil)
	rig.Check(t, err)
	b.mend()
	b.wantCrossed(rig.Span(0, 3))
	b.near.store("a", 3, 5, 8)
	b.wantCrossed(rig.Span(0, 5))
	rig.Check(t, b.near.c.Close())
	b.near.Stop()

	b.near = startSite(t, engine.Config{Store: restored(t, archive, engine.StoreConfig{})})
	b.near.store("a", 5, 7, 8)
	b.wantCrossed(rig.Span(0, 7))
}

func TestOnlyAnAdministratorTakesABackup(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Viewer: true, Read: codec.AllowAll()})
	archive, err := backUp(g.ctx, u, nil)
	wantRefusal(t, err, codec.CodeForbidden, "a backup is for administrators")

	g.set(func(u *client.User) { u.Admin, u.Viewer = true, false })
	more, err := backUp(g.ctx, u, func() { g.set(func(u *client.User) { u.Admin = false }) })
	wantRefusal(t, err, codec.CodeForbidden, "a backup is for administrators")
	wantEqual(t, "bytes", len(archive)+len(more), 0)

	archive, err = backUp(g.ctx, g.root, nil)
	rig.Check(t, err)
	g.Site = rig.NewSite(t, engine.Config{Store: restored(t, archive, engine.StoreConfig{})})
	rig.Check(t, g.login("u", passwordOf("u"), ""))
	wantError(t, "a wrong password", g.login("u", "guess", ""), client.ErrLogin)
}

func TestATransientBrokerRefusesABackup(t *testing.T) {
	rig.Alone(t, "a node cannot be transient")
	s := newSite(t, engine.StoreConfig{Transient: true})
	wantRefusal(t, errorOf(backUp(s.ctx, s.c, nil)), codec.CodeUnsupported, "in memory")
}

func TestAnAbandonedBackupPinsNothing(t *testing.T) {
	rig.Alone(t, "it looks at the store's files")
	t.Parallel()
	for name, c := range map[string]struct {
		patience time.Duration
		abandon  func(c *client.Conn, cancel func())
		want     error
	}{
		"cancelled": {0, func(_ *client.Conn, cancel func()) { cancel() }, context.Canceled},
		"closed":    {0, func(c *client.Conn, _ func()) { _ = c.Close() }, client.ErrClosed},
		"stalled":   {50 * time.Millisecond, nil, client.ErrUnfinished},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{LimitBytes: 4 << 20})
			s.store("filler", 0, 60, 10_000)
			s.SetBackupPatience(c.patience)
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			taker := s.connect()
			_, err := backUp(ctx, taker, func() {
				if s.purgeAndCompact(); c.abandon == nil {
					s.awaitLog("took nothing")
					return
				}
				wantError(t, "a second backup", errorOf(backUp(s.ctx, s.c, nil)), client.ErrBusy)
				wantError(t, "one on the same connection", errorOf(backUp(s.ctx, taker, nil)), client.ErrBusy)
				if errorOf(os.Stat("/proc/self/fd")) == nil && s.pinned() == 0 {
					t.Error("the backup keeps no file")
				}
				c.abandon(taker, cancel)
			})
			wantError(t, "the backup", err, c.want)
			s.awaitLog("a backup has ended early")
			rig.Until(t, "no file is pinned", func() bool { return s.pinned() == 0 })
			s.SetBackupPatience(0)
			rig.Check(t, errorOf(backUp(s.ctx, s.c, nil)))
		})
	}
}

func TestABackupDoesNotHoldUpAShutdown(t *testing.T) {
	rig.Alone(t, "it shuts one down")
	s := newSite(t, engine.StoreConfig{})
	s.store("filler", 0, 1, 2*codec.BackupPartBytes)
	_, err := backUp(s.ctx, s.connect(client.NoReconnect()), func() { rig.Check(t, s.Shutdown(s.ctx)) })
	wantError(t, "the backup", err, client.ErrDisconnected)
}

func TestABackupIsReadOnlyByItsOwnConnection(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	owner, other := rig.Greet(t, s.Addr()), rig.Greet(t, s.Addr())
	owner.Send(codec.Admin{Token: 1, Operation: codec.BeginBackup}.Append(nil))
	owner.Await(codec.TypeOK)
	read := codec.Admin{Token: 2, Operation: codec.ReadBackup, Backup: 1}.Append(nil)
	other.Send(slices.Concat(read, codec.Admin{Token: 3, Operation: codec.EndBackup, Backup: 1}.Append(nil)))
	wantEqual(t, "the refusals", []codec.Code{other.AwaitError().Code, other.AwaitError().Code}, []codec.Code{codec.CodeNotFound, codec.CodeNotFound})

	owner.Send(slices.Concat(read, read))
	if chunk := rig.Expect(owner, codec.TypeChunk, codec.ParseChunk); !bytes.HasPrefix(chunk.Data, []byte("backup.json")) {
		t.Fatalf("the backup starts with %.20q", chunk.Data)
	}
	wantEqual(t, "a read beyond the end", owner.AwaitError().Code, codec.CodeNotFound)
}
