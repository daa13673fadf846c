package bench

import (
	"bytes"
	"errors"
	"fmt"
)

// A RequestConn is a [Conn] to a broker that has requests and replies. A [Driver]
// whose connections implement it can run [Scenario.Requests].
type RequestConn interface {
	Conn
	// Requester returns a function for one goroutine. A connection may have many.
	Requester(subject string) RequestFunc
	// Echo is Subscribe with a handler that answers each request with its payload.
	Echo(pattern string) error
}

// A RequestFunc waits for the reply, which the caller borrows until its next call.
type RequestFunc func(payload []byte) (reply []byte, err error)

// requests runs a scenario in which each publisher waits for its message to come
// back. One that never does stalls the drain, which fails the run.
func (r *run) requests() (Result, error) {
	conn, err := r.connectRequests(r.far, "subscriber")
	if err != nil {
		return Result{}, err
	}
	if err := conn.Echo(r.subjects.everything(0)); err != nil {
		return Result{}, fmt.Errorf("subscribe: %w", err)
	}
	replies, tasks := new(tally), make([]task, r.scenario.Publishers)
	r.tallies = append(r.tallies, replies)
	for id := range tasks {
		if id == 0 || !r.scenario.OneConnection {
			if conn, err = r.connectRequests(r.near, fmt.Sprintf("publisher %d", id)); err != nil {
				return Result{}, err
			}
		}
		request := conn.Requester(r.subjects.names[0])
		tasks[id] = func() error { return r.ask(id, request, replies) }
	}

	r.start(tasks)
	result, err := r.measure()
	if err != nil {
		return Result{}, err
	}
	if err := r.drain(func() error { return nil }); err != nil {
		return Result{}, err
	}
	return r.complete(result, replies.delivered.Load()), nil
}

func (r *run) connectRequests(driver Driver, name string) (RequestConn, error) {
	events := r.events(name)
	events.Lost = func(count uint64) {
		events.Failed(fmt.Errorf("%w: %d requests were reported lost", ErrUnaccounted, count))
	}
	conn, err := r.connect(driver, events)
	if err != nil {
		return nil, err
	}
	if conn, ok := conn.(RequestConn); ok {
		return conn, nil
	}
	return nil, errors.New("the driver has no requests")
}

// ask compares each reply with its request, which no other request is equal to.
func (r *run) ask(id int, request RequestFunc, replies *tally) error {
	payload, every := newPayload(r.scenario.Size), r.scenario.stampEvery()
	for s := firstSerial(id); !r.stopping.Load(); s++ {
		stamp := unstamped
		if (s.sequence()+uint64(id))%every == 0 {
			stamp = r.now()
		}
		putHeader(payload, s, stamp)
		reply, err := request(payload)
		if err != nil {
			return fmt.Errorf("publisher %d: %w", id, err)
		}
		if stamp != unstamped {
			r.sample(r.latency, stamp)
		}
		if !bytes.Equal(reply, payload) {
			return fmt.Errorf("%w: the reply to number %d of publisher %d is not its request", ErrDamaged, s.sequence(), id)
		}
		replies.delivered.Add(1)
	}
	return nil
}
