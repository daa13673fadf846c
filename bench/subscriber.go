package bench

import (
	"fmt"
	"sync/atomic"
)

// tallyEvery keeps a slow broker's rate from moving in steps, as it would where the
// stamps of many publishers, or for many subscribers, arrive together.
const tallyEvery = 64

// errExcess is the kind of ErrUnaccounted that silent loss does not explain.
var errExcess = fmt.Errorf("%w", ErrUnaccounted)

// A tally is the part of a subscriber's state that other goroutines may read.
type tally struct {
	delivered atomic.Uint64 // as of the last stamped message, or less than tallyEvery messages ago
	lost      atomic.Uint64
}

func (t *tally) accounted() uint64 { return t.delivered.Load() + t.lost.Load() }

// balance checks that each published message arrived or was reported lost.
func (t *tally) balance(published uint64) error {
	if t.accounted() == published {
		return nil
	}
	fault := ErrUnaccounted
	if t.accounted() > published {
		fault = errExcess
	}
	return fmt.Errorf("%w: of %d published, %d arrived and %d were reported lost",
		fault, published, t.delivered.Load(), t.lost.Load())
}

// A subscriber reads every message as fast as it can.
type subscriber struct {
	checker checker
	run     *run
	id      int
	leashes []*leash // by publisher
	tally
}

// newSubscriber returns a subscriber, and the events for its connection.
func (r *run) newSubscriber(id int, leashes []*leash) (*subscriber, Events) {
	s := &subscriber{checker: newChecker(len(leashes), r.scenario.Size), run: r, id: id, leashes: leashes}
	if r.scenario.Persistent && r.scenario.Subjects > 1 {
		s.checker.subjects = r.scenario.Subjects
	}
	r.tallies = append(r.tallies, &s.tally)
	events := r.events(fmt.Sprintf("subscriber %d", id))
	events.Lost = s.noteLoss
	return s, events
}

func (s *subscriber) receive(payload []byte) {
	if !s.checker.inStep(payload) {
		if err := s.checker.outOfStep(payload); err != nil {
			s.run.fail(fmt.Errorf("subscriber %d: %w", s.id, err))
			return
		}
		s.delivered.Store(s.checker.arrived) // as the last to arrive may have no stamp
	}
	if serial, stamp := readHeader(payload); stamp != unstamped {
		s.run.sample(s.run.latency, stamp)
		s.delivered.Store(s.checker.arrived)
		s.leashes[serial.publisher()].advance(s.id, serial.sequence()+1)
	} else if s.checker.arrived%tallyEvery == 0 {
		s.delivered.Store(s.checker.arrived)
	}
}

func (s *subscriber) noteLoss(count uint64) {
	s.lost.Add(count)
	for _, leash := range s.leashes {
		leash.slacken()
	}
}
