package mend

import (
	"bytes"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	limitBytes   = partition.MinLimitBytes
	segmentBytes = limitBytes / 16
)

var space = store.KeyOf(route.Name{})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// nobody is the audience and the publisher of a partition under test.
type nobody struct{}

func (nobody) Gather()                                  {}
func (nobody) Applied(*store.Effects)                   {}
func (nobody) Answered()                                {}
func (nobody) Hears(store.SpaceKey, codec.Address) bool { return false }
func (nobody) Eviction(*store.Subject) codec.Eviction   { return codec.EvictionNormal }
func (nobody) Claims() []*queue.Set                     { return nil }
func (nobody) Confirm(codec.Confirm)                    {}
func (nobody) Refuse(codec.Refuse)                      {}

func writeKey(t testing.TB, digit string) string {
	path := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(path, []byte(strings.Repeat(digit, 64)), 0o600))
	return path
}

func openPartition(t testing.TB, c Config) (*partition.Partition, error) {
	config := partition.Config{
		Dir: c.Dir, KeyFile: c.KeyFile, LimitBytes: limitBytes, TTL: 24 * time.Hour, KeyWindow: time.Minute, Logger: slog.New(slog.DiscardHandler),
	}
	if c.KeyFile != "" {
		config.Compression = codec.S2
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "format")); err == nil { // a sparse reserve saves writing one
		reserve := filepath.Join(c.Dir, "reserve")
		must(t, os.WriteFile(reserve, nil, 0o600))
		must(t, os.Truncate(reserve, 8<<20))
	}
	return partition.Open(config)
}

// author fills a store in which the durable "keeper" is owed "orders", and "jobs" is a queue.
type author struct {
	*partition.Partition
	t      testing.TB
	random *rand.ChaCha8
	// history has the messages from before cleaning up.
	history map[uint64]message
}

// compose has an author work on a store. Its clock moves only when it sleeps, so
// no timer splits an entry or tidies the files, however slow the machine is.
func compose(t *testing.T, c Config, work func(*author)) {
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		p, err := openPartition(t, c)
		must(t, err)
		p.Start(nobody{})
		defer func() { must(t, p.Close()) }()
		a := &author{Partition: p, t: t, random: rand.NewChaCha8([32]byte{}), history: map[uint64]message{}}
		a.note(store.AppendPutDurable(nil, space, &codec.Durable{Name: "keeper", Filters: []string{"orders"}}, "", true, 0))
		a.commit()
		work(a)
	})
}

func (a *author) note(record []byte) {
	a.Lock()
	defer a.Unlock()
	a.Note(record)
}

func (a *author) next() mark {
	a.Lock()
	defer a.Unlock()
	return mark{a.State.NextNumber, a.State.NextID}
}

func (a *author) noise(size int) []byte {
	data := make([]byte, size)
	_, _ = a.random.Read(data)
	return data
}

func frame(subject string, payload []byte) []byte {
	e := codec.Envelope{
		Address: codec.AppendSubject(nil, subject), Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority),
		Any: subject == "jobs", BodyBytes: len(payload), Split: len(payload) > codec.MaxPacketBytes,
	}
	if subject != "litter" {
		e.Notify = []byte("failures")
	}
	return append(e.Append(nil), payload...)
}

// proposal becomes one record.
func proposal(subject string, payloads ...[]byte) partition.Proposal {
	var frames []byte
	for _, payload := range payloads {
		frames = append(frames, frame(subject, payload)...)
	}
	return partition.Proposal{Publisher: nobody{}, Space: space, Count: len(payloads), Subjects: len(payloads), Messages: queue.Copy(frames), Bytes: len(frames)}
}

// commit makes one entry of the log, from the notes since the last and the proposals.
func (a *author) commit(proposals ...partition.Proposal) {
	a.Propose(proposals)
	synctest.Wait()
}

// forge returns a publish record for a payload to hold.
func forge(t testing.TB, at mark, subject string, payload []byte) []byte {
	packer, err := disk.NewPacker("", codec.Uncompressed)
	must(t, err)
	p := store.Publish{Number: at.number, ID: at.id, TTL: time.Hour, Space: space, Messages: frame(subject, payload)}
	return p.Append(nil, packer)
}

var removeAll = store.AppendRemove(nil, store.Purged, 0, []codec.Span{queue.Everything})

// traffic commits entries with an acknowledgement and three records each. The payload
// of the first holds notes, a record that poses as it, and a copy of an earlier one.
func (a *author) traffic(entries, payloadBytes int) {
	var earlier []byte
	for i := range entries {
		if i == entries/2 { // the IDs jump here, and follow on each other elsewhere
			time.Sleep(time.Millisecond)
		}
		next, job := a.next(), a.noise(payloadBytes)
		a.note(store.AppendAck(nil, space, "keeper", []codec.Span{{From: next.number - 1, To: next.number}}))
		posing := forge(a.t, next, "orders", []byte("forged"))
		a.commit(
			proposal("orders", slices.Concat(a.noise(40), removeAll, posing, bytes.Repeat([]byte("-"), 40), earlier, removeAll)),
			proposal("jobs", job),
			proposal("orders", a.noise(payloadBytes), a.noise(20), a.noise(30)),
		)
		next = a.next()
		earlier = forge(a.t, mark{next.number - 4, next.id - 4}, "jobs", job)
	}
}

// compact has the store clean up and make a checkpoint, by offering it more than it has room for.
func (a *author) compact() {
	a.Lock()
	readAll(a.Partition, a.history)
	a.Unlock()
	a.commit(proposal("litter", make([]byte, limitBytes*7/8-1024)))
}

// newSpecimen returns a store with messages in a side file, in a segment before
// the checkpoint, and in two segments after it.
func newSpecimen(t *testing.T, keyFile string) *specimen {
	c := Config{Dir: t.TempDir(), KeyFile: keyFile}
	var history map[uint64]message
	compose(t, c, func(a *author) {
		a.traffic(4, 100)
		a.commit(proposal("litter", a.noise(segmentBytes)))
		a.traffic(4, 2000)
		a.compact()
		a.traffic(4, 100)
		a.commit(proposal("orders", a.noise(segmentBytes)))
		a.traffic(4, 100)
		history = a.history
	})
	s := capture(t, c)
	maps.Copy(s.ever, history)
	if len(s.named("side/")) != 1 || len(s.named("index/")) != 2 || len(s.named("log/0")) != 3 {
		t.Fatalf("the specimen has the files %v", s.named(""))
	}
	return s
}

// bothSpecimens runs a test on a plain store, and on a compressed and encrypted one.
func bothSpecimens(t *testing.T, test func(*testing.T, *specimen)) {
	t.Run("plain", func(t *testing.T) { test(t, newSpecimen(t, "")) })
	t.Run("encrypted", func(t *testing.T) { test(t, newSpecimen(t, writeKey(t, "1"))) })
}
