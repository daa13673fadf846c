package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestUnsubscribingWhileAwayRemovesARetrierOnceItsClientIsBack(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(-1)
	r.leave()
	rig.Until(t, "its client knows", func() bool { return r.c.ID() == 0 })
	rig.Check(t, r.Unsubscribe(r.s.ctx))
	r.proxy.Mend()
	r.awaitRemoval()
}

func TestUnsubscribingDuringARejoinRemovesARetrier(t *testing.T) {
	t.Parallel()
	terms := codec.Terms{Durable: "r", Retries: true, RetryCount: -1}
	subscribe := codec.Subscribe{Token: 1, Subscription: 1, Pattern: subject("a"), Terms: terms}.Append(nil)
	for name, halfOpen := range map[string]bool{"the old connection has ended": false, "it is half open": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
			old := rig.GreetAs(t, s.Addr(), codec.Instance{1})
			old.Send(subscribe)
			if old.Await(codec.TypeOK); !halfOpen {
				rig.Check(t, old.Close())
				rig.Until(t, "it is away", func() bool { return s.durable("r").Members == 0 })
			}
			rig.GreetAs(t, s.Addr(), codec.Instance{1}).Send(join(subscribe, codec.Unsubscribe{Token: 2, Subscription: 1}.Append(nil)))
			rig.Until(t, "it is removed", func() bool { return s.durable("r").Name == "" })
		})
	}
}

func TestUnsubscribingOnADeadConnectionRemovesARetrierOnceItsClientIsBack(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(-1)
	r.proxy.Silence()
	done := aside(func() error { return r.Unsubscribe(r.s.ctx) })
	<-r.Done()
	r.leave()
	rig.Check(t, <-done)
	r.proxy.Mend()
	r.awaitRemoval()
}

func TestUnsubscribingARetrierWhileAwayCostsNoOtherItsAcknowledgement(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	r := s.retrier(-1)
	other := rig.Subscribe(t, r.c, "b", client.Durable("d"), client.ManualAck())
	other.Pause() // so that a second delivery is not acknowledged in its place
	s.store("b", 0, 1, 8)
	m := other.Await(1)[0]
	r.leave()
	rig.Until(t, "its client knows", func() bool { return r.c.ID() == 0 })
	rig.Check(t, m.Ack())
	rig.Check(t, r.Unsubscribe(s.ctx))
	r.proxy.Mend()
	rig.Check(t, r.c.Flush(s.ctx))
	wantEqual(t, "owed", s.durable("d").Owed, 0)
}
