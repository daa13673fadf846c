package wal

// End says how to copy a log that goes on: all segments before the tail, so much
// of the tail, and this seal. Only CutTail changes those bytes.
type End struct {
	Tail      uint64
	TailBytes int64
	// Seal covers all of that, so no damage to the copy is taken for a torn write.
	Seal []byte
}

// End returns where the log ends now. It does no I/O.
func (l *Log) End() (End, error) {
	if !l.ready {
		return End{}, errNotReady
	}
	file, slot := make([]byte, slotSpacing+slotBytes), l.seal.slot(l.next)
	copy(file, slot)
	copy(file[slotSpacing:], slot)
	return End{Tail: l.Tail(), TailBytes: l.tailBytes, Seal: file}, nil
}
