package mend

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

func TestWhatACrashLeavesIsNoDamage(t *testing.T) {
	s := newSpecimen(t, "")
	version, tail := s.clone(), s.named("log/0")[2]
	version[tail] = append(version[tail], "half of an entry"...)
	for _, leftover := range []string{"side/00000000000000000099", "index/00000000000000000098", "log/00000000000000000001", ".checkpoint123"} {
		version[leftover] = []byte("anything")
	}
	if o := s.repair(t, version); len(o.Damage) > 0 || len(o.lost) > 0 || o.Durables != 1 {
		t.Fatalf("the report is %v", o.Report)
	}
	// A repair for another reason must not leave the torn write in a file that is finished.
	version["checkpoint"][0] ^= 1
	if o := s.repair(t, version); len(o.Damage) != 1 || len(o.lost) > 0 {
		t.Fatalf("the report is %v", o.Report)
	}
	if o := new(specimen).repair(t, files{"format": s.files["format"]}); len(o.Damage) > 0 {
		t.Fatalf("a store that was never started has %v", o.Damage)
	}
}

func wantRefused(t *testing.T, c Config, watched, words string) (err error) {
	t.Helper()
	before := inventory(t, watched)
	for _, work := range []func(Config) (Report, error){Check, Repair} {
		_, err = work(c)
		if _, damage := errors.AsType[*wal.DamageError](err); err == nil || damage || !strings.Contains(err.Error(), words) {
			t.Fatalf("the error is %v, and should say %q", err, words)
		}
	}
	if !slices.Equal(before, inventory(t, watched)) {
		t.Fatal("the directory has changed")
	}
	return err
}

func TestWrongDirectoriesAreRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	if err := wantRefused(t, Config{Dir: filepath.Join(dir, "absent")}, dir, "absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	_ = wantRefused(t, Config{Dir: dir}, dir, "not a Gannet data directory")
	must(t, os.WriteFile(filepath.Join(dir, "format"), []byte("A4"), 0o600))
	_ = wantRefused(t, Config{Dir: dir}, dir, "not a Gannet data directory")

	s := newSpecimen(t, "")
	c := s.plant(t, s.files)
	volume, err := disk.Open(c.Dir, 0, nil)
	must(t, err)
	_ = wantRefused(t, c, c.Dir, "in use")
	must(t, volume.Close())
	must(t, os.WriteFile(filepath.Join(c.Dir, "format"), []byte("gannet data format 2\n"), 0o600))
	_ = wantRefused(t, c, c.Dir, "run the release that wrote it")
}

func TestNothingIsGivenUpForWantOfAKey(t *testing.T) {
	s := newSpecimen(t, writeKey(t, "1"))
	version := s.clone()
	version[s.named("side/")[0]][100] ^= 1
	for range 2 {
		c := s.plant(t, version)
		for _, c.KeyFile = range []string{"", writeKey(t, "2")} {
			_ = wantRefused(t, c, c.Dir, "encrypted with key")
		}
		delete(version, "checkpoint")
	}
}

var errKilled = errors.New("killed")

// mortal is a directory that takes only so many steps.
type mortal struct {
	*disk.Examined
	steps int
}

func (m *mortal) step(do func() error) error {
	if m.steps--; m.steps < 0 {
		return errKilled
	}
	return do()
}

func (m *mortal) Keep(f disk.File) error { return m.step(func() error { return m.Examined.Keep(f) }) }

func (m *mortal) Remove(f disk.File) error {
	return m.step(func() error { return m.Examined.Remove(f) })
}

func (m *mortal) Restart(index uint64) error {
	return m.step(func() error { return m.Examined.Restart(index) })
}

func (m *mortal) Write(f disk.File, data []byte) error {
	return m.step(func() error { return m.Examined.Write(f, data) })
}

func TestKilledRepairLosesNothingMore(t *testing.T) {
	s := newSpecimen(t, "")
	for seed := range uint64(max(*seeds/10, 2)) {
		r, version := rand.New(rand.NewPCG(seed, 3)), s.clone()
		for range 5 {
			randomWound(r).inflict(s, version)
		}
		if version["format"] = nil; seed%2 == 0 {
			delete(version, "checkpoint")
		}
		want := s.repair(t, version)
		for steps, err := 0, errKilled; err != nil; steps++ {
			c := s.plant(t, version)
			if _, err = run(c, func(j *job) error { return j.rewrite(&mortal{j.examined, steps}) }); !errors.Is(err, errKilled) {
				must(t, err)
			}
			if v, err := look(t, c); err == nil { // a broker that starts in between must do no harm
				s.lostIn(t, v)
			}
			report, err := Repair(c)
			must(t, err)
			got := s.judge(t, c, report)
			if !slices.Equal(got.lost, want.lost) || got.durables != want.durables {
				t.Fatalf("seed %d, killed after %d steps: %v are lost, not %v", seed, steps, got.lost, want.lost)
			}
			for _, kept := range readFiles(t, want.dir).named("damaged/") {
				_, err := os.Stat(filepath.Join(c.Dir, kept))
				must(t, err)
			}
		}
	}
}

func TestProgressRisesAndMemoryDoesNot(t *testing.T) {
	c := Config{Dir: t.TempDir()}
	compose(t, c, func(a *author) {
		for range 12 {
			a.commit(proposal("orders", a.noise(segmentBytes)))
		}
	})
	must(t, os.Remove(filepath.Join(c.Dir, "checkpoint")))
	var (
		done, heaps []int64
		total       int64
	)
	c.Progress = func(doneBytes, totalBytes int64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		done, heaps, total = append(done, doneBytes), append(heaps, int64(stats.HeapAlloc)), totalBytes
	}
	report, err := Repair(c)
	must(t, err)
	if report.Messages != 12 || len(done) < 12 || !slices.IsSorted(done) || done[len(done)-1] != total || done[len(done)/2] == total {
		t.Fatalf("the progress was %v of %d, for %v", done, total, report)
	}
	if growth := slices.Max(heaps) - heaps[0]; growth > report.Bytes*3/4 {
		t.Fatalf("the heap grew by %d bytes, for a store of %d", growth, report.Bytes)
	}
}
