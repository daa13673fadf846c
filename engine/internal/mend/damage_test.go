package mend

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

func (o *outcome) wantOnePlace(t testing.TB, file string, from, to int) {
	t.Helper()
	damage, ok := errors.AsType[*wal.DamageError](errors.Join(o.Damage...))
	if !ok || len(o.Damage) > 1 || damage.Path != filepath.Join(o.dir, file) || damage.Offset < int64(from) || damage.Offset > int64(to) {
		t.Fatalf("want one place in %s from %d to %d: %v", file, from, to, o.Damage)
	}
}

func TestFlipInAPayloadIsCountedAndNoticed(t *testing.T) {
	bothSpecimens(t, func(t *testing.T, s *specimen) {
		for i, file := range slices.Concat(s.named("side/"), s.named("log/0")) {
			numbers := s.in(file)
			victim := numbers[slices.IndexFunc(numbers, func(n uint64) bool { return bytes.Contains(s.messages[n].frame, []byte("forged")) })]
			m, version := s.messages[victim], s.clone()
			version[file][m.end-1] ^= 1
			o := s.repair(t, version)
			if o.wantOnePlace(t, file, m.offset, m.offset); o.Lost != 1 || !slices.Equal(o.lost, []uint64{victim}) {
				t.Fatalf("%s: %v are lost, and the report says %d", file, o.lost, o.Lost)
			}
			// Only an index knows the subject of an encrypted message.
			told := len(o.notices) == 1 && o.notices[0].ID == m.id && o.notices[0].Reason == codec.Damaged && o.dropped == 1
			if indexed := i < 2; told != (indexed || s.keyFile == "") {
				t.Fatalf("%s: the durable has lost %d, and the notices are %v", file, o.dropped, o.notices)
			}
			kept, err := os.Stat(filepath.Join(o.dir, "damaged"))
			if must(t, err); kept.Mode().Perm() != 0o700 || !bytes.Equal(readFiles(t, o.dir)["damaged/"+file], version[file]) {
				t.Fatalf("%s is not kept as it was, for its owner", file)
			}
		}
	})
}

func TestEachByteOfAnEntryCostsAtMostItsRecord(t *testing.T) {
	s := newSpecimen(t, "")
	file := s.named("log/0")[2]
	numbers := s.in(file)
	from, first := s.messages[numbers[4]].end, s.messages[numbers[5]]
	for at := from; at < first.offset+72; at++ {
		version := s.clone()
		version[file][at] ^= 1 << (at % 8)
		o := s.repair(t, version)
		o.wantOnePlace(t, file, from, at)
		o.wantLost(t, s.touched(version), 0)
		if inLength := at >= first.offset+4 && at < first.offset+store.RecordHeadBytes; o.Lost != len(o.lost) || inLength && o.Lost > 0 {
			t.Fatalf("offset %d: %d messages are lost, and the report says %d", at, len(o.lost), o.Lost)
		}
		if acknowledged := o.messages[numbers[4]]; at < from+wal.MinHeadBytes+1 && acknowledged.owed {
			t.Fatalf("offset %d: damage to a head has undone an acknowledgement", at)
		}
	}
}

func TestRecordsInAPayloadAreNotBelieved(t *testing.T) {
	forgeries := map[string]func(next mark) mark{
		"posing as its host":     func(next mark) mark { return next },
		"posing as the next":     func(next mark) mark { return mark{next.number + 1, next.id + 1} },
		"from an older store":    func(mark) mark { return markAt(time.Now().Add(-time.Hour)) },
		"from the far future":    func(mark) mark { return markAt(time.Now().Add(time.Hour)) },
		"with a number far away": func(next mark) mark { return mark{next.number + 10*nearNumbers, next.id} },
	}
	for name, at := range forgeries {
		t.Run(name, func(t *testing.T) {
			c := Config{Dir: t.TempDir()}
			var host mark
			compose(t, c, func(a *author) {
				a.commit(proposal("orders", []byte("before")))
				host = a.next()
				a.commit(proposal("orders", slices.Concat(removeAll, forge(t, at(host), "orders", []byte("forged")))), proposal("orders", []byte("after")))
			})
			s := capture(t, c)
			m, version := s.messages[host.number], s.clone()
			clear(version[m.file][m.offset-10 : m.offset+20])
			if o := s.repair(t, version); !slices.Equal(o.lost, []uint64{host.number}) || o.Lost != 1 {
				t.Fatalf("%v are lost, not only %d: %v", o.lost, host.number, o.Report)
			}
		})
	}
}

