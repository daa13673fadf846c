package mend

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// message is what a broker that starts knows of one.
type message struct {
	id             uint64
	frame          []byte // nil if it cannot be read
	owed, retained bool
	space          route.Name
	// address and original are what the index says.
	address, original string
	file              string
	offset, end       int // of its record
}

// view is what such a broker knows.
type view struct {
	messages map[uint64]message // by number
	next     mark
	dropped  int
	notices  []store.Notice
	durables int
	// retries has the retry count and the failures of each durable with one.
	retries map[string][2]int
	// sessions spells out each, by name.
	sessions map[string]string
}

func readAll(p *partition.Partition, into map[uint64]message) {
	reader := p.NewReader()
	for row := range p.State.Rows(queue.Everything) {
		m := message{id: row.ID(), owed: row.Owed(), retained: p.State.IsRetained(row), file: row.File().Name.String(), offset: int(row.Offset())}
		subject := p.State.Subject(row)
		m.space, m.address, m.original = subject.Space.Name, string(subject.Address), string(subject.Original())
		if r, err := reader.Find(partition.Locate(row), row.Number()); err == nil {
			m.frame = bytes.Clone(r.Bytes)
		}
		into[row.Number()] = m
	}
}

// look starts a partition, and reads all of its messages.
func look(t testing.TB, c Config) (view, error) {
	p, err := openPartition(t, c)
	if err != nil {
		return view{}, err
	}
	v := view{messages: map[uint64]message{}, next: mark{p.State.NextNumber, p.State.NextID}, notices: slices.Clone(p.State.Notices), durables: p.State.DurableCount()}
	readAll(p, v.messages)
	v.retries, v.sessions = map[string][2]int{}, map[string]string{}
	for d := range p.State.Durables() {
		if v.dropped += int(d.Lost.Dropped); d.RetryCount != nil {
			v.retries[d.Name] = [2]int{*d.RetryCount, d.Failures}
		}
		if d.Session != nil {
			v.sessions[d.Name] = spellSession(d)
		}
	}
	p.State.Notices = nil // or it would publish them
	p.Start(nobody{})
	return v, p.Close()
}

// specimen is a sound store.
type specimen struct {
	files
	view
	keyFile string
	// ever has its messages, and those that have been removed.
	ever map[uint64]message
}

func capture(t testing.TB, c Config) *specimen {
	s := &specimen{files: readFiles(t, c.Dir), keyFile: c.KeyFile}
	var err error
	s.view, err = look(t, c)
	must(t, err)
	for number, m := range s.messages {
		m.end = m.offset + store.RecordBytes(s.files[m.file][m.offset:])
		s.messages[number] = m
	}
	s.ever = maps.Clone(s.messages)
	return s
}

// plant writes a version of the specimen to a new directory.
func (s *specimen) plant(t testing.TB, version files) Config {
	dir := t.TempDir()
	for _, name := range []string{"log", "side", "index"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	for path, content := range version {
		must(t, os.WriteFile(filepath.Join(dir, path), content, 0o600))
	}
	return Config{Dir: dir, KeyFile: s.keyFile}
}

// in returns the numbers of a file's messages, in order.
func (s *specimen) in(file string) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.messages)), func(number uint64) bool { return s.messages[number].file != file })
}

// touched returns the messages whose records differ in a version.
func (s *specimen) touched(version files) (numbers []uint64) {
	for number, m := range s.messages {
		if file := version[m.file]; len(file) < m.end || !bytes.Equal(file[m.offset:m.end], s.files[m.file][m.offset:m.end]) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// lostIn returns the messages that a view lacks. All that it can read must be true.
func (s *specimen) lostIn(t testing.TB, v view) (numbers []uint64) {
	t.Helper()
	for number, got := range v.messages {
		switch want := s.ever[number]; {
		case got.frame == nil:
		case got.id != want.id || !bytes.Equal(got.frame, want.frame):
			t.Fatalf("message %d is %.80q with ID %d, not %.80q with ID %d", number, got.frame, got.id, want.frame, want.id)
		case got.space != want.space || got.address != want.address || got.original != want.original:
			t.Fatalf("message %d is under %q from %q in %q, not %q from %q in %q", number, got.address, got.original, got.space, want.address, want.original, want.space)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.messages)), func(number uint64) bool { return v.messages[number].frame != nil })
}

// outcome is what a repair has made of a version.
type outcome struct {
	Report
	view
	dir  string
	lost []uint64
}

// repair checks and repairs a version, and asserts all that holds for any damage.
func (s *specimen) repair(t testing.TB, version files) outcome {
	t.Helper()
	c := s.plant(t, version)
	before := inventory(t, c.Dir)
	checked, err := Check(c)
	must(t, err)
	if !slices.Equal(before, inventory(t, c.Dir)) {
		t.Fatal("a check has changed the directory")
	}
	report, err := Repair(c)
	must(t, err)
	if fmt.Sprint(report) != fmt.Sprint(checked) {
		t.Fatalf("a check found %v, and the repair %v", checked, report)
	}
	if len(report.Damage) == 0 && !slices.Equal(before, inventory(t, c.Dir)) {
		t.Fatal("a repair has changed a sound directory")
	}
	return s.judge(t, c, report)
}

// judge asserts that a directory is sound, and holds what a report says.
func (s *specimen) judge(t testing.TB, c Config, report Report) outcome {
	t.Helper()
	again, err := Check(c)
	must(t, err)
	if len(again.Damage) > 0 || again.Lost > 0 || again.Messages != report.Messages || again.Durables != report.Durables {
		t.Fatalf("after a repair that found %v, a check finds %v", report, again)
	}
	v, err := look(t, c)
	must(t, err)
	o := outcome{Report: report, view: v, dir: c.Dir, lost: s.lostIn(t, v)}
	for number, m := range v.messages {
		if m.frame == nil {
			t.Fatalf("message %d cannot be read after a repair that found %v", number, report)
		}
	}
	if report.Messages != len(v.messages) || report.Lost > len(s.ever)-len(v.messages) {
		t.Fatalf("%d messages are left and %d are gone, but the report is %v", len(v.messages), len(o.lost), report)
	}
	if len(report.Damage) > 0 && !s.next.atMost(v.next) {
		t.Fatalf("the store goes on at %v, but had reached %v", v.next, s.next)
	}
	return o
}

func (o *outcome) wantLost(t testing.TB, atMost []uint64, more int) {
	t.Helper()
	if extra := slices.DeleteFunc(slices.Clone(o.lost), func(n uint64) bool { return slices.Contains(atMost, n) }); len(extra) > more {
		t.Fatalf("the intact messages %v are lost to %v", extra, o.Damage)
	}
}

func (o *outcome) wantSaid(t testing.TB, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(o.Damage), words) {
		t.Fatalf("%q is not in the report %v", words, o.Damage)
	}
}
