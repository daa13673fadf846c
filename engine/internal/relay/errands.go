package relay

import (
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/queue"
)

// errand is a request that several partitions answer. A new leader is asked again.
type errand struct {
	client  *client
	member  *member // may be nil
	request courier.Request
	// left is the partitions that have yet to answer, and asked those of them that have the request.
	left, asked set
	// askedAgain says that a leader has gone before it answered.
	askedAgain bool
	// syncing says that it waits for Config.Sync too.
	syncing bool
	// The answers so far: how many agreed, their items, and the gravest refusal.
	agreed  int
	items   []codec.Item
	refusal error
	done    func(*errand)
}

func (f *front) start(e *errand) {
	for e.request.Token = 0; e.request.Token == 0 || f.errands[e.request.Token] != nil; {
		e.request.Token = uint32(f.newID())
	}
	f.errands[e.request.Token] = e
	e.client.errands++
	f.pursue(e)
}

func (f *front) abandon(e *errand) {
	delete(f.errands, e.request.Token)
	e.client.errands--
}

// pursue asks the partitions that can be asked, and ends the errand if none is left.
func (f *front) pursue(e *errand) {
	for p := range (e.left &^ e.asked).all() {
		switch {
		case f.hasGivenUp(p):
			e.left, e.refusal = e.left&^only(p), errNoLeader(p)
		case e.request.Kind == courier.ToAwait && e.client.unsent.has(p):
		case e.request.Kind == courier.ToAwait && f.stays[p].leader == nil: // the next is told of all subscriptions at once
			e.left &^= only(p)
		case f.ask(p, e.client, e.member, e.requestFor(p)):
			e.asked |= only(p)
		}
	}
	if e.left == 0 && !e.syncing {
		f.abandon(e)
		e.done(e)
		f.dropIfDone(e.client)
	}
}

// requestFor leaves a partition only its own numbers.
func (e *errand) requestFor(partition int) courier.Request {
	r := e.request
	if r.Details != nil && r.Among != nil {
		r.Details = &courier.Details{IsNew: r.IsNew, Among: new(queue.Set)}
		for span := range e.request.Among.Spans(numbersOf(partition)) {
			_, own := locate(span)
			r.Among.Add(own)
		}
	}
	return r
}

// answered takes in an answer to an errand, which may be nil.
func (f *front) answered(e *errand, partition int, a *answer) {
	if e == nil || !e.left.has(partition) {
		return
	}
	if e.left &^= only(partition); a.refusal == nil {
		e.agreed++
	} else if e.refusal == nil || errors.Is(e.refusal, codec.CodeNotFound) {
		e.refusal = a.refusal
	}
	if a.items != nil {
		e.items = append(e.items, *a.items...)
	}
	f.pursue(e)
}
