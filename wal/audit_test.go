package wal

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"
)

// audit returns all damage, the good entries and the free index.
func audit(t *testing.T, l *Log) (damage []*DamageError, good int, free uint64) {
	a, err := l.Audit(1)
	must(t, err)
	segments, err := l.Segments()
	must(t, err)
	for _, segment := range segments {
		for _, s := range a.Split(segment, read(t, l.Path(segment))) {
			if s.Damage != nil {
				damage = append(damage, s.Damage)
			} else if !s.Torn {
				good++
			}
		}
	}
	missing, free := a.Finish()
	return append(damage, missing...), good, free
}

func TestAuditAgreesWithRecover(t *testing.T) {
	dir := t.TempDir()
	l := start(t, dir, 200)
	entries := fill(t, l, 50, 60, 70, 10, 200, 30, 20)
	must(t, l.Seal())
	entries = append(entries, fill(t, l, 10, 10)...)
	kill(t, l)
	sound := readFiles(t, dir)
	for seed := range uint64(200) {
		sound.restore(t, dir)
		r := rand.New(rand.NewPCG(seed, 0))
		for range r.IntN(3) {
			path := l.Path(entries[r.IntN(len(entries))].Segment)
			if r.IntN(8) == 0 {
				path = l.sealPath()
			}
			content, _ := os.ReadFile(path)
			switch how := r.IntN(6); {
			case len(content) == 0:
			case how == 0:
				must(t, os.Remove(path))
			case how == 1:
				overwrite(t, path, content[:r.IntN(len(content))])
			default:
				flip(t, path, int64(r.IntN(len(content))), r.IntN(8))
			}
		}
		before, l := readFiles(t, dir), open(t, dir, 200)
		damage, good, free := audit(t, l)
		if !before.equal(readFiles(t, dir)) {
			t.Fatalf("seed %d: an audit has changed a file", seed)
		}
		recovered, err := recoverFrom(l, 1)
		if _, refused := errors.AsType[*DamageError](err); refused != (len(damage) > 0) || !refused && good != len(recovered) {
			t.Fatalf("seed %d: Recover gives %d entries and %v, and an audit %d and %v", seed, len(recovered), err, good, damage)
		}
		must(t, l.Restart(free))
		must(t, l.Close())
	}
}
