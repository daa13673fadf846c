package relay

import (
	"cmp"

	"github.com/gannetmq/gannet/engine/internal/courier"
)

// seat lets one connection at a time have an MQTT session in a partition, whichever nodes they are on.
type seat struct {
	key string
	// waiter gets it once the holder has left.
	holder, waiter *standin
}

// claimSeat displaces the last that has asked for it. A connection that only comes back from another leader displaces no younger one.
func (p *post) claimSeat(in *standin) {
	key := string(in.guest.client.Space()) + in.details.Session.Name
	s := p.seats[key]
	if s == nil {
		s = &seat{key: key}
		p.seats[key] = s
	}
	if last := cmp.Or(s.waiter, s.holder); last != nil && in.details.Session.Resumes && last.of.identity.Born > in.of.identity.Born {
		in.opened(nil, courier.ErrTakenOver)
		return
	}
	if s.waiter != nil {
		s.waiter.seat = nil
		s.waiter.opened(nil, courier.ErrTakenOver)
	}
	if s.waiter, in.seat = in, s; s.holder != nil {
		s.holder.guest.Warn(courier.ErrTakenOver)
	} else {
		p.vacated = append(p.vacated, s)
	}
}

func (p *post) leaveSeat(in *standin) {
	s := in.seat
	if in.seat = nil; s.waiter == in {
		s.waiter = nil
	} else {
		s.holder = nil
	}
	p.vacated = append(p.vacated, s)
}

// passOn gives a seat that has no holder to its waiter, or ends it.
func (p *post) passOn(s *seat) {
	in := s.waiter
	switch {
	case s.holder != nil:
	case in == nil:
		if p.seats[s.key] == s {
			delete(p.seats, s.key)
		}
	case in.details.Session.Resumes && !in.details.Session.Keep: // it has nothing stored, and has had its say
		s.holder, s.waiter = in, nil
		in.opened(nil, nil)
	default:
		s.holder, s.waiter, in.opening, in.details.Opened = in, nil, true, in.opened
		p.port.Ask(courier.Request{Kind: courier.ToOpenSession, Client: in.guest.client, Subscriber: in, Details: in.details})
	}
}

// opened tells the front of a session, which is nil if none is stored.
func (in *standin) opened(session *courier.Session, refusal error) {
	(&joined{in.details.Found, session, refusal}).code(in.tell(joinedNews))
	if in.opening = false; session != nil {
		in.mu.Lock()
		in.consumer = session.Consumer
		in.mu.Unlock()
	}
	if in.gone {
		in.leave(in.leaving)
	} else if in.of.paused {
		in.pause()
	}
}

// awaitsSeat reports whether a session's proposal waits for a new leader to take the session back. It is denied if that
// is not to be: the client may have sent it again through another node, and a message at QoS 2 would then be stored twice.
func (p *pending) awaitsSeat(partition int) bool {
	m := p.session
	switch {
	case m == nil:
	case m.join.ousted || m.gone && !m.join.in.has(partition):
		p.Denial = courier.ErrTakenOver
	default:
		return !m.join.in.has(partition)
	}
	return false
}

// keepsSeat reports whether a session may not be left yet, as one of its proposals is held back. The
// client's next connection would not know that it is to be stored, and would have it stored again.
func (f *front) keepsSeat(m *member) bool {
	if !m.isSession {
		return false
	}
	for partition := range m.join.in.all() {
		s, held := &f.stays[partition], false
		for place := s.sent; place < s.pendings.len(); place++ {
			if held = held || s.holdsBack(place); held && s.pendings.at(place).session == m {
				return true
			}
		}
		for place := range s.line.len() {
			if s.line.at(place).session == m {
				return true
			}
		}
	}
	return false
}
