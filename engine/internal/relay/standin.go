package relay

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// standin is a subscription as one courier sees it.
type standin struct {
	visit           *visit
	guest           *guest
	of              *subscription
	deferring, mute atomic.Bool

	// mu guards the consumer, which is made when it is first needed, and gone.
	mu       sync.Mutex
	consumer *courier.Consumer
	gone     bool

	// heldBytes is, by priority, what the front has and has not retired.
	heldBytes [codec.MaxPriority + 1]int
	// details is of the last join or opening, and drainToken of the drain.
	details    *courier.Details
	drainToken uint32
	paused     bool
	// A session has these. While it is opening, it has said how it leaves.
	seat    *seat
	opening bool
	leaving leaving
}

func (v *visit) standinOf(s *subscription) *standin {
	in := v.standins[s]
	if in == nil {
		in = &standin{visit: v, guest: v.guestOf(s.client), of: s}
		v.standins[s] = in
		in.follow()
	}
	return in
}

// follow takes over what can change in its subscription.
func (in *standin) follow() {
	in.deferring.Store(in.of.deferring)
	if in.mute.Store(in.of.mute); in.of.paused {
		in.pause()
	}
}

func (in *standin) pause() {
	if con := in.Consumer(); con != nil && !in.paused {
		in.paused = true
		con.Pause()
	}
}

// ask passes on a request of the subscription's.
func (in *standin) ask(r *courier.Request) {
	port := in.visit.post.port
	r.Subscriber, r.Consumer = in, in.Consumer()
	switch r.Kind {
	case courier.ToOpenSession:
		in.details = r.Details
		in.visit.post.claimSeat(in)
		return
	case courier.ToJoin:
		in.details = r.Details
	case courier.ToDrain:
		in.drainToken = r.Token
	case courier.ToRetire:
		r.Count = min(r.Count, in.heldBytes[r.Priority])
		in.heldBytes[r.Priority] -= r.Count
	case courier.ToSendRetained:
		defer r.Client.Barrier(r.Token)
	default:
	}
	if r.Consumer != nil || r.Kind == courier.ToSettle {
		port.Ask(*r)
	}
}

// leave gives back all that it holds.
func (in *standin) leave(how leaving) {
	delete(in.visit.standins, in.of)
	in.mu.Lock()
	con := in.consumer
	in.gone, in.leaving = true, how
	in.mu.Unlock()
	if con != nil {
		if how == lost {
			con.Lose()
		}
		if in.of.isSession {
			con.CloseSession(how.Closing)
		} else {
			con.Leave(how.inGoodOrder)
		}
		for priority, bytes := range in.heldBytes {
			if bytes > 0 {
				con.Retire(courier.Retirement{Fate: courier.Done, Priority: priority, HeldBytes: bytes})
			}
		}
	}
	if in.seat != nil && !in.opening {
		in.visit.post.leaveSeat(in)
	}
}

func (in *standin) tell(kind newsKind) *coder {
	if in.gone {
		return new(coder)
	}
	return in.visit.tell(kind, in.of.id)
}

// The rest is courier.Subscriber.

func (in *standin) Consumer() *courier.Consumer {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.gone {
		return nil
	}
	if in.consumer == nil && !in.of.isSession {
		in.consumer = in.guest.client.NewConsumer(in, in.of.terms)
	}
	return in.consumer
}

func (in *standin) Claimant() *courier.Client {
	if !in.visit.resumed || in.deferring.Load() {
		return nil
	}
	return in.guest.client
}

func (in *standin) Interest() (route.Name, codec.Address) {
	return in.of.identity.Namespace, in.of.pattern
}
func (in *standin) Guarded() bool      { return in.of.guarded }
func (in *standin) IsTail() bool       { return in.of.terms.Tail }
func (in *standin) Acknowledges() bool { return !in.mute.Load() }

func (in *standin) MayRead(subject, original codec.Address) bool {
	return in.of.identity.Session.Grant().Reads.AllowsMessage(subject, original)
}

// Joined makes way for another consumer if this one is refused, as the front may ask again.
func (in *standin) Joined(_ uint32, refusal error) {
	if (&joined{found: in.details.Found, refusal: refusal}).code(in.tell(joinedNews)); refusal != nil && !in.gone {
		in.leave(leaving{inGoodOrder: true})
	}
}

func (in *standin) Deliver(d *courier.Delivery) {
	if in.gone {
		in.consumer.Retire(courier.Retirement{Fate: courier.Done, Priority: d.Class.Priority(), HeldBytes: int(d.HeldBytes)})
		return
	}
	in.heldBytes[d.Class.Priority()] += int(d.HeldBytes)
	in.tell(deliveryNews).delivery(d, time.Since(in.visit.post.settings.Epoch))
}

func (in *standin) Revoke()                { in.tell(revokeNews) }
func (in *standin) Lost(lost store.Losses) { in.tell(lostNews).number(&lost.Dropped, &lost.Expired) }
func (in *standin) Drained()               { in.guest.Answer(in.drainToken, nil, nil) }
func (in *standin) Ended(cause error)      { in.tell(endedNews).failure(&cause) }
