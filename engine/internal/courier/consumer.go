package courier

import (
	"bytes"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Subscriber is a subscription.
type Subscriber interface {
	// Any goroutine may call these seven. Consumer makes one at the first call, so
	// that a subscription which meets no persistent message costs nothing here. It
	// returns nil once the subscription has ended.
	Consumer() *Consumer
	// Claimant returns its client, or nil if it takes no claims. Port.Arrived follows a change.
	Claimant() *Client
	Interest() (route.Name, codec.Address)
	// Guarded is as in a route.Member.
	Guarded() bool
	IsTail() bool
	// Acknowledges reports whether it can say that it has a message. Port.Arrived follows a change.
	Acknowledges() bool
	MayRead(subject, original codec.Address) bool

	// Port.Receive calls the rest.
	Joined(token uint32, refusal error)
	// Deliver takes messages, each of which it reports to the Consumer's Retire. It retains what it keeps.
	Deliver(*Delivery)
	// Revoke drops the messages that it has not sent.
	Revoke()
	Lost(store.Losses)
	Drained()
	// Ended says that it gets no more, and why.
	Ended(error)
}

// Consumer is what the courier knows of a subscription.
type Consumer struct {
	client     *Client
	subscriber Subscriber
	terms      codec.Terms
	pattern    codec.Address

	// The rest is the courier's.
	joining *Details
	// reads is the rules by which it is served.
	reads *codec.Filter
	reach codec.Reach
	// own is its seat in its durable's pool, or in one that it has to itself for
	// its claims. Queue is its seat at the queues.
	own, queue seat
	// claims has, by priority, the messages that it waits for without being owed them.
	claims   []*feed
	claimant *claimant
	// firstClaim is the first new message among them, or 0.
	firstClaim uint64
	// sampler picks those of a tail.
	sampler queue.Sampler
	window  window
	// turn is when it was last served, counted in the turns of all.
	turn uint64
	// restsUntil keeps messages that others can take from a consumer that has stalled.
	restsUntil queue.Time
	// timedOutAt is when an ack timeout was last counted as its failure.
	timedOutAt queue.Time

	// stopped says that it takes nothing more, draining that it takes only what
	// there was for it alone, and left that it is gone.
	stopped, draining, left bool
	leftInGoodOrder, lost   bool
	watched, awaited        bool

	// heldBytes is its part of the client's, and revoking says that this is on its way back.
	heldBytes int
	revoking  bool
	servedAt  queue.Time
	// These are its places in the lines that wait for room: its client's, and the courier's.
	starved, barred ranked[*Consumer]
}

// NewConsumer returns the Consumer of a subscription. Any goroutine may call it.
func (cl *Client) NewConsumer(s Subscriber, terms codec.Terms) *Consumer {
	_, pattern := s.Interest()
	con := &Consumer{client: cl, subscriber: s, terms: terms, pattern: pattern}
	con.takeRules()
	con.own.value, con.queue.value, con.starved.value, con.barred.value = con, con, con, con
	con.window.prefetch = newPrefetch(terms)
	return con
}

// Join joins the consumer's durable, and Joined follows.
func (con *Consumer) Join(token uint32) {
	con.join(token, []string{con.pattern.String()})
}

func (con *Consumer) join(token uint32, filters []string) {
	con.ask(Request{Kind: ToJoin, Token: token, Details: &Details{Filters: filters}})
}

func (con *Consumer) ask(r Request) {
	r.Client, r.Consumer = con.client, con
	con.client.port.Ask(r)
}

// Observe starts a replay, a peek or a tail. Places has, for some of a cluster's partitions, the first number that it wants.
func (con *Consumer) Observe(places []uint64) {
	con.ask(Request{Kind: ToObserve, Details: &Details{Places: places}})
}

// Drain has Drained called once all that is there for this consumer alone has been delivered.
func (con *Consumer) Drain() { con.ask(Request{Kind: ToDrain}) }

// Pause ends the deliveries. The consumer keeps what it has been sent.
func (con *Consumer) Pause() { con.ask(Request{Kind: ToPause}) }

// Leave gives back what the consumer has not judged. Unless it leaves in good
// order, what it was sent counts as failed.
func (con *Consumer) Leave(inGoodOrder bool) {
	con.ask(Request{Kind: ToLeave, InGoodOrder: inGoodOrder})
}

// Fate is how messages left an outbox.
type Fate uint8

// The fates.
const (
	// Done is for messages that are not owed, and were sent or reported lost.
	Done Fate = iota
	// Unclaimed is for those that were revoked, and UnclaimedValue for retained values among them.
	Unclaimed
	UnclaimedValue
	// Owed messages are Sent or Unsent.
	Sent
	Unsent
)

// Retirement is messages that have left an outbox.
type Retirement struct {
	Numbers  codec.Span
	Fate     Fate
	Priority int
	// HeldBytes is the label's, with the last of a delivery.
	HeldBytes int
	// Position is where they end among the bytes sent.
	Position uint64
	Tenure   uint32
}

// Retire tells the courier of a retirement.
func (con *Consumer) Retire(r Retirement) {
	p := con.client.port
	if n := len(p.requests); n > 0 {
		last := &p.requests[n-1]
		if last.Kind == ToRetire && last.Consumer == con && last.Priority == r.Priority && last.Fate == r.Fate && last.Token == r.Tenure && (r.Fate == Done || last.Span.To == r.Numbers.From) {
			last.Span.To, last.Count, last.Position = r.Numbers.To, last.Count+r.HeldBytes, r.Position
			return
		}
	}
	con.ask(Request{Kind: ToRetire, Token: r.Tenure, Span: r.Numbers, Fate: r.Fate, Priority: r.Priority, Count: r.HeldBytes, Position: r.Position})
}

// Terms returns what it has asked for. Any goroutine may call it.
func (con *Consumer) Terms() codec.Terms { return con.terms }

func (con *Consumer) durable() *store.Durable {
	if con.own.pool == nil {
		return nil
	}
	return con.own.pool.durable
}

// mayTake reports whether a lane's messages can go to the consumer.
func (con *Consumer) mayTake(lane *store.Lane) bool {
	if lane.Ledger.Durable != nil {
		return lane.Ledger.Durable == con.durable()
	}
	pattern, dead := queuePattern(con.pattern)
	return !con.terms.Observes() && lane.Ledger.Dead == dead && pattern.Matches(lane.Ledger.Subject.Address)
}

// worksAt reports whether the consumer takes from the queue of a subject, which may be nil.
func (con *Consumer) worksAt(subject *store.Subject) bool {
	return subject != nil && !con.terms.Observes() && con.pattern.Matches(subject.Address)
}

// queuePattern returns the subjects whose queues a pattern asks for, or whose dead letters.
func queuePattern(pattern codec.Address) (subjects codec.Address, dead bool) {
	if rest, dead := bytes.CutPrefix(pattern.Subject(), []byte(codec.DeadPrefix)); dead {
		return codec.AppendSubject(nil, string(rest)), true
	}
	return pattern, false
}
