package datagram

import (
	"sync"

	"github.com/gannetmq/gannet/queue"
)

// flight is a numbered datagram that has been sent.
type flight struct {
	// remains is its chunks as they are sent again, or nil once it has arrived.
	remains *queue.Buffer
	// first and last are the same until it is sent again.
	first, last transmission
	bytes       uint16 // of the first
	lost        bool
}

type transmission struct {
	// serial counts all DATA datagrams, so a repeat has its old number and a new serial.
	serial count
	at     queue.Time
}

func (f *flight) load() load { return load{1, int(f.bytes)} }

// flightLog backs the flights of a sender for as long as it has any.
type flightLog struct{ memory []flight }

var flightLogs = sync.Pool{New: func() any { return new(flightLog) }}

// sender keeps each datagram's remains until it has arrived, and decides when the next may leave.
type sender struct {
	path
	// flights has the numbers from first on. The first of them has not arrived.
	flights []flight
	log     *flightLog
	first   count
	serial  count // the next
	// Of the flights, inFlight are on their way and lost wait to be sent again.
	inFlight, lost load
	// since is when the timeout, or else the rest, began.
	since queue.Time
}

func (s *sender) release() {
	for i := range s.flights {
		s.flights[i].remains.Release()
	}
	if s.log != nil {
		clear(s.flights)
		flightLogs.Put(s.log)
	}
	s.flights, s.log = nil, nil
}

func (s *sender) hasRoom() bool { return s.takesMore(s.inFlight) }

func (s *sender) deadline() queue.Time {
	if len(s.flights) == 0 {
		return 0
	}
	return s.since + s.timeout()
}

// launch notes a new datagram, and returns its index among the flights.
func (s *sender) launch(remains []byte, bytes int, now queue.Time) int {
	if s.log == nil {
		if now-s.since > RestTime {
			s.limit(FirstWindow)
		}
		s.log, s.since = flightLogs.Get().(*flightLog), now
		s.flights = s.log.memory[:0]
	}
	if n := len(s.flights); n == cap(s.flights) {
		if 2*n >= len(s.log.memory) {
			s.log.memory = make([]flight, max(4*n, FirstWindow))
		}
		s.flights = append(s.log.memory[:0], s.flights...)
	}
	sent := transmission{s.serial, now}
	f := flight{remains: queue.Copy(remains), first: sent, last: sent, bytes: uint16(bytes)}
	s.flights, s.inFlight = append(s.flights, f), s.inFlight.plus(f.load())
	s.serial++
	return len(s.flights) - 1
}

// relaunch returns the index of a flight that is to be sent again now, or -1.
// After a timeout that is only the first, as the peer may just be slow. Its
// answer shows which others are lost.
func (s *sender) relaunch(now queue.Time) int {
	i := 0
	switch {
	case s.lost.datagrams > 0 && s.hasRoom():
		for !s.flights[i].lost {
			i++
		}
	case len(s.flights) > 0 && now >= s.deadline():
		s.since = now
		s.timeouts++
	default:
		return -1
	}
	f := &s.flights[i]
	if f.lost {
		s.lost, s.inFlight = s.lost.minus(f.load()), s.inFlight.plus(f.load())
	}
	f.last, f.lost = transmission{s.serial, now}, false
	s.serial++
	return i
}

// hear takes in the peer's report, with the bits of a RECEIPT if it came in one.
func (s *sender) hear(r report, arrivals []byte, now queue.Time) error {
	next := r.next.since(s.first)
	if next > len(s.flights) || r.latest.since(s.serial) >= 0 {
		return malformed("reports the arrival of one that was not sent")
	}
	inFlight, lost := s.inFlight, s.lost
	for i := range next {
		s.land(i, r.latest, now)
	}
	for bit := range 8 * len(arrivals) {
		if i := next + 1 + bit; arrivals[bit/8]>>(bit%8)&1 != 0 && i >= 0 && i < len(s.flights) {
			s.land(i, r.latest, now)
		}
	}
	if arrived := inFlight.plus(lost).minus(s.inFlight.plus(s.lost)); arrived.datagrams > 0 {
		s.since, s.timeouts = now, 0
		s.grow(arrived, inFlight)
	}
	s.limit(max(r.window, leastWindow))
	for len(s.flights) > 0 && s.flights[0].remains == nil {
		s.flights, s.first = s.flights[1:], s.first+1
	}
	if s.findLost(r.latest, now); len(s.flights) == 0 {
		s.release()
	}
	return nil
}

// land notes that a flight has arrived.
func (s *sender) land(i int, latest count, now queue.Time) {
	f := &s.flights[i]
	switch {
	case f.remains == nil:
		return
	case f.lost:
		s.lost = s.lost.minus(f.load())
	default:
		s.inFlight = s.inFlight.minus(f.load())
	}
	switch latest {
	case f.last.serial:
		s.measure(now - f.last.at)
	case f.first.serial: // the timeout was too short, and nothing else would tell
		s.measure(now - f.first.at)
	}
	f.remains.Release()
	f.remains, f.lost = nil, false
}

// findLost marks the flights that a later one has overtaken. Waiting for them
// would not save their loose chunks, which are too late by now.
func (s *sender) findLost(latest count, now queue.Time) {
	for i := range s.flights {
		switch f := &s.flights[i]; {
		case f.last.serial.since(latest) >= 0:
			if f.last == f.first {
				return // all that follow were sent later still
			}
		case f.remains != nil && !f.lost:
			f.lost = true
			s.lost, s.inFlight = s.lost.plus(f.load()), s.inFlight.minus(f.load())
			s.shrink(f.last.at, now)
		}
	}
}
