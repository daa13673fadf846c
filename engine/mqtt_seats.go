package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gannetmq/gannet/engine/internal/mqtt"
	"github.com/gannetmq/gannet/engine/internal/store"
)

var errTakenOver = mqtt.Errorf(mqtt.TakenOver, "the user has connected again with this client ID")

// seats lets one connection at a time have a session, whichever loops they are on.
type seats struct {
	mu  sync.Mutex
	all map[string]seat
}

type seat struct {
	// waiter gets it once the holder has left.
	holder, waiter *mqttConn
	// will waits for its delay.
	will *will
}

func seatOf(space store.SpaceKey, session string) string { return string(space) + session }

// change calls f with a seat, which exists as long as it has anything.
func (s *seats) change(key string, f func(*seat)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.all[key]
	if f(&changed); changed == (seat{}) {
		delete(s.all, key)
	} else {
		s.all[key] = changed
	}
}

// claim reports whether a connection holds its seat. If not, it displaces the last that has asked, and opens its session later.
func (s *seats) claim(m *mqttConn) (holds bool) {
	s.change(m.seat, func(seat *seat) {
		if holds = seat.holder == nil; holds {
			seat.holder = m
			return
		}
		displaced := cmp.Or(seat.waiter, seat.holder).conn
		displaced.later(func() { displaced.fail(errTakenOver) })
		seat.waiter = m
	})
	return holds
}

func (s *seats) leave(m *mqttConn) {
	s.change(m.seat, func(seat *seat) {
		switch m {
		case seat.waiter:
			seat.waiter = nil
		case seat.holder:
			if seat.holder, seat.waiter = seat.waiter, nil; seat.holder != nil && !m.conn.loop.refusing {
				seat.holder.conn.later(seat.holder.openSession)
			}
		}
	})
}

// later calls f on the connection's loop. Any loop may call it.
func (c *conn) later(f func()) { c.aside(func(context.Context) func() { return f }) }

// postpone has a will wait at its seat, and then calls due.
func (s *seats) postpone(key string, w *will, delay time.Duration, due func()) {
	s.change(key, func(seat *seat) { seat.will, w.timer = w, time.AfterFunc(delay, due) })
}

// takeWill returns the will that waits at a seat, or nil. Unless only is nil, it takes no other.
func (s *seats) takeWill(key string, only *will) (w *will) {
	s.change(key, func(seat *seat) {
		if seat.will != nil && (only == nil || only == seat.will) {
			w, seat.will = seat.will, nil
			w.timer.Stop()
		}
	})
	return w
}

func (s *seats) isVacant(key string) (vacant bool) {
	s.change(key, func(found *seat) { vacant = *found == seat{} })
	return vacant
}

// close leaves the wills that wait to the next start.
func (s *seats) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seat := range s.all {
		if seat.will != nil {
			seat.will.timer.Stop()
		}
	}
}
