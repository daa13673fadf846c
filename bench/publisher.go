package bench

import (
	"fmt"
	"time"
)

const (
	// shortestNap outlasts setting the alarm. Otherwise a publisher at a high rate
	// would never block, and subscribers on the same core would starve.
	shortestNap = 15 * time.Microsecond
	// longestNap is how long a publisher at a low rate takes to notice the end.
	longestNap = 50 * time.Millisecond
)

// A publisher sends numbered messages on its own connection.
type publisher struct {
	run     *run
	conn    Conn
	publish PublishFunc
	payload []byte
	next    serial
	subject int // index of the next one

	stampEvery uint64
	leash      *leash // nil in a jam or a backlog, where nothing holds the publisher back
	lead       uint64
	slowest    uint64 // as of the last look at the leash
}

// newPublisher is called after the subscribers are made, as each of them loses what does not reach the broker.
func (r *run) newPublisher(id int, class Class, leash *leash) (*publisher, error) {
	events, tallies := r.events(fmt.Sprintf("publisher %d", id)), r.tallies
	events.Lost = func(count uint64) {
		for _, tally := range tallies {
			tally.lost.Add(count)
		}
		if leash != nil {
			leash.slacken()
		}
	}
	conn, err := r.connect(r.near, events)
	if err != nil {
		return nil, err
	}
	return r.publisherOn(conn, conn.Publisher(r.subjects.names, class), id, leash), nil
}

func (r *run) publisherOn(conn Conn, publish PublishFunc, id int, leash *leash) *publisher {
	return &publisher{
		run:        r,
		conn:       conn,
		publish:    publish,
		payload:    newPayload(r.scenario.Size),
		next:       firstSerial(id),
		subject:    id * len(r.subjects.names) / r.scenario.Publishers % len(r.subjects.names),
		stampEvery: r.scenario.stampEvery(),
		leash:      leash,
		lead:       r.scenario.lead(),
	}
}

func (p *publisher) sent() uint64 { return p.next.sequence() }

// flatOut publishes as fast as the subscribers read, until the run stops.
func (p *publisher) flatOut() error {
	for !p.run.stopping.Load() {
		if err := p.makeRoom(p.stampEvery); err != nil {
			return err
		}
		if err := p.emit(p.stampEvery-1, unstamped); err != nil {
			return err
		}
		if err := p.emit(1, p.run.now()); err != nil {
			return err
		}
	}
	return nil
}

// paced publishes on a timetable, from first, until the run stops. A publisher
// that is held up does not move the timetable: it catches up.
func (p *publisher) paced(first time.Duration, perSecond float64) error {
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer alarm.close()

	interval := float64(time.Second) / perSecond
	due := func() time.Duration { return first + time.Duration(float64(p.sent())*interval) }
	for !p.run.stopping.Load() {
		if err := alarm.sleep(min(max(due()-p.run.now(), shortestNap), longestNap)); err != nil {
			return err
		}
		for now := p.run.now(); due() <= now && !p.run.stopping.Load(); {
			if err := p.emitDue(due()); err != nil {
				return err
			}
		}
		if err := p.conn.Send(); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) emitDue(due time.Duration) error {
	if err := p.makeRoom(1); err != nil {
		return err
	}
	if p.sent()%p.stampEvery != 0 {
		return p.emit(1, unstamped)
	}
	p.run.sample(p.run.lateness, due)
	return p.emit(1, due)
}

// finish returns once every subscriber has seen the publisher's last message,
// which turns any earlier loss into a gap that they can count.
func (p *publisher) finish() error {
	for p.slowest < p.sent() {
		if err := p.makeRoom(1); err != nil {
			return err
		}
		if err := p.emit(1, p.run.now()); err != nil {
			return err
		}
		if err := p.waitFor(p.sent()); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom waits until count more messages fit in the lead. Once it has to wait,
// it waits for a quarter of the lead, so as not to be woken for every stamp.
func (p *publisher) makeRoom(count uint64) error {
	if p.leash == nil || p.sent()+count <= p.slowest+p.lead {
		return nil
	}
	return p.waitFor(p.sent() - p.lead*3/4)
}

func (p *publisher) waitFor(count uint64) (err error) {
	if err := p.conn.Send(); err != nil {
		return err
	}
	p.slowest, err = p.leash.wait(p.run.ctx, count)
	return err
}

// emit is the hot loop, so it works on locals.
func (p *publisher) emit(count uint64, stamp time.Duration) error {
	publish, payload, subject, subjects := p.publish, p.payload, p.subject, len(p.run.subjects.names)
	end := p.next + serial(count)
	for s := p.next; s < end; s++ {
		putHeader(payload, s, stamp)
		if err := publish(subject, payload); err != nil {
			return fmt.Errorf("publisher %d: %w", s.publisher(), err)
		}
		if subject++; subject == subjects {
			subject = 0
		}
	}
	p.next, p.subject = end, subject
	return nil
}
