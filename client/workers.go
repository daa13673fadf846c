package client

import (
	"sync"

	"github.com/gannetmq/gannet/queue"
)

// workers runs the handler of a subscription that asked for concurrency.
type workers struct {
	jobs    chan job
	stopped chan struct{}
	busy    sync.WaitGroup
}

// job is a copy of a message, in pooled memory.
type job struct {
	Message
	memory *queue.Buffer
}

func startWorkers(s *Subscription, count int) *workers {
	w := &workers{jobs: make(chan job), stopped: make(chan struct{})}
	for range count {
		go w.work(s, &subjects{limit: maxKnownSubjects / count})
	}
	return w
}

// give waits for a worker to be free, so that credit follows the handlers' pace.
func (w *workers) give(s *Subscription, m *Message) {
	var meter queue.Meter
	j := job{memory: meter.Take(m.size())}
	j.copyFrom(m, j.memory.B)
	w.busy.Add(1)
	select {
	case w.jobs <- j:
	case <-w.stopped:
		s.abandon(m)
		w.busy.Done()
	}
}

func (w *workers) work(s *Subscription, known *subjects) {
	var (
		meter queue.Meter
		j     job
	)
	for {
		select {
		case j = <-w.jobs:
		case <-w.stopped:
			return
		}
		j.subjects = known
		s.handle(&j.Message)
		meter.Release(j.memory)
		w.busy.Done()
	}
}

func (w *workers) stop() { close(w.stopped) }
