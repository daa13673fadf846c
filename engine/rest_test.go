package engine_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// contents returns all files under a directory, but those of some names, back to back.
func contents(t *testing.T, dir string, except ...string) (all []byte) {
	t.Helper()
	rig.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains(except, entry.Name()) {
			var data []byte
			data, err = os.ReadFile(path)
			all = append(all, data...)
		}
		if errors.Is(err, fs.ErrNotExist) { // the broker has cleaned it up meanwhile
			return nil
		}
		return err
	}))
	return all
}

// keyFile has a key of each digit.
func keyFile(t *testing.T, digits ...string) string {
	path, text := filepath.Join(t.TempDir(), "keys"), ""
	for _, digit := range digits {
		text += strings.Repeat(digit, 64) + "\n"
	}
	rig.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEncryptionLeavesNoPayloadOnDisk(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"without a key": "", "with a key": keyFile(t, "a")} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{KeyFile: keys, LimitBytes: smallStore})
			s.declare("d", "a")
			sizes := []int{64, 100_000}
			for n, size := range sizes {
				s.store("a", n, n+1, size)
			}
			for range 2 {
				s.restart()
				files := contents(t, s.Config.Store.Dir)
				for n, size := range sizes {
					if found := bytes.Contains(files, rig.Numbered(n, size)[:64]); found != (keys == "") {
						t.Errorf("payload %d is on disk: %v", n, found)
					}
				}
				s.trickle("other") // which moves them out of the log
			}
			wantAll(t, s.subscribe("a", client.Durable("d")), []int{0, 1})
		})
	}
}

func TestKeysCanBeRotated(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	for n, keys := range []string{"", keyFile(t, "a"), keyFile(t, "b", "a")} {
		s.Stop()
		s.log.forget()
		s.Config.Store.KeyFile = keys
		s.restart()
		s.store("a", n, n+1, 100)
	}
	s.awaitFirstKey()
	s.Stop()
	before := contents(t, s.Config.Store.Dir)
	for what, keys := range map[string]string{"no key": "", "only the old": keyFile(t, "a"), "a stranger's": keyFile(t, "c")} {
		config := s.Config
		config.Store.KeyFile = keys
		if b, err := engine.Start(config); err == nil {
			t.Errorf("it starts with %s, and closes with %v", what, b.Close())
		} else if !strings.Contains(err.Error(), "key") {
			t.Errorf("with %s: %v", what, err)
		}
	}
	if !bytes.Equal(contents(t, s.Config.Store.Dir), before) {
		t.Error("a start that was refused changed the directory")
	}
	if bytes.Contains(before, rig.Numbered(0, 100)) {
		t.Error("what was stored without a key is still readable")
	}
	s.Config.Store.KeyFile = keyFile(t, "b")
	s.restart()
	wantAll(t, s.subscribe("a", client.Durable("d")), rig.Span(0, 3))
}

func TestCompressionAtRestSavesRoom(t *testing.T) {
	t.Parallel()
	payload := bytes.Repeat([]byte("md.AAPL 187.25 "), 200)
	for name, config := range map[string]engine.StoreConfig{
		"s2": {Compression: codec.S2}, "zstd": {Compression: codec.Zstd}, "s2 under a key": {Compression: codec.S2, KeyFile: keyFile(t, "a")},
	} {
		t.Run(name, func(t *testing.T) {
			const count = 200
			s := newSite(t, config)
			for range count {
				rig.Check(t, errorOf(s.c.PublishAsync(s.ctx, "a", payload, persistent)))
			}
			rig.Check(t, s.c.Publish(s.ctx, "a", payload, persistent, client.Compress(client.Zstd)))
			s.store("b", 0, 2, 20_000) // which does not compress
			s.Config.Store.Compression = codec.Uncompressed
			s.restart()
			if size := len(bytes.ReplaceAll(contents(t, s.Config.Store.Dir, "reserve"), []byte{0}, nil)); size > count*len(payload)/4 {
				t.Errorf("the files have %d bytes", size)
			}
			wantEqual(t, "the payloads", each(s.history("a"), func(m *client.Message) bool { return bytes.Equal(m.Data, payload) }), slices.Repeat([]bool{true}, count+1))
			wantMessages(t, "the others", s.history("b"), []int{0, 1})
		})
	}
}

func TestADataDirectoryIsPrivateAndHasOneBroker(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s := newSite(t, engine.StoreConfig{Dir: dir})
	s.store("a", 0, 1, 8)
	if b, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", Store: s.Config.Store}); err == nil {
		t.Errorf("a second broker starts, and closes with %v", b.Close())
	} else if !strings.Contains(err.Error(), dir) {
		t.Errorf("the error does not name the directory: %v", err)
	}
	wantMessages(t, "the history", s.history("a"), []int{0})
	s.Stop()
	rig.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestTransientModeTouchesNoDisk(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	c := rig.Connect(t, rig.Broker(t, engine.Config{Store: engine.StoreConfig{Transient: true}}).Addr())
	in := rig.Subscribe(t, c, "a", client.Durable("d"))
	storeAsync(t, c, "a", 0, 200, 100_000)
	wantAll(t, in, rig.Span(0, 200))
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil {
		t.Errorf("got %v, %v", entries, err)
	}
}

func TestAConfirmSaysWhetherItComesFromMemory(t *testing.T) {
	rig.Alone(t, "it is about a transient store")
	eachStore(t, engine.StoreConfig{}, func(t *testing.T, s *site) {
		transient := s.Config.Store.Transient
		r := s.keyed("a", "k", 0)
		info, err := s.c.Store(s.ctx)
		if err != nil || r.Transient() != transient || info.Transient != transient || info.Messages != 1 || info.Bytes == 0 {
			t.Errorf("the confirm is transient: %v; the store is %+v, %v", r.Transient(), info, err)
		}
		s.restart()
		wantEqual(t, "gone with the broker", len(s.history("a")) == 0, transient)
	})
}

func TestIDsRiseAcrossRestarts(t *testing.T) {
	eachStore(t, engine.StoreConfig{}, func(t *testing.T, s *site) {
		began := time.Now()
		var ids []uint64
		for range 3 {
			ids = append(ids, s.store("a", 0, 20_000, 8)...) // more than one millisecond's counter holds
			rig.Check(t, errorOf(s.c.Purge(s.ctx, "a")))
			s.restart()
		}
		if !slices.IsSorted(ids) || len(slices.Compact(ids)) != 60_000 {
			t.Error("the IDs do not rise")
		}
		if at := codec.IDTime(ids[0]); at.Before(began.Truncate(time.Millisecond)) || at.After(time.Now()) {
			t.Errorf("the first is from %v, and the test began at %v", at, began)
		}
	})
}

// What a client remembers of the messages that it has had must not match those of the next broker.
func TestAClientOutlivesATransientBroker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	proxy := rig.NewProxy(t, s.Addr())
	c := rig.Connect(t, proxy.Addr())
	inboxes := []*rig.Inbox{rig.Subscribe(t, c, "jobs", client.Prefetch(10)), rig.Subscribe(t, c, "jobs", client.FromStart())}
	proxy.Mute()
	s.store("jobs", 0, 3, 8, queued)
	for _, in := range inboxes {
		in.Await(3)
	}
	proxy.Cut()
	s.restart()
	s.store("jobs", 3, 9, 8, queued)
	proxy.Mend()
	s.awaitDone()
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, 9))
	}
}

func TestARotationEndsInAnEmptyStoreToo(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("a", 0, 1, 100)
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "a")))
	s.Config.Store.KeyFile = keyFile(t, "a")
	s.restart()
	s.awaitFirstKey()
}