func TestParityAndRecordsStandInForIndexAndCheckpoint(t *testing.T) {
	bothSpecimens(t, func(t *testing.T, s *specimen) {
		indexes := s.named("index/")
		other := newSpecimen(t, s.keyFile)
		for name, damage := range map[string]func(files){
			"flipped checkpoint": func(f files) { f["checkpoint"][50] ^= 1 },
			"flipped index":      func(f files) { f[indexes[0]][50] ^= 1 },
			"missing indexes":    func(f files) { delete(f, indexes[0]); delete(f, indexes[1]) },
			"swapped indexes":    func(f files) { f[indexes[0]], f[indexes[1]] = f[indexes[1]], f[indexes[0]] },
			"foreign index":      func(f files) { f[indexes[0]] = other.files[other.named("index/")[0]] },
			"missing seal":       func(f files) { delete(f, "log/seal") },
			"blank format":       func(f files) { clear(f["format"]) },
		} {
			version := s.clone()
			damage(version)
			o := s.repair(t, version)
			if len(o.Damage) == 0 || len(o.lost) > 0 || o.durables != 1 {
				t.Fatalf("%s: %v are lost, and the report is %v", name, o.lost, o.Report)
			}
			for number, m := range o.messages {
				if m.owed != s.messages[number].owed {
					t.Fatalf("%s: it has changed whether message %d is owed", name, number)
				}
			}
		}
	})
}

func TestMessagesOutliveTheCheckpoint(t *testing.T) {
	bothSpecimens(t, func(t *testing.T, s *specimen) {
		version := s.clone()
		delete(version, "checkpoint")
		o := s.repair(t, version)
		o.wantSaid(t, "durable subscriptions and acknowledgements are lost")
		if o.wantLost(t, nil, 0); len(o.notices) > 0 {
			t.Fatalf("notices are due: %v", o.notices)
		}
		for number, m := range o.messages {
			if bytes.HasPrefix(m.frame[5:], []byte("jobs")) && !m.owed {
				t.Fatalf("message %d has left its queue", number)
			}
		}
	})
}

func TestMissingFilesAreCounted(t *testing.T) {
	s := newSpecimen(t, "")
	for _, file := range slices.Concat(s.named("side/"), s.named("log/0")[:2]) {
		version := s.clone()
		delete(version, file)
		o := s.repair(t, version)
		if o.wantOnePlace(t, file, 0, 0); !slices.Equal(o.lost, s.in(file)) || o.Lost != len(o.lost) {
			t.Fatalf("%s: %d messages are lost of its %d, and the report says %d", file, len(o.lost), len(s.in(file)), o.Lost)
		}
	}
}

func TestMessagesWithoutIndexOrRecordCountUnlessRemoved(t *testing.T) {
	s := newSpecimen(t, "")
	side := s.named("side/")[0]
	c, numbers := s.plant(t, s.files), s.in(side)
	compose(t, c, func(a *author) {
		a.note(store.AppendRemove(nil, store.Purged, 0, []codec.Span{{From: numbers[0], To: numbers[0] + 1}}))
	})
	s = capture(t, c)
	version := s.clone()
	for _, file := range append(version.named("index/"), side) {
		delete(version, file)
	}
	if o := s.repair(t, version); o.Lost != len(numbers)-1 || o.dropped == 0 {
		t.Fatalf("%d messages are lost and the durable counts %d, but the report says %d", len(numbers)-1, o.dropped, o.Lost)
	}
}

func TestMissingDirectoriesAreMadeAgain(t *testing.T) {
	c := Config{Dir: t.TempDir()}
	compose(t, c, func(a *author) { a.traffic(1, 10) })
	s := capture(t, c)
	for _, name := range []string{"log", "side", "index"} {
		must(t, os.RemoveAll(filepath.Join(c.Dir, name)))
	}
	before := inventory(t, c.Dir)
	if report, err := Check(c); err != nil || len(report.Damage) == 0 || !slices.Equal(before, inventory(t, c.Dir)) {
		t.Fatalf("a check has changed the directory, or found nothing: %v, %v", report, err)
	}
	if _, err := look(t, c); err == nil {
		t.Fatal("a broker has started without its log")
	}
	must(t, os.RemoveAll(filepath.Join(c.Dir, "log")))
	report, err := Repair(c)
	must(t, err)
	s.judge(t, c, report)
}
