package wal

import "os"

// An fsync is a third quicker if the file does not grow, since only its data has
// to be written. So small entries go into zeros that were written ahead of them.
// Large ones would lose more by the zeros than they gain.
const (
	paddingBytes = 128 << 10
	smallBytes   = 16 << 10
	// smallStreak is how many small entries in a row show that more will follow.
	smallStreak = 64
)

var zeros [paddingBytes]byte

// pad is called between an entry's write and its fsync, with where it ends. The
// zeros stop at the size of a segment, so a full one has none left.
func (l *Log) pad(end int64, dataBytes int) {
	if l.streak++; dataBytes > smallBytes {
		l.streak = 0
	}
	if end < l.paddedTo || l.streak < smallStreak {
		return
	}
	f, err := os.OpenFile(l.Path(l.Tail()), os.O_WRONLY, fileMode)
	if err != nil {
		return
	}
	// The entry needs none of this, and the fsync reports what matters.
	l.paddedTo = min(end+paddingBytes, int64(l.options.SegmentBytes))
	_, _ = f.WriteAt(zeros[:l.paddedTo-end], end)
	_ = f.Close()
}
