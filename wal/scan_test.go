package wal

import (
	"io/fs"
	"os"
	"slices"
	"testing"
)

func scan(t *testing.T, path string) (entries []Entry, damage []*DamageError) {
	must(t, Scan(path, collect(&entries), func(d *DamageError) { damage = append(damage, d) }))
	return entries, damage
}

func TestScanSavesAllButTheDamagedEntry(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10, 0, 120, 5)
	for i, e := range entries {
		from, to := bounds(e)
		for at := from; at < to; at++ {
			flip(t, l.Path(1), at, int(at%8))
			got, damage := scan(t, l.Path(1))
			wantEntries(t, got, slices.Concat(entries[:i], entries[i+1:]))
			if len(damage) != 1 {
				t.Fatalf("a flip at offset %d is reported as %v", at, damage)
			}
			wantDamage(t, damage[0], l.Path(1), from)
			flip(t, l.Path(1), at, int(at%8))
		}
	}
}

func TestScanReportsEachStretchOfDamageOnce(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	entries := fill(t, l, 10, 10, 10, 10, 10)
	file := read(t, l.Path(1))
	clear(file[entries[1].Offset : entries[2].Offset+1])
	overwrite(t, l.Path(1), file[:len(file)-1])
	got, damage := scan(t, l.Path(1))
	wantEntries(t, got, []Entry{entries[0], entries[3]})
	if len(damage) != 2 || damage[0].Offset != 39 || damage[1].Offset != 4*39 {
		t.Errorf("the damage is %v", damage)
	}
}

func TestScanStopsAtAnError(t *testing.T) {
	l := start(t, t.TempDir(), 0)
	fill(t, l, 10)
	wantError(t, Scan(l.Path(1), func(Entry) error { return os.ErrInvalid }, nil), os.ErrInvalid)
	wantError(t, Scan(l.Path(2), nil, nil), fs.ErrNotExist)
	if Scan(l.sealPath(), nil, nil) == nil {
		t.Error("the seal was taken for a segment")
	}
}
