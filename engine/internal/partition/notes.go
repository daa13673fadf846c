package partition

import "time"

const (
	// noteDelay is how long a note waits for a commit that happens anyway.
	noteDelay = 5 * time.Millisecond
	// retryDelay follows a commit that failed.
	retryDelay = 100 * time.Millisecond
)

// Epoch numbers the commits.
type Epoch uint64

// notes is the notes that are not committed. They are kept until they are,
// however often that fails.
type notes struct {
	// Tried is the last commit that has ended, and Committed the last that succeeded.
	Tried, Committed Epoch
	// Failure is why they differ.
	Failure error

	records []byte
	next    Epoch
	// scheduled says that the timer is set for the next commit.
	scheduled bool
	timer     *time.Timer
	committer Bell
}

func (n *notes) openNotes(committer Bell) {
	n.next, n.committer, n.timer = 1, committer, time.AfterFunc(noteDelay, committer.Ring)
}

// Note adds records, if any, to the next commit, and returns that. The caller holds the lock.
func (n *notes) Note(records []byte) Epoch {
	n.records = append(n.records, records...)
	n.schedule(noteDelay)
	return n.next
}

// NoteNow is Note for a caller that waits.
func (n *notes) NoteNow(records []byte) Epoch {
	n.records = append(n.records, records...)
	n.committer.Ring()
	return n.next
}

func (n *notes) schedule(delay time.Duration) {
	if !n.scheduled {
		n.scheduled = true
		n.timer.Reset(delay)
	}
}

// beginEpoch starts a commit, and appends its notes to dst.
func (n *notes) beginEpoch(dst []byte) []byte {
	if n.next++; n.scheduled {
		n.scheduled = false
		n.timer.Stop()
	}
	return append(dst, n.records...)
}

// endEpoch ends a commit that had so many bytes of notes.
func (n *notes) endEpoch(bytes int, err error) {
	if n.Tried, n.Failure = n.next-1, err; err != nil {
		n.schedule(retryDelay)
		return
	}
	n.Committed = n.Tried
	n.records = append(shrunk(n.records), n.records[bytes:]...)
}

// dropNotes forgets the notes, and that they have failed.
func (n *notes) dropNotes() {
	n.timer.Stop()
	n.records, n.scheduled, n.Failure, n.Committed = nil, false, nil, n.Tried
}

// keptBytes is the most that a buffer keeps from one use to the next.
const keptBytes = 2 * maxBatchBytes

// shrunk empties a buffer, and drops it if a rare large use has made it grow.
func shrunk(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}
