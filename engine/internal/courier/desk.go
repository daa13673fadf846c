package courier

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// await has the courier do some work, and waits until that calls done. It is for no loop.
func (c *Courier) await(work func(done func(error))) error {
	outcome := make(chan error, 1)
	(*desk)(c).Take([]Request{{call: func() { work(func(err error) { outcome <- err }) }}}, nil)
	select {
	case err := <-outcome:
		return err
	case <-c.done:
		return codec.Errorf(codec.CodeNoMajority, "the partition has lost its leader")
	}
}

// desk is the courier as its own ports see it.
type desk Courier

func (d *desk) Take(requests []Request, proposals []partition.Proposal) {
	if len(requests) > 0 { // first, so that a subscription gets what its own connection publishes next
		d.inboxMu.Lock()
		d.inbox = append(d.inbox, requests...)
		d.inboxMu.Unlock()
		d.bell.Ring()
	}
	if len(proposals) > 0 {
		d.partition.Propose(proposals)
	}
}

func (d *desk) Receive()             {}
func (d *desk) WantsArrivals() bool  { return d.hasQueues.Load() }
func (d *desk) PendingBytes() int64  { return d.partition.PendingBytes() }
func (d *desk) Busy(cl *Client) bool { return cl.awaited.Load() > 0 }

func (c *Courier) handleRequests() {
	c.readClock()
	c.inboxMu.Lock()
	c.requests, c.inbox = c.inbox, c.requests
	c.inboxMu.Unlock()
	for i := range c.requests {
		c.handle(&c.requests[i])
	}
	c.requests = emptied(c.requests)
}

func (c *Courier) handle(r *Request) {
	switch cl, con, token := r.Client, r.Consumer, r.Token; r.Kind {
	case toCall:
		r.call()
	case ToRetire:
		c.retire(r)
	case ToJudge:
		c.judge(con, r.Span, r.Verdict, r.Delay)
	case ToSettle:
		cl.requests.Add(-int32(r.Count))
		cl.acks = max(cl.acks+1, r.Position)
		c.settle(cl, con)
	case ToArrive:
		c.arrive(r.Subscriber)
	case ToJoin:
		con.joining = r.Details
		c.joinDurable(con, token, false)
	case ToObserve:
		c.observe(con, r.Position)
	case ToDrain:
		c.drain(con)
	case ToPause:
		if c.pause(con); c.isForsaken(con) {
			c.mark(con.own.pool)
		}
	case ToLeave:
		c.leave(con, r.InGoodOrder)
	case ToTimeOut:
		c.tallyTimeout(con)
	case ToRefuse:
		c.refused(con, r.Span)
	case ToSendRetained:
		c.seekRetained(seeking{r.Subscriber, r.IsNew, r.Among})
	case ToOpenSession:
		c.openSession(&opening{SessionTerms: r.Session, details: r.Details, client: cl, subscriber: r.Subscriber})
	case ToCloseSession:
		c.closeSession(con, r.Closing)
	case ToNote:
		c.partition.Note(r.Notes)
	case ToAdminister:
		c.administer(cl, r.Admin, r.Privileged, func(refusal error, items ...codec.Item) { c.answer(cl, token, items, refusal) })
	case ToAwait:
		c.whenTried(nil, func() { c.answer(cl, token, nil, nil) })
	case ToLose:
		c.lose(con)
	case ToSpread, ToForget:
	}
}
