package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "30S": 30 * time.Second, " 2 min ": 2 * time.Minute, "1h30m": 90 * time.Minute,
		"7d": 7 * day, "1.5 Days": 36 * time.Hour, "1w 2d": 9 * day, "-1s": -time.Second, "5\u00a0s": 5 * time.Second,
	} {
		if got, err := parseDuration(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for cause, texts := range map[string][]string{
		"needs a unit":   {"30", "1.5", "-2"},
		"not a duration": {"", "-", "s", "1h30", "1,5h", "3M", "1y", "1..5s", "107000d", "100000d 100000d"},
	} {
		for _, text := range texts {
			if got, err := parseDuration(text); !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("%q gives %v, %v", text, got, err)
			}
		}
	}
}

// A duration reads back as it is printed, and means what it does to Go.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5 days", "-3µs", "106751d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseDuration(text)
		if err != nil {
			return
		}
		if again, err := parseDuration(got.String()); again != got || err != nil {
			t.Errorf("%v reads back as %v, %v", got, again, err)
		}
		if want, err := time.ParseDuration(text); err == nil && got != want {
			t.Errorf("got %v, and Go reads %v", got, want)
		}
	})
}
