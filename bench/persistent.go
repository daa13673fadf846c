package bench

import (
	"cmp"
	"fmt"
	"time"
)

// expiryMargin is how long the durables of an interrupted run outlast it.
const expiryMargin = time.Minute

// A member is a subscriber that reads a durable.
type member struct {
	*subscriber
	durable Durable
	conn    StoreConn
	leave   func() error
}

// persistent runs a scenario in which every message is confirmed, and then read
// and acknowledged by each durable: as it comes, or else as a backlog.
func (r *run) persistent() (Result, error) {
	leashes := r.newLeashes()
	members, err := r.register(leashes)
	if err != nil {
		return Result{}, err
	}
	publishers, tasks := make([]*publisher, len(leashes)), make([]task, len(leashes))
	for id, leash := range leashes {
		if publishers[id], err = r.newStorer(id, leash); err != nil {
			return Result{}, err
		}
		tasks[id] = publishers[id].stream
	}
	if r.scenario.Backlog {
		for id, p := range publishers {
			p.leash, tasks[id] = nil, p.flatOut
		}
	} else if err := join(members); err != nil {
		return Result{}, err
	}

	r.start(tasks)
	result, err := r.measure()
	if err != nil {
		return Result{}, err
	}
	// A refusal says more than the stall that it causes.
	stalled := r.drain(func() error { return nil })
	if err := cmp.Or(r.flush(), stalled); err != nil {
		return Result{}, err
	}
	total, joined := published(publishers...), r.now()
	if confirmed := r.confirmed(); confirmed != total {
		return Result{}, fmt.Errorf("%w: of %d published, %d were confirmed", ErrUnaccounted, total, confirmed)
	}
	if r.scenario.Backlog {
		if err := join(members); err != nil {
			return Result{}, err
		}
	}
	if err := r.drain(func() error { return cmp.Or(r.balance(total), r.lostNothing()) }); err != nil {
		return Result{}, err
	}
	if err := r.settle(members); err != nil {
		return Result{}, err
	}

	result = r.complete(result, total)
	if r.scenario.Backlog {
		result.DeliveriesPerSecond = float64(result.Delivered) / (r.now() - joined).Seconds()
		result.BytesPerSecond, result.Latency = result.DeliveriesPerSecond*float64(r.scenario.Size), Latency{}
	}
	return result, remove(members)
}

func (r *run) connectStore(driver Driver, events Events) (StoreConn, error) {
	conn, err := ConnectStore(r.ctx, driver, events)
	if err != nil {
		return nil, err
	}
	r.conns = append(r.conns, conn)
	return conn, nil
}

func (r *run) register(leashes []*leash) ([]*member, error) {
	members := make([]*member, r.scenario.Subscribers)
	for id := range members {
		s, events := r.newSubscriber(id, leashes)
		conn, err := r.connectStore(r.far, events)
		if err != nil {
			return nil, err
		}
		members[id] = &member{subscriber: s, conn: conn, durable: Durable{
			Name:    fmt.Sprintf("bench-%s-%d", r.subjects.prefix, id),
			Pattern: r.subjects.everything(id),
			Expiry:  r.scenario.Warmup + r.scenario.Duration + expiryMargin,
		}}
		if err := conn.Register(members[id].durable); err != nil {
			return nil, fmt.Errorf("make a durable subscription: %w", err)
		}
	}
	return members, nil
}

func (r *run) newStorer(id int, leash *leash) (*publisher, error) {
	if id == 0 || !r.scenario.OneConnection {
		conn, err := r.connectStore(r.near, r.events(fmt.Sprintf("publisher %d", id)))
		if err != nil {
			return nil, err
		}
		r.storers = append(r.storers, conn)
	}
	conn := r.storers[len(r.storers)-1]
	if !r.scenario.Wait {
		return r.publisherOn(conn, conn.Storer(r.subjects.names, Pipelined), id, leash), nil
	}
	publish := conn.Storer(r.subjects.names, Waiting)
	return r.publisherOn(conn, func(subject int, payload []byte) error {
		defer r.sample(r.confirmLatency, r.now())
		return publish(subject, payload)
	}, id, leash), nil
}

func join(members []*member) (err error) {
	for _, m := range members {
		if m.leave, err = m.conn.Join(m.durable, m.receive); err != nil {
			return fmt.Errorf("subscriber %d: %w", m.id, err)
		}
	}
	return nil
}

func (r *run) flush() error {
	for id, conn := range r.storers {
		if err := conn.Flush(); err != nil {
			return fmt.Errorf("publisher %d: %w", id, err)
		}
	}
	return nil
}

func (r *run) confirmed() (total uint64) {
	for _, conn := range r.storers {
		total += conn.Confirmed()
	}
	return total
}

// lostNothing is for persistent messages, whose loss no report excuses.
func (r *run) lostNothing() error {
	if _, lost := r.totals(); lost > 0 {
		return fmt.Errorf("%w: %d confirmed messages were reported lost", ErrUnaccounted, lost)
	}
	return nil
}

// settle waits until the broker has every acknowledgement.
func (r *run) settle(members []*member) error {
	durables := make([]Durable, len(members))
	for i, m := range members {
		durables[i] = m.durable
	}
	return AwaitAcks(r.ctx, members[0].conn, durables...)
}

func remove(members []*member) error {
	for _, m := range members {
		if err := m.leave(); err != nil {
			return fmt.Errorf("subscriber %d: %w", m.id, err)
		}
		if err := m.conn.Remove(m.durable); err != nil {
			return fmt.Errorf("remove a durable subscription: %w", err)
		}
	}
	return nil
}
