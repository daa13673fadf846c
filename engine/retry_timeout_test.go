package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var briefAckTimeout = engine.StoreConfig{AckTimeout: 100 * time.Millisecond}

func streamedAndStored(t *testing.T, test func(*testing.T, client.PublishOption)) {
	t.Parallel()
	for name, mode := range map[string]client.PublishOption{"non-persistent": {}, "persistent": persistent} {
		t.Run(name, func(t *testing.T) { test(t, mode) })
	}
}

func TestRetryCount2SurvivesTwoAckTimeoutsAndNotThree(t *testing.T) {
	inEachForm(t, engine.Config{Store: briefAckTimeout}, func(*site) {}, func(s *site) {
		r := s.retrier(2, client.ManualAck())
		s.store("a", 0, 1, 8)
		r.wantExhausted()
		wantDeliveries(s.t, r.Await(0), 1, 2, 3)
	})
}

func TestAHandlerThatHangsExhaustsItsRetries(t *testing.T) {
	streamedAndStored(t, func(t *testing.T, mode client.PublishOption) {
		r := newSite(t, briefAckTimeout).retrier(2)
		r.Pause()
		publish(t, r.s.c, "a", 0, 1, 8, mode)
		r.wantExhausted()
		rig.Check(t, r.c.Flush(r.s.ctx)) // the connection goes on
	})
}

func TestAHandlerThatHasHungAndSucceedsResetsTheCount(t *testing.T) {
	streamedAndStored(t, func(t *testing.T, mode client.PublishOption) {
		r := newSite(t, briefAckTimeout).retrier(-1)
		r.Pause()
		publish(t, r.s.c, "a", 0, 1, 8, mode)
		rig.Until(t, "it has failed", func() bool { return r.info().Failures > 0 })
		r.Resume()
		r.awaitFailures(0)
	})
}

func TestAHandlerThatIsSlowOrIdleHasNotFailed(t *testing.T) {
	const count, timeout = 30, time.Second
	streamedAndStored(t, func(t *testing.T, mode client.PublishOption) {
		s := newSite(t, engine.StoreConfig{AckTimeout: timeout})
		idle := s.subscribe("idle", client.RetryCount(0))
		slow := s.handle("a", func(*client.Message) error {
			time.Sleep(timeout / 20)
			return nil
		}, client.RetryCount(0))
		publish(t, s.c, "idle", 0, 1, 8, mode)
		publish(t, s.c, "a", 0, count, 8, mode)
		rig.Until(t, "all are handled, or it has ended", func() bool { return slow.Len() == count || slow.Err() != nil })
		rig.Check(t, slow.Err())
		rig.Check(t, idle.Err())
	})
}
