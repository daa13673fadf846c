package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/client"
)

// handBackDelay keeps a queue's message that reply cannot use from coming straight back.
const handBackDelay = time.Second

type replyCommand struct {
	Subject    pattern         `arg:"" help:"The subject. * stands for one level, and a last > for one or more."`
	Message    *string         `arg:"" optional:"" help:"The payload of each reply. Without it, that of the request."`
	Listening  listeningFlags  `embed:""`
	Connection connectionFlags `embed:""`
}

func (*replyCommand) Help() string {
	return `Says "subscribed" on stderr once the broker has confirmed, then answers each request and prints it. Messages that expect no reply are not printed or counted. One from a queue is given back, which counts as a failed delivery.

Examples:

	gannet reply time.now 'half past ten'
	gannet reply 'echo.>' --count 10 --json`
}

func (c *replyCommand) Run() (err error) {
	r := &responder{receiver: c.Listening.newReceiver(false), message: c.Message}
	if err := r.connect(c.Connection, "gannet reply"); err != nil {
		return err
	}
	if r.subscription, err = r.conn.Subscribe(context.Background(), string(c.Subject), r.answer, c.Listening.options(false)...); err != nil {
		return errors.Join(err, r.conn.Close())
	}
	return errors.Join(c.Listening.receive(r.receiver), r.shortfall())
}

// responder is a receiver that answers a request before it prints it.
type responder struct {
	*receiver
	// message is nil for an echo.
	message *string

	// These belong to the handler, which says each once.
	passedOver, gaveBack bool

	failed atomic.Uint64
}

// answer waits until the broker has the reply, so that none is left behind at the exit.
func (r *responder) answer(m *client.Message) error {
	switch {
	case m.ReplyTo() == "" && m.Queued():
		r.giveBack(m)
		return nil
	case m.ReplyTo() == "":
		r.passOver(m)
		return nil
	case r.out.exhausted():
		m.Receipt().Release()
		return nil
	}
	payload := m.Data
	if r.message != nil {
		payload = []byte(*r.message)
	}
	// The requester chooses where the reply goes, so a failure must not end the service.
	if err := r.conn.Reply(context.Background(), m, payload, client.Confirm()); err != nil {
		note("a request on %s was not answered: %v", m.Subject(), err)
		if !errors.Is(err, client.ErrNoListener) { // the requester has left
			r.failed.Add(1)
		}
	}
	return r.handle(m)
}

// giveBack leaves a queue's message to other workers. A verdict that does not get
// through only has the message come again.
func (r *responder) giveBack(m *client.Message) {
	if !r.gaveBack {
		r.gaveBack = true
		note("giving back a queue's messages that expect no reply, such as one on %s; each time counts as a failed delivery, and too many make a dead letter", m.Subject())
	}
	_ = m.Refuse(handBackDelay)
}

func (r *responder) passOver(m *client.Message) {
	if !r.passedOver {
		r.passedOver = true
		note("passing over messages that expect no reply, such as one on %s", m.Subject())
	}
	_ = m.Ack()
}

func (r *responder) shortfall() error {
	if failed := r.failed.Load(); failed > 0 {
		return fmt.Errorf("could not answer %s", counted(failed, "request"))
	}
	return nil
}
