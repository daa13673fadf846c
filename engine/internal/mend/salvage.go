package mend

import (
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

// searchEffort bounds a search, which payloads full of false heads could make quadratic.
const searchEffort = 256

// walker finds the records of a log entry, of a damaged stretch of the log or of
// a side file. A payload may hold anything, even records, so it gets past damage
// by lengths where it can. What it finds after a search is doubtful.
type walker struct {
	*sheet
	at, limit int
	// headless says that the heads of entries may lie among the records.
	headless bool
	// lost says that it has had to search, and searched that it has only just done so.
	lost, searched bool
	// run is the first record since the last search.
	run int
}

func (s *sheet) walk(stretch wal.Stretch) {
	if stretch.Torn {
		s.torn = true
		return
	}
	if stretch.Marked { // it is Raft's, and has no records
		if stretch.Damage != nil {
			s.faults = append(s.faults, stretch.Damage)
		}
		return
	}
	w := walker{
		sheet: s, at: int(stretch.Data), limit: int(stretch.End), run: len(s.records),
		headless: s.name.Kind == disk.Segment && stretch.Data == stretch.Offset, lost: stretch.Foreign, searched: stretch.Foreign,
	}
	faults := len(s.faults)
	if w.headless {
		s.faults = append(s.faults, stretch.Damage)
	}
	for w.at < w.limit {
		if r, err := w.parse(w.at, w.limit); err == nil {
			w.take(r)
		} else {
			w.fault(err)
			w.passDamage()
		}
	}
	// A record tells the place better than its entry does.
	if stretch.Damage != nil && len(s.faults) == faults {
		s.faults = append(s.faults, stretch.Damage)
	}
}

func (w *walker) take(r record) {
	// A record that decrypts is no forgery. Nothing tells a doubtful note from one.
	r.doubtful, r.found = w.lost && (r.key == 0 || r.broken), w.searched
	if r.publish || !w.lost && !r.broken {
		w.records = append(w.records, r)
	}
	w.at, w.searched = r.end, false
}

func (w *walker) fault(cause error) {
	reported := len(w.faults) > 0 && w.faults[len(w.faults)-1].Offset == int64(w.at)
	if !reported && (!w.lost || store.LooksLikeRecord(w.content[w.at:w.limit])) {
		w.faults = append(w.faults, &wal.DamageError{Path: w.Volume.Path(w.name), Offset: int64(w.at), Cause: cause.Error()})
	}
}

// passDamage gets beyond what is not a record, by the surest way that there is.
func (w *walker) passDamage() {
	start := w.at
	if data, ok := w.afterHead(start); ok {
		w.at = data
		return
	}
	if !w.lost && store.MendHead(w.content[start:w.limit], func(length int) bool { return w.isBoundary(start + length) }) {
		return
	}
	if r, ok := w.guess(); ok {
		if w.take(r); !w.lost {
			return
		}
	} else if w.lost { // true records lead to a head, and those of a payload to the rest of that
		w.records = w.records[:w.run+len(slices.DeleteFunc(w.records[w.run:], func(r record) bool { return r.doubtful }))]
	}
	w.at, w.lost, w.searched, w.run = w.search(start+1), true, true, len(w.records)
}

// afterHead returns where a record starts if the damaged head of an entry is at an offset.
func (w *walker) afterHead(offset int) (int, bool) {
	for data := offset + wal.MinHeadBytes; w.headless && data <= min(offset+wal.MaxHeadBytes, w.limit); data++ {
		if _, err := store.NextRecord(w.content[data:w.limit]); err == nil {
			return data, true
		}
	}
	return 0, false
}

func (w *walker) isBoundary(offset int) bool {
	if rest := w.content[offset:w.limit]; len(rest) == 0 || store.LooksLikeRecord(rest) && store.RecordBytes(rest) <= len(rest) {
		return true
	}
	_, ok := w.afterHead(offset)
	return ok
}

// guess reads the record that is here in spite of its checksum, if its length is credible.
func (w *walker) guess() (r record, ok bool) {
	rest := w.content[w.at:w.limit]
	length := store.RecordBytes(rest)
	if !store.LooksLikeRecord(rest) || length > len(rest) && w.limit < len(w.content) {
		return r, false
	}
	r = record{offset: w.at, end: w.at + min(length, len(rest)), broken: true}
	r.opaque = w.measure(&r) != nil || length > len(rest)
	r.publish = r.from != mark{}
	return r, r.publish || length <= len(rest) && w.isBoundary(r.end)
}

// search returns the offset of the next publish record that passes its checksum, or the limit.
func (w *walker) search(from int) int {
	var head store.Publish
	for at := from; at < w.limit && w.searchBytes > 0; at++ {
		rest := w.content[at:w.limit]
		length := store.RecordBytes(rest)
		if length > len(rest) || !store.LooksLikeRecord(rest) {
			continue
		}
		if _, err := head.Parse(rest[:length]); err != nil || head.Number == 0 || head.ID == 0 {
			continue
		}
		if _, err := store.NextRecord(rest); err == nil {
			return at
		}
		w.searchBytes -= length
	}
	return w.limit
}
