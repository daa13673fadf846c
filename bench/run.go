package bench

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Run puts a scenario's load on a broker. It fails if a connection does, or if a
// message is repeated, reordered, or lost without a report. A persistent message
// may not be lost at all.
//
// progress may be nil. It is called on Run's goroutine as each [Phase] begins,
// and about ten times a second during it.
func Run(ctx context.Context, driver Driver, scenario Scenario, progress func(Progress)) (Result, error) {
	if err := scenario.Validate(); err != nil {
		return Result{}, err
	}
	if progress == nil {
		progress = func(Progress) {}
	}
	r := &run{
		near:     driver,
		far:      driver,
		scenario: scenario,
		progress: progress,
		subjects: newSubjectSet(scenario),
		latency:  newHistogram(),
		lateness: newHistogram(),

		confirmLatency: newHistogram(),
	}
	if linked, ok := driver.(Linked); ok {
		r.far = linked.Far
	}
	r.began.Store(new(time.Now()))
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer r.close()
	switch {
	case scenario.Jam:
		return r.jam()
	case scenario.Requests:
		return r.requests()
	case scenario.Persistent:
		result, err := r.persistent()
		// A call that a failure cut short knows only that it was cancelled.
		return result, cmp.Or(context.Cause(r.ctx), err)
	}
	return r.stream()
}

// A run is what the publishers and subscribers of one call to [Run] share.
type run struct {
	ctx      context.Context
	fail     context.CancelCauseFunc // the first cause is the run's error
	near     Driver                  // for publishers
	far      Driver                  // for subscribers
	scenario Scenario
	progress func(Progress)
	subjects subjectSet

	conns   []Conn
	storers []StoreConn // those of conns that publish persistent messages
	tallies []*tally
	began   atomic.Pointer[time.Time] // set again just before the first message is published

	tasks    sync.WaitGroup
	running  atomic.Int64 // tasks that have not returned
	stopping atomic.Bool  // set when the measured window ends

	latency        *histogram
	lateness       *histogram
	confirmLatency *histogram
	churned        atomic.Uint64
}

// A task makes load until the run is stopping.
type task func() error

// events makes any failure of the named connection a failure of the run.
func (r *run) events(name string) Events {
	return Events{
		Lost:   func(uint64) {},
		Failed: func(cause error) { r.fail(fmt.Errorf("%s: %w", name, cause)) },
	}
}

func (r *run) connect(driver Driver, events Events) (Conn, error) {
	conn, err := driver.Connect(r.ctx, events)
	if err != nil {
		return nil, err
	}
	r.conns = append(r.conns, conn)
	return conn, nil
}

func (r *run) start(tasks []task) {
	r.began.Store(new(time.Now()))
	r.running.Store(int64(len(tasks)))
	for _, task := range tasks {
		r.tasks.Go(func() {
			defer r.running.Add(-1)
			if err := task(); err != nil {
				r.fail(err)
			}
		})
	}
}

// now is the run's clock. It is never zero, which would read as unstamped.
func (r *run) now() time.Duration { return max(time.Since(*r.began.Load()), 1) }

// sample records the time since stamp, once the warm-up is over.
func (r *run) sample(h *histogram, stamp time.Duration) {
	if now := r.now(); now >= r.scenario.Warmup {
		h.record(now - stamp)
	}
}

func (r *run) totals() (delivered, lost uint64) {
	for _, tally := range r.tallies {
		delivered += tally.delivered.Load()
		lost += tally.lost.Load()
	}
	return delivered, lost
}

func (r *run) close() {
	r.stopping.Store(true)
	r.fail(nil)
	var closing sync.WaitGroup
	for _, conn := range r.conns {
		closing.Go(func() { _ = conn.Close() }) // the outcome is already decided
	}
	closing.Wait()
	r.tasks.Wait()
}
