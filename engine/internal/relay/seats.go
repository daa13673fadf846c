package relay

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
)

var errTakenOver = codec.Errorf(codec.CodeReplaced, "the user has connected again with this client ID")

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
		in.opened(nil, errTakenOver)
		return
	}
	if s.waiter != nil {
		s.waiter.seat = nil
		s.waiter.opened(nil, errTakenOver)
	}
	if s.waiter, in.seat = in, s; s.holder != nil {
		s.holder.guest.Warn(errTakenOver)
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
