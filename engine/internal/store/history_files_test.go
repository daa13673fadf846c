package store_test

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// placed is a record in a file, and the numbers of its messages.
type placed struct {
	store.Place
	record  []byte
	numbers codec.Span
}

// file is a segment or a side file. None is ever deleted, so any restart finds what it needs.
type file struct {
	publishes []placed
	end       int64
	// The store estimates with these: the bytes of the records, and the sizes of all rows.
	recordBytes, totalSize int64
	// index is written at the first checkpoint that names the file.
	index []byte
}

func keyFor(f disk.File) disk.KeyID { return disk.KeyID(f.Number % 3) }

func (f *file) add(t failer, name disk.File, record []byte) placed {
	entry := placed{Place: store.Place{File: name, Key: keyFor(name), Offset: f.end, Bytes: len(record)}, record: record}
	if f.end += int64(len(record)); !store.Record(record).IsPublish() {
		return entry
	}
	p, err := parsePublish(record)
	must(t, err)
	entry.numbers = codec.Span{From: p.Number, To: p.Number}
	for rest := p.Messages; len(rest) > 0; {
		var m store.Message
		rest, err = m.Parse(rest)
		must(t, err)
		entry.numbers.To += uint64(m.Subjects())
		f.totalSize += int64(m.Subjects() * len(m.Bytes))
	}
	f.publishes, f.recordBytes = append(f.publishes, entry), f.recordBytes+int64(len(record))
	return entry
}

func (h *history) roll() {
	h.tail++
	h.files[segment(h.tail)] = new(file)
}

func (h *history) finished(f *store.File) bool { return f.Name != segment(h.tail) }

func (h *history) forget() {
	var kept []*store.File
	done := map[*store.File]bool{}
	for _, f := range h.state.Files() {
		if done[f] = h.finished(f) && !h.oneIn(4); f.Live > 0 || !done[f] {
			kept = append(kept, f)
		}
	}
	if h.state.Forget(func(f *store.File) bool { return done[f] }); !slices.Equal(h.state.Files(), kept) {
		h.t.Fatalf("%d files are left, want %d", len(h.state.Files()), len(kept))
	}
}

// compaction is a side file that is being written, while other things go on.
type compaction struct {
	old   []*store.File
	side  *store.File
	moves []store.Move
}

func (h *history) compact() {
	c := h.compaction
	if h.compaction = nil; c == nil {
		h.beginCompaction()
		return
	}
	f := h.files[c.side.Name]
	f.totalSize = 0
	for _, old := range c.old {
		for r := range h.state.Rows(old.Span()) {
			f.totalSize += int64(r.Size())
		}
	}
	h.state.Replace(c.old, c.side, f.recordBytes, c.moves)
	if files := h.state.Files(); slices.ContainsFunc(c.old, func(old *store.File) bool { return slices.Contains(files, old) }) {
		h.t.Fatalf("a file is still there after it was replaced")
	}
}

func (h *history) beginCompaction() {
	files := slices.DeleteFunc(slices.Clone(h.state.Files()), func(f *store.File) bool { return !h.finished(f) })
	if len(files) == 0 {
		return
	}
	files = files[h.random(len(files)):]
	name, side := disk.File{Kind: disk.Side, Number: uint64(len(h.files))}, new(file)
	c := &compaction{old: files[:1+h.random(len(files))], side: &store.File{Name: name, Key: keyFor(name)}}
	for _, old := range c.old {
		live := h.state.LiveIn(old)
		for _, entry := range h.files[old.Name].publishes {
			if !live.First(entry.numbers).Empty() {
				c.moves = append(c.moves, store.Move{Number: entry.numbers.From, Offset: side.add(h.t, name, entry.record).Offset})
			}
		}
	}
	h.files[name], h.compaction = side, c
}

func (h *history) takeCheckpoint() {
	h.roll()
	h.checkpoint = h.state.AppendCheckpoint(nil, store.Position{Entry: uint64(len(h.log)), Key: 7})
	for _, f := range h.state.Files() {
		if h.files[f.Name].index == nil {
			h.files[f.Name].index = f.AppendIndex(nil)
		}
	}
}

func (h *history) restart() {
	if h.checkpoint != nil && !h.oneIn(5) {
		h.restore()
		return
	}
	h.checkpoint = nil
	for _, f := range h.files {
		f.index = nil
	}
	h.replay(store.New(), h.log)
}

func (h *history) restore() {
	r, err := store.Restore(h.checkpoint)
	must(h.t, err)
	for _, f := range r.Files() {
		stored := h.files[f.Name]
		if stored.index != nil && !h.oneIn(3) {
			must(h.t, f.ParseIndex(stored.index))
			continue
		}
		for _, entry := range stored.publishes {
			p, err := parsePublish(entry.record)
			must(h.t, err)
			must(h.t, r.Describe(f, &p, entry.Offset))
		}
		stored.index = pick(h, stored.index, nil)
	}
	s, missing, err := r.Finish()
	if must(h.t, err); missing != 0 || r.Key != 7 {
		h.t.Fatalf("%d messages are missing, and the key is %v", missing, r.Key)
	}
	h.replay(s, h.log[r.Entry:])
}

func (h *history) replay(s *store.State, log []placed) {
	h.state, h.compaction = s, nil
	for _, entry := range log {
		must(h.t, apply(s, entry.record, entry.Place, &h.fx))
	}
	h.fx.Reset()
}

// checkFiles checks that each row leads to its record, and what the files count.
func (h *history) checkFiles() {
	rows := 0
	for _, f := range h.state.Files() {
		stored, set := h.files[f.Name], h.state.LiveIn(f)
		var numbers []uint64
		var live, owed int64
		for r := range h.state.Rows(f.Span()) {
			if r.File() != f || !slices.ContainsFunc(stored.publishes, func(p placed) bool { return p.Offset == r.Offset() && !p.numbers.Within(r.Span()).Empty() }) {
				h.t.Fatalf("message %d of %v is not in %v at %d", r.Number(), f.Name, r.File().Name, r.Offset())
			}
			if numbers, live = append(numbers, r.Number()), live+int64(r.Size()); r.Owed() {
				owed += int64(r.Size())
			}
		}
		share := func(size int64) int64 { return stored.recordBytes * size / max(stored.totalSize, 1) }
		if f.Key != keyFor(f.Name) || f.Live != len(numbers) || f.LiveBytes() != share(live) || f.OwedBytes() != share(owed) || !slices.Equal(numbersOf(set.Spans(queue.Everything)), numbers) {
			h.t.Fatalf("%v has key %v and counts %d rows, %d bytes and %d owed; want %d, %d and %d", f.Name, f.Key, f.Live, f.LiveBytes(), f.OwedBytes(), len(numbers), share(live), share(owed))
		}
		rows += f.Live
	}
	if rows != len(h.model.rows) {
		h.t.Fatalf("the files have %d rows, want %d", rows, len(h.model.rows))
	}
}
