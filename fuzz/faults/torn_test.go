//go:build system

package faults

import (
	"bytes"
	varint "encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestTornTailHealsAtEveryOffset(t *testing.T) {
	const confirmed = 20
	s := newSite(t, t.TempDir()).startGated()
	s.register("orders")
	orders := newFeed("orders.new", 16)
	orders.publish(t, s.connect(), confirmed)
	segment, tail := killBeforeFsync(t, s, orders)
	whole := readFile(t, filepath.Join(s.dir, segment))
	t.Logf("the unconfirmed tail has %d bytes", len(whole)-tail)
	// Only its existence matters here, and copying it would take most of the time.
	rig.Check(t, os.WriteFile(filepath.Join(s.dir, "reserve"), nil, 0o600))

	for offset := tail; offset <= len(whole); offset++ {
		for how, torn := range map[string][]byte{
			"truncated": whole[:offset],
			"zeroed":    slices.Concat(whole[:offset], make([]byte, len(whole)-offset)),
		} {
			healed := t.Run(fmt.Sprintf("%s at %d", how, offset-tail), func(t *testing.T) {
				twin, orders := newSite(t, copyStore(t, s.dir)), orders.fork()
				rig.Check(t, os.WriteFile(filepath.Join(twin.dir, segment), torn, 0o600))
				orders.publish(t, twin.start().connect(), 1)
				// What follows the healed place must be readable by the next recovery.
				twin.kill()
				arrivals := twin.start().drain("orders").of(orders)
				orders.check(t, 0, arrivals)
				if kept, intact := len(arrivals) == len(orders.answers), bytes.Equal(torn, whole); kept != intact {
					t.Fatalf("the unconfirmed message is intact: %v; it was delivered: %v", intact, kept)
				}
			})
			if !healed {
				return
			}
		}
	}
}

// killBeforeFsync kills the broker once it has written the feed's next message,
// and returns the segment and the offset at which that write began.
func killBeforeFsync(t *testing.T, s *site, f *feed) (segment string, tail int) {
	t.Helper()
	isCommit := commitOf(f)
	var written atomic.Pointer[string]
	s.gate.set(func(c call) verdict {
		if isCommit(c) {
			written.Store(&c.synced)
			return hold
		}
		return pass
	})
	c, answered := s.connect(), make(chan error, 1)
	go func() { answered <- f.try(t.Context(), c, 1) }()
	rig.Until(t, "the message is written", func() bool { return written.Load() != nil })
	s.kill()
	if <-answered == nil {
		t.Fatal("a message was confirmed before its fsync")
	}

	path := *written.Load()
	starts := entryStarts(t, path)
	return filepath.Join("log", filepath.Base(path)), starts[len(starts)-1]
}

// entryStarts follows the sizes of a segment's entries, up to any padding.
func entryStarts(t *testing.T, segment string) (starts []int) {
	t.Helper()
	content := readFile(t, segment)
	for at := 0; at < len(content) && content[at] != 0; {
		size, n := varint.Uvarint(content[at:])
		starts, at = append(starts, at), at+n+int(size)
	}
	return starts
}

// commitOf recognises the fsyncs of a segment that has the feed's next message.
func commitOf(f *feed) func(call) bool {
	payload := rig.Numbered(len(f.answers), f.size)
	return func(c call) bool {
		if !c.isCommit() {
			return false
		}
		content, err := os.ReadFile(c.synced)
		return err == nil && bytes.Contains(content, payload)
	}
}
