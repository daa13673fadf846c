package bench

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The publishers of a jam.
const (
	bulkPublisher = iota
	urgentPublisher
	jamPublishers
)

const (
	urgentPerSecond = 200
	// catchUp is how much lost time the slow reader may make good in a burst:
	// enough to forgive a late wake-up, too little to hide being left idle.
	catchUp = 2 * time.Millisecond
)

// jam offers a reader twice what it can take, and watches the urgent messages.
func (r *run) jam() (Result, error) {
	reader, err := r.newSlowReader()
	if err != nil {
		return Result{}, err
	}
	defer reader.stop()
	bulk, err := r.newPublisher(bulkPublisher, Bulk, nil)
	if err != nil {
		return Result{}, err
	}
	urgent, err := r.newPublisher(urgentPublisher, Urgent, nil)
	if err != nil {
		return Result{}, err
	}
	urgent.stampEvery = 1

	r.start([]task{
		func() error { return bulk.paced(r.now(), float64(r.scenario.Rate)) },
		func() error { return urgent.paced(r.now(), urgentPerSecond) },
	})
	result, err := r.measure()
	if err != nil {
		return Result{}, err
	}
	// The reader keeps its pace to the end: the stragglers are the tail latency.
	err = r.drain(func() error {
		if reader.disconnected.Load() {
			return nil
		}
		return reader.balance(published(bulk, urgent))
	})
	if err != nil {
		return Result{}, err
	}
	reader.stop()
	result.Jam = &JamResult{
		UrgentSent:   urgent.sent(),
		UrgentLost:   urgent.sent() - reader.urgent,
		Disconnected: reader.disconnected.Load(),
	}
	return r.complete(result, published(bulk, urgent)), nil
}

// A slowReader is a subscriber whose handler takes a fixed time per message.
type slowReader struct {
	run          *run
	perMessage   time.Duration
	disconnected atomic.Bool
	tally

	mu        sync.Mutex // held by the handler, so that stop can wait for it
	alarm     *alarm     // nil once stopped
	checker   checker
	urgent    uint64
	busyUntil time.Duration
}

func (r *run) newSlowReader() (*slowReader, error) {
	s := &slowReader{
		run:        r,
		perMessage: 2 * time.Second / time.Duration(r.scenario.Rate),
		checker:    newChecker(jamPublishers, r.scenario.Size),
	}
	conn, err := r.connect(r.far, Events{
		Lost:   func(count uint64) { s.lost.Add(count) },
		Failed: func(error) { s.disconnected.Store(true) },
	})
	if err != nil {
		return nil, err
	}
	if s.alarm, err = newAlarm(); err != nil {
		return nil, err
	}
	if _, err := conn.Subscribe(r.subjects.everything(0), s.receive); err != nil {
		s.stop()
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	r.tallies = append(r.tallies, &s.tally)
	return s, nil
}

func (s *slowReader) receive(payload []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarm == nil {
		return
	}
	if err := s.handle(payload); err != nil {
		s.run.fail(fmt.Errorf("slow reader: %w", err))
	}
}

func (s *slowReader) handle(payload []byte) error {
	if !s.checker.inStep(payload) {
		if err := s.checker.outOfStep(payload); err != nil {
			return err
		}
	}
	if serial, stamp := readHeader(payload); serial.publisher() == urgentPublisher {
		s.urgent++
		s.run.sample(s.run.latency, stamp)
	}
	s.delivered.Add(1)

	now := s.run.now()
	s.busyUntil = max(s.busyUntil, now-catchUp) + s.perMessage
	if nap := s.busyUntil - now; nap >= shortestNap {
		return s.alarm.sleep(nap)
	}
	return nil
}

// stop makes the reader discard whatever its client still holds.
func (s *slowReader) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarm != nil {
		s.alarm.close()
		s.alarm = nil
	}
}
