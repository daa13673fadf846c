package eventlog

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
)

func TestItKeepsTheNewest(t *testing.T) {
	var l Log
	log := l.Behind(slog.New(slog.DiscardHandler)).With("from", "test")
	log.Debug("too low")
	for n := 1; n <= Capacity+5; n++ {
		log.Warn("event", "n", n)
	}
	all := l.Before(math.MaxUint64, "", 2*Capacity)
	if len(all) != Capacity || all[0].ID != Capacity+5 || all[Capacity-1].ID != 6 {
		t.Fatalf("it has %d, from %d down to %d", len(all), all[0].ID, all[len(all)-1].ID)
	}
	for want, found := range map[string]int{"7 6": 8, "": 6} {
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
