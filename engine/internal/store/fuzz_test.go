package store_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"runtime/metrics"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// frugally fails if reading some bytes allocates out of all proportion to them.
func frugally(t *testing.T, inputBytes int, read func()) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	read()
	if metrics.Read(sample); sample[0].Value.Uint64()-before > uint64(8<<20+1000*inputBytes) {
		t.Fatalf("%d bytes of input took %d of memory", inputBytes, sample[0].Value.Uint64()-before)
	}
}

// sealed gives the record that data starts with a length that fits and the right CRC.
func sealed(data []byte) []byte {
	record := bytes.Clone(data[:min(max(store.RecordBytes(data), store.RecordHeadBytes), len(data))])
	binary.LittleEndian.PutUint32(record[4:], uint32(len(record)))
	binary.LittleEndian.PutUint32(record, crc32.Checksum(record[4:], crc32.MakeTable(crc32.Castagnoli)))
	return record
}

func FuzzRecords(f *testing.F) {
	f.Add(bytes.Join(sampleScript(f).records(), nil))
	f.Add(bytes.Join(sessionScript(f).records(), nil))
	for seed := range uint64(4) {
		h, log := seeded(f, seed), []byte(nil)
		for range 25 {
			h.step()
		}
		for _, entry := range h.log {
			log = append(log, entry.record...)
		}
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if record, err := store.NextRecord(data); err == nil && !bytes.Equal(record, sealed(data)) {
			t.Fatal("a record with a wrong length or CRC was read")
		}
		s := store.New()
		frugally(t, len(data), func() {
			var fx store.Effects
			for offset := 0; len(data)-offset >= store.RecordHeadBytes; fx.Reset() {
				record := sealed(data[offset:])
				// Even a record that is refused halfway leaves a state that fits together.
				_ = apply(s, record, store.Place{File: segment(uint64(offset / 1024)), Offset: int64(offset), Bytes: len(record)}, &fx)
				offset += len(record)
			}
		})
		factsOf(reread(t, s)).mustBe(t, factsOf(s))
		drain(t, s)
	})
}

func FuzzCheckpoint(f *testing.F) {
	f.Add(unhex(f, pinnedCheckpoint), unhex(f, pinnedIndex))
	f.Add(unhex(f, pinnedSessionCheckpoint), unhex(f, pinnedSessionIndex))
	h := sampleHistory(f)
	for _, file := range h.state.Files() {
		f.Add(h.checkpoint, h.files[file.Name].index)
	}
	f.Fuzz(func(t *testing.T, checkpoint, index []byte) {
		var s *store.State
		frugally(t, len(checkpoint)+len(index), func() {
			r, err := store.Restore(checkpoint)
			if err != nil {
				return
			}
			for _, file := range r.Files() {
				if other := h.files[file.Name]; file.ParseIndex(index) != nil && other != nil {
					_ = file.ParseIndex(other.index) // without any, its messages are missing
				}
			}
			s, _, _ = r.Finish()
		})
		if s != nil {
			factsOf(reread(t, s)).mustBe(t, factsOf(s))
			drain(t, s)
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(unhex(f, pinnedIndex))
	s := newScript(f)
	for range 2 {
		s.send(repeated(to("a"), 2100)...)
	}
	f.Add(s.state.Files()[0].AppendIndex(nil))
	f.Fuzz(func(t *testing.T, index []byte) {
		first, second := store.File{Name: segment(1)}, store.File{Name: segment(1)}
		var err error
		if frugally(t, len(index), func() { err = first.ParseIndex(index) }); err != nil {
			return
		}
		written := first.AppendIndex(nil)
		must(t, second.ParseIndex(written))
		if span := first.Span(); span.From > span.To || span != second.Span() || !bytes.Equal(second.AppendIndex(nil), written) {
			t.Fatalf("an index of %v became one of %v", span, second.Span())
		}
	})
}

// reread returns the state that a checkpoint and its index files lead to.
func reread(t *testing.T, s *store.State) *store.State {
	r, err := store.Restore(s.AppendCheckpoint(nil, store.Position{}))
	must(t, err)
	for i, file := range r.Files() {
		must(t, file.ParseIndex(s.Files()[i].AppendIndex(nil)))
	}
	s, missing, err := r.Finish()
	if must(t, err); missing != 0 {
		t.Fatalf("%d messages are missing", missing)
	}
	return s
}

// drain moves and then removes all that a state has.
func drain(t *testing.T, s *store.State) {
	all := []codec.Span{queue.Everything}
	s.Expiring(math.MaxInt64)
	notes := [][]byte{
		store.AppendBury(nil, spaces[0], all), store.AppendRevive(nil, spaces[0], start, all), store.AppendAck(nil, spaces[1], "d0", all),
		store.AppendRemove(nil, store.Purged, start, all),
	}
	for d := range s.Durables() {
		notes = append(notes, store.AppendRemoveDurable(nil, d))
	}
	for _, note := range notes {
		must(t, apply(s, note, store.Place{}, new(store.Effects)))
	}
	if s.Forget(func(*store.File) bool { return true }); s.Messages+s.Subjects()+s.DurableCount()+len(s.Files()) != 0 || s.Queued != 0 {
		t.Fatalf("left over: %d messages, %d queued, %d subjects, %d durables, %d files", s.Messages, s.Queued, s.Subjects(), s.DurableCount(), len(s.Files()))
	}
}
