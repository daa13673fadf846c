package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Phase is a stage of a run.
type Phase string

// The phases, in order.
const (
	WarmingUp Phase = "warming up"
	Measuring Phase = "measuring"
	Draining  Phase = "draining"
)

// Progress is the state of a run that is under way.
type Progress struct {
	Phase Phase
	// Elapsed counts from the first message. Draining begins when it reaches the
	// scenario's Warmup plus Duration.
	Elapsed   time.Duration
	Delivered uint64
	// Confirmed counts persistent messages.
	Confirmed uint64
}

const (
	progressInterval = 100 * time.Millisecond
	drainInterval    = 5 * time.Millisecond
	// patience is how long a drain waits with nothing arriving.
	patience = 3 * time.Second
)

var errStalled = fmt.Errorf("%w: some are missing, and nothing has arrived for %v", ErrUnaccounted, patience)

// measure lets the load run through the warm-up and the measured window, tells
// it to stop, and returns the window's rates.
func (r *run) measure() (Result, error) {
	if err := r.pass(WarmingUp, r.scenario.Warmup); err != nil {
		return Result{}, err
	}
	first, churned := r.snapshot(Measuring), r.churned.Load()
	if err := r.pass(Measuring, first.Elapsed+r.scenario.Duration); err != nil {
		return Result{}, err
	}
	last := r.snapshot(Draining)
	r.stopping.Store(true)

	seconds := (last.Elapsed - first.Elapsed).Seconds()
	rate := float64(last.Delivered-first.Delivered) / seconds
	return Result{
		Scenario:            r.scenario,
		Seconds:             seconds,
		DeliveriesPerSecond: rate,
		BytesPerSecond:      rate * float64(r.scenario.Size),
		ConfirmedPerSecond:  float64(last.Confirmed-first.Confirmed) / seconds,
		ChurnPerSecond:      float64(r.churned.Load()-churned) / seconds,
	}, nil
}

// pass reports progress until the run's clock reaches end.
func (r *run) pass(phase Phase, end time.Duration) error {
	for r.now() < end {
		r.progress(r.snapshot(phase))
		if err := r.sleep(min(end-r.now(), progressInterval)); err != nil {
			return err
		}
	}
	return nil
}

// drain waits until the tasks have returned and balance finds nothing amiss.
// Reports of loss may trail the last message and a backlog may be long, so it
// gives up only when nothing moves.
func (r *run) drain(balance func() error) error {
	var accounted uint64
	moved, nextReport := r.now(), time.Duration(0)
	for {
		if r.now() >= nextReport {
			r.progress(r.snapshot(Draining))
			nextReport = r.now() + progressInterval
		}
		amiss := errStalled
		if r.running.Load() == 0 {
			amiss = balance()
		}
		if amiss == nil {
			return context.Cause(r.ctx)
		}
		delivered, lost := r.totals()
		if count := delivered + lost + r.confirmed(); count != accounted {
			accounted, moved = count, r.now()
		} else if r.now()-moved > patience {
			if r.scenario.SilentLoss && r.running.Load() == 0 && !errors.Is(amiss, errExcess) {
				return context.Cause(r.ctx)
			}
			return amiss
		}
		if err := r.sleep(drainInterval); err != nil {
			return err
		}
	}
}

// complete adds to a result what is known only after the drain.
func (r *run) complete(result Result, published uint64) Result {
	result.Published = published
	result.Delivered, result.Lost = r.totals()
	result.Latency, result.Lateness = r.latency.summary(), r.lateness.summary()
	result.ConfirmLatency = r.confirmLatency.summary()
	return result
}

func (r *run) snapshot(phase Phase) Progress {
	delivered, _ := r.totals()
	return Progress{Phase: phase, Elapsed: r.now(), Delivered: delivered, Confirmed: r.confirmed()}
}

func (r *run) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}
