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
	// window doubles in each round trip up to threshold, and then grows by one.
	// The receiver's window bounds it.
	window, threshold float64
	shrunkAt          queue.Time

	roundTrip, variation queue.Time
	// timeouts counts those since anything last arrived.
	timeouts int
}

// grow follows the arrival of datagrams, of which inFlight were on their way.
func (p *path) grow(arrived, inFlight int) {
	switch {
	case float64(2*inFlight) < p.window: // a window that is not used proves nothing
	case p.window < p.threshold:
		p.window = min(p.window+float64(arrived), p.threshold)
	default:
		p.window += float64(arrived) / p.window
	}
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
