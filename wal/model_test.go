package wal

import (
	"errors"
	"math"
	"os"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// model is a log, and a list of what it must hold.
type model struct {
	drive
	dir     string
	from    uint64    // where Recover starts
	entries []Entry   // confirmed, from there on
	doubts  [][]Entry // the start of one of these may follow them
	// restarted is the index of a Restart that crashed. Its segment may come and go until a Recover has ended.
	restarted uint64
}

// A failure prints the seed and the shortest history that leads to it.
func TestLogAgreesWithAListThroughFailuresAndCrashes(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		m := &model{dir: dir, from: 1, drive: drive{t: t, synced: durable{content: files{}}}}
		defer func() { kill(t, m.log); must(t, os.RemoveAll(dir)) }()
		m.open(t)
		t.Repeat(map[string]func(*rapid.T){
			"append": m.append, "append again": m.append, "append more": m.append,
			"roll": m.roll, "seal": m.seal, "checkpoint": m.checkpoint, "remove": m.remove,
			"cut": m.cut, "restart": m.restart, "reopen": m.reopen, "crash": m.crashNow, "": m.compare,
		})
		m.crashNow(t)
	})
}

func (m *model) next() uint64 { return m.from + uint64(len(m.entries)) }

// try runs an operation, during which the drive may fail or take the picture of a crash.
func (m *model) try(t *rapid.T, operation func() error) error {
	m.steps, m.failures = math.MaxInt, 0
	if rapid.IntRange(0, 2).Draw(t, "mishap") == 2 {
		m.steps, m.failures = rapid.IntRange(0, 5).Draw(t, "step"), rapid.SampledFrom([]int{0, 0, 1, 2, 3}).Draw(t, "failures")
	}
	err := operation()
	if failed := m.steps < 0 && m.crash == nil; failed {
		wantError(t, err, syscall.EIO)
	} else {
		must(t, err)
	}
	m.steps, m.failures = math.MaxInt, 0
	return err
}

// insist calls an operation again after an error.
func (m *model) insist(t *rapid.T, operation func() error) {
	if m.try(t, operation) != nil {
		must(t, operation())
	}
}

func (m *model) open(t *rapid.T) {
	l, err := Open(m.dir, Options{SegmentBytes: rapid.SampledFrom([]int{400, 150, 1, 5000}).Draw(t, "segment bytes")})
	must(t, err)
	m.attach(l)
	from, entries, doubts := m.from, m.entries, m.doubts
	if l.Tail() == m.restarted && m.restarted > 0 {
		from, entries, doubts = m.restarted, nil, nil
	}
	var got []Entry
	m.insist(t, func() (err error) { got, err = recoverFrom(l, from); return err })
	if m.crashed(t) {
		return
	}
	known := min(len(got), len(entries))
	wantEntries(t, got[:known], entries)
	if extra := got[known:]; len(extra) > 0 && !slices.ContainsFunc(doubts, func(doubt []Entry) bool {
		return slices.EqualFunc(extra, doubt[:min(len(extra), len(doubt))], func(a, b Entry) bool {
			return a.Index == b.Index && a.Term == b.Term && a.Marked == b.Marked && slices.Equal(a.Data, b.Data)
		})
	}) {
		t.Fatalf("%v came back, and should be gone", describe(extra))
	}
	m.from, m.entries, m.doubts, m.restarted = from, got, nil, 0
}

// crashed goes back to the picture, if one was taken, and opens the log from there.
func (m *model) crashed(t *rapid.T) bool {
	if m.crash == nil {
		return false
	}
	m.rewind(t)
	m.open(t)
	return true
}

func (m *model) rewind(t *rapid.T) {
	kill(t, m.log)
	if rapid.IntRange(0, 3).Draw(t, "only killed") < 3 {
		m.crash.cutPower(t)
	}
	m.crash.cached.restore(t, m.dir)
	m.synced, m.crash = m.crash.synced, nil
}

