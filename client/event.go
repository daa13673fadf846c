package client

import "github.com/gannetmq/gannet/queue"

// maxQueuedErrors bounds the errors that pile up behind a handler that blocks.
const maxQueuedErrors = 1024

// event is one thing for the dispatcher to do.
type event struct {
	link *link

	// frames is data frames from link, which buffer holds.
	frames []byte
	buffer *queue.Buffer

	// disconnected is why link ended, and subscriptions is those that it carried.
	disconnected  error
	subscriptions []*Subscription

	// settled is how many more verdicts the broker has settled.
	settled int

	loss Loss
	err  error
	call func()
}

// post queues an event. The caller holds c.mu.
func (c *Conn) post(e event) {
	c.events.Push(&e)
	c.wakeDispatcher()
}

func (c *Conn) wakeDispatcher() {
	select {
	case c.eventsReady <- struct{}{}:
	default:
	}
}

// report has OnError called. The caller holds c.mu.
func (c *Conn) report(err error) {
	if c.settings.onError != nil && c.queuedErrors.Load() < maxQueuedErrors {
		c.queuedErrors.Add(1)
		c.post(event{err: err})
	}
}

// run is the dispatcher goroutine.
func (d *dispatcher) run() {
	c := d.conn
	for c.life.Err() == nil {
		switch e := c.events.Front(); {
		case d.lineup.count > 0 && (e == nil || e.disconnected != nil || !d.tempo.behind):
			d.handleNext()
		case e == nil:
			<-c.eventsReady
			continue
		default:
			d.handle(e)
			c.events.Pop()
		}
		if d.forgetSettled(); c.settings.onIdle != nil && d.lineup.count == 0 && c.events.Front() == nil {
			began := c.now()
			c.settings.onIdle()
			d.worked += c.now() - began
		}
	}
}

func (d *dispatcher) handle(e *event) {
	switch {
	case e.frames != nil:
		d.consume(e)
		d.meter.Release(e.buffer)
	case d.lineup.count > 0:
		d.lineup.addEvent(e, d.position())
	default:
		d.handleNews(e)
	}
}

// handleNews is for an event without frames.
func (d *dispatcher) handleNews(e *event) {
	c := d.conn
	switch {
	case e.settled > 0:
		d.settled += e.settled
	case e.disconnected != nil:
		d.disconnected(e)
	case e.loss.Subscription != nil:
		c.settings.onLoss(e.loss)
	case e.err != nil:
		c.queuedErrors.Add(-1)
		c.settings.onError(e.err)
	default:
		e.call()
	}
}

func (d *dispatcher) disconnected(e *event) {
	settings := &d.conn.settings
	d.forgetLink()
	if settings.onIdle != nil { // what it acknowledges is then not handled again
		settings.onIdle()
	}
	if settings.onDisconnect != nil {
		settings.onDisconnect(e.disconnected)
	}
	for _, s := range e.subscriptions {
		if settings.onLoss != nil && !s.ended.Load() && s.losesByDisconnect() {
			settings.onLoss(Loss{Subscription: s, Reason: Disconnected})
		}
	}
	if settings.noReconnect {
		d.conn.shut(e.disconnected)
	}
}
