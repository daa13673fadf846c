package eventlog

import (
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
)

func TestItKeepsTheNewest(t *testing.T) {
	var l Log
	log := l.Behind(slog.New(slog.DiscardHandler)).With("from", "test")
	log.Debug("too low")
	const lines = 10_000
	for n := 1; n <= lines; n++ {
		log.Warn("event", "n", n)
	}
	all := l.Before(math.MaxUint64, "", lines)
	oldest := lines - len(all) + 1
	if len(all) < lines/4 || all[0].ID != lines || all[len(all)-1].ID != uint64(oldest) {
		t.Fatalf("it has %d, from %d down to %d", len(all), all[0].ID, all[len(all)-1].ID)
	}
	for want, found := range map[string]int{fmt.Sprint(oldest+1, oldest): oldest + 2, "": oldest} {
		var got []string
		for _, e := range l.Before(uint64(found), "warn", 10) {
			got = append(got, e.Fields[1].Value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("before %d it has %q, want %q", found, got, want)
		}
	}
	if got := fmt.Sprint(l.Before(math.MaxUint64, "n=9999", 10)[0].Fields); got != "[{from test} {n 9999}]" {
		t.Errorf("the match has %s", got)
	}
}

func TestItCutsALongField(t *testing.T) {
	var l Log
	l.Behind(slog.New(slog.DiscardHandler)).Info("event", "long", strings.Repeat("x", 1<<20))
	if got := l.Before(2, "", 1)[0].Fields[0].Value; got != strings.Repeat("x", maxValueBytes)+"…" {
		t.Errorf("it has %d bytes", len(got))
	}
}

func TestItsMemoryIsBoundedWhateverTheLines(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	l, before := new(Log), heap()
	for _, size := range []int{8, 100, maxValueBytes} {
		for n := range 20_000 {
			l.Behind(slog.New(slog.DiscardHandler)).Info("event", "n", n, "text", strings.Repeat("x", size))
		}
		if held := heap() - before; held > maxBytes*3/2 {
			t.Errorf("with fields of %d bytes it holds %d", size, held)
		}
	}
	runtime.KeepAlive(l)
}