func (m *model) crashNow(t *rapid.T) {
	m.crash = m.picture()
	m.crashed(t)
}

func (m *model) reopen(t *rapid.T) {
	if m.try(t, m.log.Close) == nil && m.crash == nil {
		m.doubts = nil
	}
	if !m.crashed(t) {
		m.open(t)
	}
}

func (m *model) append(t *rapid.T) {
	want := make([]Entry, rapid.SampledFrom([]int{1, 1, 2, 4}).Draw(t, "entries"))
	for i := range want {
		want[i] = Entry{Index: m.next() + uint64(i), Term: rapid.Uint64Max(MaxTerm).Draw(t, "term"), Marked: rapid.Bool().Draw(t, "marked")}
		want[i].Data = noise(rapid.Byte().Draw(t, "data"), rapid.IntRange(0, 300).Draw(t, "size"))
	}
	got, n := slices.Clone(want), 0
	err := m.try(t, func() (err error) { n, err = m.log.AppendSome(got); return err })
	if m.crash != nil || errors.Is(err, ErrUncertain) {
		m.doubts = append(m.doubts, want)
	}
	if !m.crashed(t) && err == nil {
		m.entries, m.doubts = append(m.entries, got[:n]...), nil
	}
}

func (m *model) roll(t *rapid.T) {
	if err := m.try(t, m.log.Roll); !m.crashed(t) && err == nil && m.log.Tail() != m.next() {
		t.Fatalf("the tail is %d after Roll, not %d", m.log.Tail(), m.next())
	}
}

func (m *model) seal(t *rapid.T) {
	_ = m.try(t, m.log.Seal)
	m.crashed(t)
}

func (m *model) checkpoint(t *rapid.T) {
	n := rapid.IntRange(0, len(m.entries)).Draw(t, "entries")
	m.from, m.entries = m.from+uint64(n), m.entries[n:]
}

func (m *model) remove(t *rapid.T) {
	segments, err := m.log.Segments()
	must(t, err)
	if i := rapid.IntRange(0, len(segments)-1).Draw(t, "segment"); segments[i] >= m.log.Tail() {
		if m.log.Remove(segments[i]) == nil {
			t.Fatalf("segment %d was removed, and the tail is %d", segments[i], m.log.Tail())
		}
	} else if segments[i+1] <= m.from {
		must(t, m.log.Remove(segments[i]))
	}
}

func (m *model) cut(t *rapid.T) {
	keep := len(m.entries) - rapid.IntRange(0, len(m.entries)).Draw(t, "entries")
	m.insist(t, func() error { return m.log.CutTail(m.from + uint64(keep)) })
	dropped := m.entries[keep:]
	m.entries = slices.Clip(m.entries[:keep])
	for i, doubt := range m.doubts {
		m.doubts[i] = slices.Concat(dropped, doubt)
	}
	if m.doubts = append(m.doubts, dropped); !m.crashed(t) {
		m.doubts = nil
	}
}

func (m *model) restart(t *rapid.T) {
	index := m.next() + rapid.Uint64Range(2, 1000).Draw(t, "jump") // past any segment that a doubtful entry began
	m.insist(t, func() error { return m.log.Restart(index) })
	if m.restarted = index; !m.crashed(t) {
		m.from, m.entries, m.doubts, m.restarted = index, nil, nil, 0
	}
}

func (m *model) compare(t *rapid.T) {
	if m.log.Next() != m.next() {
		t.Fatalf("the next index is %d, not %d", m.log.Next(), m.next())
	}
	all := readFiles(t, m.dir)
	for _, e := range m.entries {
		file := all[segmentName(e.Segment)]
		if _, end := bounds(e); end > int64(len(file)) || !slices.Equal(file[e.Offset:end], e.Data) {
			t.Fatalf("entry %d is not at offset %d of segment %d", e.Index, e.Offset, e.Segment)
		}
	}
}
