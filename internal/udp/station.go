//go:build unix

package udp

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/queue"
)

const (
	// maxWaitingBytes bounds what waits for a station. Only peers that ignore
	// their windows get that far.
	maxWaitingBytes = 32 << 20
	// maxHeldBytes is how much the sessions may keep behind gaps before they are made frugal.
	maxHeldBytes = 32 << 20
	// turnBytes is how much one Collect takes in.
	turnBytes = 256 << 10
	// arrivalBytes is about what an arrival costs besides its datagrams.
	arrivalBytes = 256
)

// Station is an event loop's part of a Listener. It runs the loop's sessions, so
// its methods and those of its peers are for that loop alone, and never wait.
type Station struct {
	wake func()
	open func(*Peer) Owner

	arrivals     *queue.Ring[arrival]
	waitingBytes atomic.Int64

	peers     map[*Peer]struct{}
	heldBytes int
	// heard has the peers that may owe a report, and sending those that may have a deadline.
	heard, sending []*Peer
	// timer calls wake at alarm, unless that is 0.
	timer *time.Timer
	alarm queue.Time
	// beforeAlarm is how many of the waiting bytes are to be taken in first, once the alarm is due.
	beforeAlarm int64

	frames []byte
	batch  datagram.Batch
}

// arrival is a batch on its way from the listener, or without datagrams, a new peer.
type arrival struct {
	peer         *Peer
	datagrams    *queue.Buffer
	size, window int
}

func (a *arrival) bytes() int64 {
	if a.datagrams == nil {
		return arrivalBytes
	}
	return int64(arrivalBytes + len(a.datagrams.B))
}

// NewStation returns a Station. It calls wake, on any goroutine, to have Collect
// called, and that calls open for each new session.
func NewStation(wake func(), open func(*Peer) Owner) *Station {
	s := &Station{wake: wake, open: open, arrivals: queue.NewRing[arrival](), peers: map[*Peer]struct{}{}, timer: time.AfterFunc(time.Hour, wake)}
	s.timer.Stop()
	return s
}

// These three are for the listener's goroutine.

func (s *Station) isFull() bool { return s.waitingBytes.Load() >= maxWaitingBytes }

func (s *Station) pass(peer *Peer, datagrams []byte, size, window int) {
	if !s.isFull() {
		s.push(arrival{peer, queue.Copy(datagrams), size, window})
	}
}

func (s *Station) push(a arrival) {
	s.waitingBytes.Add(a.bytes())
	s.arrivals.Push(&a)
	s.wake()
}

// Collect gives the owners what has arrived, and sends again what is overdue.
func (s *Station) Collect(now queue.Time) {
	due, taken := s.alarm != 0 && now >= s.alarm, int64(0)
	if due && s.beforeAlarm <= 0 {
		s.beforeAlarm = s.waitingBytes.Load()
	}
	for s.arrivals.Front() != nil {
		if taken >= turnBytes {
			s.wake()
			break
		}
		a := *s.arrivals.Front()
		s.arrivals.Pop()
		if a.datagrams == nil {
			a.peer.begin()
		} else {
			a.peer.receive(&a, now)
		}
		taken += a.bytes()
		s.waitingBytes.Add(-a.bytes())
		a.datagrams.Release()
	}
	// After a wide fan-out every deadline has passed, while the reports wait here.
	if s.beforeAlarm -= taken; due && s.beforeAlarm <= 0 {
		s.ring(now)
	}
}

// Report tells the peers what Collect has taken in. It is for after the owners
// have answered, as an answer carries the report for nothing.
func (s *Station) Report(now queue.Time) {
	for _, p := range s.heard {
		p.isHeard = false
		p.send(now)
	}
	clear(s.heard)
	s.heard = s.heard[:0]
}

func (s *Station) ring(now queue.Time) {
	s.alarm = 0
	s.sending = slices.DeleteFunc(s.sending, func(p *Peer) bool {
		if p.isSending = p.session != nil && p.session.Deadline() != 0; p.isSending {
			p.send(now)
		}
		return !p.isSending
	})
}

// watch has a peer's send called at its deadline.
func (s *Station) watch(p *Peer, deadline, now queue.Time) {
	if !p.isSending {
		p.isSending, s.sending = true, append(s.sending, p)
	}
	// Each alarm looks at all that are sending, so many of them share one.
	deadline = max(deadline, now+queue.Time(len(s.sending))*time.Microsecond)
	if s.alarm == 0 || deadline < s.alarm {
		s.alarm = deadline
		s.timer.Reset(deadline - now)
	}
}

func (s *Station) close() {
	s.timer.Stop()
	for p := range s.peers {
		p.Close()
	}
}
