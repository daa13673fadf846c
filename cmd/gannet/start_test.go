package main

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func TestStartReadsTimes(t *testing.T) {
	now := time.Date(2027, 1, 4, 12, 0, 0, 0, time.FixedZone("east", 2*60*60))
	for text, want := range map[string]string{
		"2027-01-04T09:30:00Z":      "2027-01-04T09:30:00Z",
		"2027-01-04T09:30:00.123Z":  "2027-01-04T09:30:00.123Z",
		"2027-01-04 09:30:00-05:00": "2027-01-04T14:30:00Z",
		"2027-01-04T09:30Z":         "2027-01-04T09:30:00Z",
		"2027-01-04 09:30:15":       "2027-01-04T07:30:15Z",
		"2027-01-04T09:30":          "2027-01-04T07:30:00Z",
		"2027-01-04":                "2027-01-03T22:00:00Z",
		"1h30m":                     "2027-01-04T08:30:00Z",
		"-10m":                      "2027-01-04T09:50:00Z",
		"1999-01-01":                "2025-01-01T00:00:00Z",
	} {
		id, err := parseStart(text, now)
		if got := codec.IDTime(uint64(id)).UTC().Format(time.RFC3339Nano); err != nil || id == 0 || got != want {
			t.Errorf("%s is ID %d of %s, with the error %v; want %s", text, id, got, err, want)
		}
	}
}

func TestStartReadsIDs(t *testing.T) {
	for text, want := range map[string]start{"start": 1, "0": 1, "265639034880000007": 265639034880000007} {
		if got, err := parseStart(text, time.Now()); got != want || err != nil {
			t.Errorf("%s is %d, with the error %v", text, got, err)
		}
	}
}

func TestStartDoesNotGuess(t *testing.T) {
	for _, text := range []string{
		"", "5", "20270104", "1799000000", "1799000000000", "01/02/2027", "09:30", "2027-02-30", "yesterday", "2.6e17",
		"9367487224930631681", "99999999999999999999",
	} {
		if got, err := parseStart(text, time.Now()); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
