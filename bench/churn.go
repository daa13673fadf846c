package bench

import (
	"fmt"
	"time"
)

// churners is how many subscriptions the churn holds at a time. Each has its own
// goroutine, because under load a round trip to the broker takes many times the
// interval between two subscribes.
const churners = 64

// churnTasks returns the tasks that replace subscriptions at the scenario's rate.
func (r *run) churnTasks() ([]task, error) {
	if r.scenario.Churn == 0 {
		return nil, nil
	}
	conn, err := r.connect(r.far, r.events("churn"))
	if err != nil {
		return nil, err
	}
	interval := time.Second / time.Duration(r.scenario.Churn)
	tasks := make([]task, churners)
	for i := range tasks {
		tasks[i] = func() error { return r.churn(conn, time.Duration(i)*interval, churners*interval) }
	}
	return tasks, nil
}

func (r *run) churn(conn Conn, first, period time.Duration) error {
	unsubscribe := func() error { return nil }
	for due := first; r.sleepUntil(due); due += period {
		err := unsubscribe()
		if err != nil {
			return fmt.Errorf("churn: unsubscribe: %w", err)
		}
		if unsubscribe, err = conn.Subscribe(r.subjects.some(), func([]byte) {}); err != nil {
			return fmt.Errorf("churn: subscribe: %w", err)
		}
		r.churned.Add(1)
	}
	return nil
}

// sleepUntil reports false if the run stopped first.
func (r *run) sleepUntil(due time.Duration) bool {
	for !r.stopping.Load() {
		wait := due - r.now()
		if wait <= 0 {
			return true
		}
		time.Sleep(min(wait, longestNap))
	}
	return false
}
