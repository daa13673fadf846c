package codec

import "time"

// The ID of a persistent message tells when, and by which partition, it was stored.
//
//	 63  62                        22 21       14 13       0
//	+---+----------------------------+-----------+----------+
//	| 0 | milliseconds since 2025    | partition | counter  |
//	+---+----------------------------+-----------+----------+
const (
	MaxPersistentID = 1<<63 - 1
	IDCounterBits   = 14
	IDTimeShift     = 22
	// IDEpoch is the first millisecond of 2025, in Unix time.
	IDEpoch = 1_735_689_600_000
)

// FirstID returns the least ID that a message stored at t or later can have.
func FirstID(t time.Time) uint64 {
	return max(uint64(min(max(t.UnixMilli()-IDEpoch, 0), MaxPersistentID>>IDTimeShift))<<IDTimeShift, 1)
}

// IDTime returns when the persistent message with this ID was stored.
func IDTime(id uint64) time.Time { return time.UnixMilli(IDEpoch + int64(id>>IDTimeShift)) }
