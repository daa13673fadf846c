package bench

import (
	"fmt"
	"time"
)

// stream runs a scenario whose publishers stay within reach of the subscribers,
// so that the broker has no reason to lose anything.
func (r *run) stream() (Result, error) {
	publishers, err := r.connectStream()
	if err != nil {
		return Result{}, err
	}
	tasks, err := r.churnTasks()
	if err != nil {
		return Result{}, err
	}
	for _, p := range publishers {
		tasks = append(tasks, p.stream)
	}
	r.start(tasks)
	result, err := r.measure()
	if err != nil {
		return Result{}, err
	}
	if err := r.drain(func() error { return r.balance(published(publishers...)) }); err != nil {
		return Result{}, err
	}
	return r.complete(result, published(publishers...)), nil
}

func (r *run) newLeashes() []*leash {
	leashes := make([]*leash, r.scenario.Publishers)
	for id := range leashes {
		leashes[id] = newLeash(r.scenario.Subscribers)
	}
	return leashes
}

func (r *run) connectStream() ([]*publisher, error) {
	leashes := r.newLeashes()
	for id := range r.scenario.Subscribers {
		s, events := r.newSubscriber(id, leashes)
		conn, err := r.connect(r.far, events)
		if err != nil {
			return nil, err
		}
		if _, err := conn.Subscribe(r.subjects.everything(id), s.receive); err != nil {
			return nil, fmt.Errorf("subscribe: %w", err)
		}
	}
	publishers := make([]*publisher, len(leashes))
	for id, leash := range leashes {
		var err error
		if publishers[id], err = r.newPublisher(id, Normal, leash); err != nil {
			return nil, err
		}
	}
	return publishers, nil
}

func (p *publisher) stream() (err error) {
	if s := p.run.scenario; s.Rate == 0 {
		err = p.flatOut()
	} else {
		// Publishers take turns, so that together they make one even rate.
		turn := time.Duration(p.next.publisher()+1) * time.Second / time.Duration(s.Rate)
		err = p.paced(turn, float64(s.Rate)/float64(s.Publishers))
	}
	if err != nil {
		return err
	}
	return p.finish()
}

func (r *run) balance(published uint64) error {
	for id, tally := range r.tallies {
		if err := tally.balance(published); err != nil {
			return fmt.Errorf("subscriber %d: %w", id, err)
		}
	}
	return nil
}

// published may be called only once the publishers have returned.
func published(publishers ...*publisher) (total uint64) {
	for _, p := range publishers {
		total += p.sent()
	}
	return total
}
