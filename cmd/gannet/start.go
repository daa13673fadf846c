package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// leastPlausibleID is of January 2025. A smaller number is more likely a Unix
// time or a count, and would replay everything.
const leastPlausibleID = 1 << 52

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// start is a --from flag, as the least message ID to take. It is 0 if not given.
type start uint64

func (s *start) UnmarshalText(text []byte) (err error) {
	*s, err = parseStart(string(text), time.Now())
	return err
}

// parseStart takes a time without a zone to be in that of now.
func parseStart(text string, now time.Time) (start, error) {
	switch id, err := strconv.ParseUint(text, 10, 64); {
	case text == "start" || err == nil && id <= 1:
		return 1, nil
	case err == nil && id > codec.MaxPersistentID:
		return 0, fmt.Errorf("%d is the ID of a non-persistent message, from which no replay can start", id)
	case err == nil && id >= leastPlausibleID:
		return start(id), nil
	}
	if age, err := parseDuration(text); err == nil {
		return start(codec.FirstID(now.Add(-age.Abs()))), nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return start(codec.FirstID(t)), nil
		}
	}
	return 0, fmt.Errorf("%q is not start, a message ID as --json shows it, a time such as 2027-01-04T09:30:00Z, or an age such as 10m", text)
}
