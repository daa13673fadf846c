package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestARefusalIsNoFailure(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in := s.handle("a", func(m *client.Message) error {
		if m.Deliveries() < 4 {
			_ = m.Refuse(time.Millisecond)
			return errHandler // which no longer counts
		}
		return nil
	}, client.RetryCount(0))
	s.store("a", 0, 1, 8)
	wantDeliveries(t, wantAll(t, in, []int{0, 0, 0, 0}), 1, 2, 3, 4)
	rig.Check(t, in.Err())
}

func TestRefusingANonPersistentMessageLeavesTheCount(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in := s.handle("a", func(m *client.Message) error {
		if rig.Number(m.Data) == 1 {
			_ = m.Refuse(0)
		}
		return errHandler
	}, client.RetryCount(2))
	r := &retrier{Inbox: in, s: s}
	publish(t, s.c, "a", 0, 3, 8)
	in.Await(3)
	r.awaitFailures(2)
	publish(t, s.c, "a", 3, 5, 8)
	r.wantExhausted()
	wantMessages(t, "the deliveries", in.Await(0), rig.Span(0, 4))
}

func TestAnAcknowledgementOutsideTheHandlerResetsTheCount(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	r := s.retrier(1, client.ManualAck())
	s.store("a", 0, 1, 8)
	receipt := r.Await(1)[0].Receipt()
	publish(t, s.c, "a", 1, 2, 8)
	r.awaitFailures(1)
	rig.Check(t, receipt.Ack())
	r.awaitFailures(0)
	publish(t, s.c, "a", 1, 2, 8)
	r.awaitFailures(1)
	r.succeed()
}

func TestAHandlerThatLeavesItsAcknowledgementForLaterDoesNotResetTheCount(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	r := s.retrier(1, client.ManualAck())
	publish(t, s.c, "a", 1, 2, 8)
	r.awaitFailures(1)
	s.store("a", 0, 1, 8)
	r.Await(2)
	publish(t, s.c, "a", 1, 3, 8)
	r.wantExhausted()
	wantMessages(t, "the deliveries", r.Await(0), []int{1, 0, 1})
}
