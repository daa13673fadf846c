package datagram

import (
	"time"

	"github.com/gannetmq/gannet/queue"
)

const (
	// FirstWindow is how many datagrams a sender may have on their way at the start.
	FirstWindow = 16
	// RestTime without any on their way takes a sender back to FirstWindow.
	RestTime = 100 * time.Millisecond
	// leastWindow leaves room to find a loss by what arrives after it.
	leastWindow = 4

	firstTimeout    = 200 * time.Millisecond
	shortestTimeout = 10 * time.Millisecond
	longestTimeout  = time.Second
)

// path is what a sender has learnt of the way to its peer: how long it is, and
// how much it takes. The window follows TCP's NewReno, and the timeout RFC 6298.
type path struct {
	size float64 // of a full datagram
	// window bounds the bytes on their way, in full datagrams, so a loss does not hold up
	// a trickle of small ones. It doubles in each round trip up to threshold, and then grows by one.
	window, threshold float64
	shrunkAt          queue.Time
	// quota bounds the count of datagrams, which is what fills the receiver's socket.
	// It doubles in each round trip up to the receiver's window.
	quota int

	roundTrip, variation queue.Time
	// timeouts counts those since anything last arrived.
	timeouts int
}

// load is an amount of datagrams.
type load struct{ datagrams, bytes int }

func (l load) plus(other load) load {
	return load{l.datagrams + other.datagrams, l.bytes + other.bytes}
}
func (l load) minus(other load) load {
	return load{l.datagrams - other.datagrams, l.bytes - other.bytes}
}

func newPath(datagramBytes int) path {
	return path{size: float64(datagramBytes), window: FirstWindow, threshold: maxSpan, quota: FirstWindow}
}

func (p *path) takesMore(inFlight load) bool {
	return inFlight.datagrams < p.quota && float64(inFlight.bytes) <= (p.window-1)*p.size
}

// grow follows the arrival of a part of what was on its way. A bound that is not used proves nothing.
func (p *path) grow(arrived, inFlight load) {
	if 2*inFlight.datagrams >= p.quota {
		p.quota += arrived.datagrams
	}
	switch full := float64(arrived.bytes) / p.size; {
	case float64(2*inFlight.bytes) < p.window*p.size:
	case p.window < p.threshold:
		p.window = min(p.window+full, p.threshold)
	default:
		p.window += full / p.window
	}
}

// limit brings both bounds down to a number of datagrams.
func (p *path) limit(datagrams int) {
	p.window, p.quota = min(p.window, float64(datagrams)), min(p.quota, datagrams)
}

// shrink follows the loss of a datagram. One jam costs one halving, however many it loses.
func (p *path) shrink(sentAt, now queue.Time) {
	if sentAt >= p.shrunkAt {
		p.threshold = max(p.window/2, leastWindow)
		p.window, p.shrunkAt = p.threshold, now
	}
}

func (p *path) measure(roundTrip queue.Time) {
	if p.roundTrip == 0 {
		p.roundTrip, p.variation = roundTrip, roundTrip/2
		return
	}
	p.variation += ((p.roundTrip - roundTrip).Abs() - p.variation) / 4
	p.roundTrip += (roundTrip - p.roundTrip) / 8
}

// timeout returns how long a sender waits for news before it asks for some.
func (p *path) timeout() queue.Time {
	timeout := firstTimeout
	if p.roundTrip > 0 {
		timeout = p.roundTrip + max(4*p.variation, shortestTimeout)
	}
	return max(timeout, min(timeout<<min(p.timeouts, 8), longestTimeout))
}
