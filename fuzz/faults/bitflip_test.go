//go:build system

package faults

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// flip is a bit to damage, and the most messages that this may cost.
type flip struct {
	file    string
	offset  int
	mayLose int
}

func TestFlippedBitIsReportedNeverDeliveredAndRepaired(t *testing.T) {
	s, orders := agedStore(t)
	inSide, inLog := placesOf(t, s.dir, "side", orders), placesOf(t, s.dir, "log", orders)
	// The last message is left alone: until it is sealed, damage there looks like a torn write.
	recent := inLog[len(inLog)-2]
	indexes := numberedFiles(t, s.dir, "index")
	flips := map[string]flip{
		"old message in the log":    inLog[0],
		"recent message in the log": recent,
		"head of a log entry":       {recent.file, entryStart(t, filepath.Join(s.dir, recent.file), recent.offset), 1},
		"message in a side file":    inSide[len(inSide)/2],
	}
	for name, file := range map[string]string{"checkpoint": "checkpoint", "index file": indexes[len(indexes)-1]} {
		size := len(readFile(t, filepath.Join(s.dir, file)))
		flips["start of the "+name] = flip{file, 0, 0}
		flips["middle of the "+name] = flip{file, size / 2, 0}
		flips["end of the "+name] = flip{file, size - 1, 0}
	}
	for name, f := range flips {
		t.Run(name+", served", func(t *testing.T) { checkServedDamaged(t, f.applyToCopy(t, s), orders, f) })
		t.Run(name+", repaired", func(t *testing.T) { checkRepaired(t, f.applyToCopy(t, s), orders.fork(), f) })
	}
}

// agedStore returns a killed broker whose durable "orders" is owed messages in
// side files, and in the log both before and after the checkpoint. No two of
// them share an entry of the log.
func agedStore(t *testing.T) (*site, *feed) {
	t.Helper()
	s := newSite(t, t.TempDir(), "--store-limit", "8MiB").start()
	s.register("orders")
	c := s.connect()
	orders, litter := newFeed("orders.new", 200), make([]byte, 128*kib)
	for len(orders.answers) < 200 {
		orders.publish(t, c, 1)
		rig.Check(t, c.Publish(rig.Context(t), "litter", litter, client.Persistent()))
	}
	s.stop()
	c = s.start().connect()
	for range 5 {
		orders.publish(t, c, 1)
	}
	s.kill()
	s.checkIntact()
	return s, orders
}

// placesOf finds the messages that have their only copy in a file of one kind.
func placesOf(t *testing.T, dir, kind string, f *feed) (places []flip) {
	t.Helper()
	contents := map[string][]byte{}
	for _, file := range slices.Concat(numberedFiles(t, dir, "log"), numberedFiles(t, dir, "side")) {
		contents[file] = readFile(t, filepath.Join(dir, file))
	}
	for n := range f.answers {
		payload := rig.Numbered(n, f.size)
		var copies []flip
		for file, content := range contents {
			if at := bytes.Index(content, payload); at >= 0 {
				copies = append(copies, flip{file, at + f.size/2, 1})
			}
		}
		if len(copies) == 1 && filepath.Dir(copies[0].file) == kind {
			places = append(places, copies[0])
		}
	}
	if len(places) < 2 {
		t.Fatalf("only %d messages are in %s/", len(places), kind)
	}
	return places
}

// entryStart returns the start of the log entry that covers an offset.
func entryStart(t *testing.T, segment string, offset int) (start int) {
	t.Helper()
	for _, at := range entryStarts(t, segment) {
		if at <= offset {
			start = at
		}
	}
	return start
}

func (f flip) applyToCopy(t *testing.T, original *site) *site {
	t.Helper()
	s := newSite(t, copyStore(t, original.dir), original.flags...)
	path := filepath.Join(s.dir, f.file)
	content := readFile(t, path)
	content[f.offset] ^= 0x10
	rig.Check(t, os.WriteFile(path, content, 0o600))
	return s
}

// checkNamedIn checks that a text names the file, and the start of a stretch that has the bit.
func (f flip) checkNamedIn(t *testing.T, text string) {
	t.Helper()
	for _, match := range regexp.MustCompile(f.file+`.*?offset\W+(\d+)`).FindAllStringSubmatch(text, -1) {
		if offset, err := strconv.Atoi(match[1]); err == nil && offset <= f.offset && (f.mayLose == 0 || f.offset-offset < kib) {
			return
		}
	}
	t.Fatalf("the damage at offset %d of %s is not named in:\n%s", f.offset, f.file, text)
}

// checkSaved returns how many messages are lost, if that is all that went wrong.
func (f flip) checkSaved(t *testing.T, orders *feed, r *reader) int {
	t.Helper()
	found := orders.audit(0, r.of(orders))
	if missing := len(found[lost]); missing > f.mayLose || len(found) > min(missing, 1) {
		t.Fatalf("want at most %d lost: %v", f.mayLose, found)
	}
	return len(found[lost])
}

// checkServedDamaged checks that a broker either refuses to start, or reports what it cannot deliver.
func checkServedDamaged(t *testing.T, s *site, orders *feed, f flip) {
	before := inventory(t, s.dir)
	if s.launch(); !s.comesUp() {
		t.Log("the broker refuses to start")
		if s.awaitExit() == 0 || !strings.Contains(s.log(), "gannet store repair") {
			t.Fatal("want a failure that advises gannet store repair")
		}
		f.checkNamedIn(t, s.log())
		checkUnchanged(t, s.dir, before)
		return
	}
	r := s.drainAllBut("orders", f.mayLose) // what cannot be read stays owed until a repair
	if f.checkSaved(t, orders, r) > 0 && !errors.Is(r.err(), client.ErrDamaged) {
		t.Fatalf("a message was skipped, and the subscriber was told: %v", r.err())
	}
	s.stop()
	f.checkNamedIn(t, s.log())
}

func checkRepaired(t *testing.T, s *site, orders *feed, f flip) {
	f.checkNamedIn(t, checkRefuses(t, s.dir, []string{"store", "check", "--data", s.dir}))
	if status, printed := finish(t, "store", "repair", "--data", s.dir, "--yes"); status != 0 {
		t.Fatalf("store repair ended with status %d:\n%s", status, printed)
	}
	s.checkIntact()
	orders.publish(t, s.start().connect(), 5)
	s.kill()
	r := s.start().drain("orders")
	t.Logf("%d of %d messages are lost", f.checkSaved(t, orders, r), len(orders.answers))
	rig.Check(t, r.err())
}
