package queue

import (
	"time"

	"github.com/gannetmq/gannet/codec"
)

const (
	// windowTime is how much of its own reading a receiver lets pile up in
	// front of an urgent message.
	windowTime = 2 * time.Millisecond

	longestRoundTrip = time.Second

	smallestWindowBytes = 1 << 10
	largestWindowBytes  = 64 << 20
	// burstBytes is the window of a receiver that is quick but has little to do.
	burstBytes = 64 << 10
	// Reads of gulpBytes on average show that the path holds nothing up, and that an end is seldom
	// scheduled. A burst may then be gulpTime of the rate.
	gulpBytes = 32 << 10
	gulpTime  = 32 * time.Millisecond

	// firstRate, in bytes a nanosecond, stands until the first measurement: 2 MB/s.
	firstRate = 0.002
	// rateMemory is how long a fall in the rate takes to be believed, in samples.
	rateMemory = 8
)

// Window is the receiving end of credit. It sizes the window to two
// milliseconds of what the receiver really takes, plus two round trips: one
// keeps the path full, and the other lets the rate double if the window was what
// held it down. The window is thus small for a slow reader or link, and large
// for a fast or distant one.
type Window struct {
	// Consumed is the bytes of data frames handled. The owner adds to it.
	Consumed uint64
	// Behind says that the owner holds more than it should, and can let an urgent message overtake that.
	Behind bool

	granted   codec.Credit
	due       uint64
	roundTrip Time

	rate        float64 // bytes a nanosecond
	sampleStart Time
	sampleFrom  uint64

	// How many bytes lately took how much of the receiver's time.
	workBytes uint64
	workTime  Time
	// readBytes is the average of the last reads.
	readBytes, largestBurstBytes int32
}

// NewWindow returns the Window of a new connection.
func NewWindow(now Time) Window { return Window{rate: firstRate, sampleStart: now} }

// MeasureRoundTrip takes in a measurement. The least one counts, as the others
// include queueing.
func (w *Window) MeasureRoundTrip(roundTrip Time) {
	if w.roundTrip == 0 || roundTrip < w.roundTrip {
		w.roundTrip = min(roundTrip, longestRoundTrip)
	}
}

// RoundTrip returns the least measurement, or 0.
func (w *Window) RoundTrip() Time { return w.roundTrip }

// Worked tells the window of time that the receiver spent on what it consumed.
func (w *Window) Worked(d Time) { w.workTime += d }

// Read tells the window of the size of one read, and of the largest burst that its owner can bear.
func (w *Window) Read(bytes, largestBurstBytes int) {
	w.readBytes, w.largestBurstBytes = w.readBytes+(int32(bytes)-w.readBytes)/8, int32(min(largestBurstBytes, largestWindowBytes))
}

// DueAt returns the value of Consumed at which the next Grant should be made.
func (w *Window) DueAt() uint64 { return w.due }

// Granted returns the last credit that was granted.
func (w *Window) Granted() codec.Credit { return w.granted }

// Grant returns the credit to send. Its limit never falls.
func (w *Window) Grant(now Time) codec.Credit {
	w.sampleRate(now)
	size := max(w.rate*float64(windowTime+2*w.roundTrip), w.burstAllowance(), smallestWindowBytes)
	window := uint64(min(size, largestWindowBytes))
	w.due = w.Consumed + max(window/4, min(window/2, burstBytes/2))
	limit := w.granted.Limit()
	if w.Behind { // so that the sender gets turns while the excess is worked off
		limit += (w.Consumed - w.granted.Consumed) / 2
	}
	if limit > w.Consumed+window {
		window = limit - w.Consumed
	}
	w.granted = codec.Credit{Consumed: w.Consumed, Window: uint32(window)}
	return w.granted
}

// sampleRate follows a rise at once and a fall by degrees, since a pause in the
// traffic or a lost time slice says little about the receiver.
func (w *Window) sampleRate(now Time) {
	period, elapsed := max(windowTime, w.roundTrip), now-w.sampleStart
	if elapsed < period {
		return
	}
	sample := float64(w.Consumed-w.sampleFrom) / float64(elapsed)
	weight := min(float64(elapsed)/float64(rateMemory*period), 0.5)
	w.rate = max(sample, w.rate+weight*(sample-w.rate))
	w.sampleStart, w.sampleFrom = now, w.Consumed
}

// burstAllowance returns what the receiver has shown that it could take in
// windowTime if it came all at once.
func (w *Window) burstAllowance() float64 {
	w.workBytes += w.Consumed - w.granted.Consumed
	allowance := float64(w.workBytes) * float64(windowTime) / float64(max(w.workTime, windowTime/8))
	if w.workBytes > 8*burstBytes || w.workTime > 16*windowTime {
		w.workBytes, w.workTime = w.workBytes/2, w.workTime/2
	}
	most := float64(burstBytes)
	if w.readBytes >= gulpBytes {
		most = max(most, min(w.rate*float64(gulpTime), float64(w.largestBurstBytes)))
	}
	return min(allowance, most)
}

// Allowance is the sending end of credit.
type Allowance struct {
	// Sent is the bytes of data frames sent. The owner adds to it.
	Sent uint64

	consumed, limit uint64
}

// Room returns how many more bytes may be sent. While it is above 0 a frame may
// be begun, however long.
func (a *Allowance) Room() int { return int(int64(a.limit - a.Sent)) }

// Consumed returns how much of Sent the receiver has said it consumed.
func (a *Allowance) Consumed() uint64 { return a.consumed }

// Update takes in a CREDIT frame, and reports whether the receiver has consumed more.
func (a *Allowance) Update(c codec.Credit) (progress bool, err error) {
	if c.Consumed > a.Sent {
		return false, codec.Errorf(codec.CodeProtocol, "credit was returned for %d bytes, of %d sent", c.Consumed, a.Sent)
	}
	progress = c.Consumed > a.consumed
	a.consumed, a.limit = max(a.consumed, c.Consumed), max(a.limit, c.Limit())
	return progress, nil
}
