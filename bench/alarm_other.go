//go:build !linux

package bench

import "time"

// An alarm sleeps on Go's own timers, which are precise where the runtime waits
// in kqueue.
type alarm struct{}

func newAlarm() (*alarm, error) { return &alarm{}, nil }

func (*alarm) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (*alarm) close() {}
