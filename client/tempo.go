package client

import "time"

const (
	// longestWait is how much of the handlers' time the dispatcher may hold before priority acts.
	longestWait = 5 * time.Millisecond
	// quickCall is the time below which a handler would lose more by a lineup than an urgent message gains.
	quickCall = time.Microsecond
	// The clock is read after twice as many calls each time, up to mostUnwatched, while those take less than lookEvery.
	lookEvery     = time.Millisecond
	mostUnwatched = 16
)

// tempo tells when the handlers are behind.
type tempo struct {
	behind bool
	// calls counts those since the last look, and stride is how many there are to be.
	calls, stride int
	// These are as of the last look. Cost is the nanoseconds that a byte took up to it.
	worked    time.Duration
	doneBytes uint64
	cost      float64
}

func (t *tempo) isDue() bool { return t.calls > t.stride }

// look takes in the handlers' time and bytes so far, and the bytes that have been received.
// It goes by the quicker of two looks, as one alone may have lost its time slice.
func (t *tempo) look(worked time.Duration, doneBytes, receivedBytes uint64) {
	if t.calls == 0 || doneBytes == t.doneBytes {
		return
	}
	took, last := worked-t.worked, t.cost
	if t.cost = 0; took >= time.Duration(t.calls)*quickCall {
		t.cost = float64(took) / float64(doneBytes-t.doneBytes)
	}
	if t.stride = min(2*t.stride+1, mostUnwatched-1); took >= lookEvery {
		t.stride = 0
	}
	t.behind = min(t.cost, last)*float64(receivedBytes-doneBytes) >= float64(longestWait)
	t.calls, t.worked, t.doneBytes = 0, worked, doneBytes
}
