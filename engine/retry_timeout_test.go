package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	briefAckTimeout = engine.StoreConfig{AckTimeout: 100 * time.Millisecond}
	// patientAckTimeout is one that a handler which returns at once does not miss.
	patientAckTimeout = engine.StoreConfig{AckTimeout: time.Second}
)

func streamedAndStored(t *testing.T, test func(*testing.T, client.PublishOption)) {
	t.Parallel()
	for name, mode := range map[string]client.PublishOption{"non-persistent": {}, "persistent": persistent} {
		t.Run(name, func(t *testing.T) { test(t, mode) })
	}
}

func TestRetryCount2SurvivesTwoAckTimeoutsAndNotThree(t *testing.T) {
	rig.Alone(t, "in a cluster the last redelivery can overtake the end")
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

func TestAHandlerThatHangsUnderConcurrencyExhaustsItsRetries(t *testing.T) {
	streamedAndStored(t, func(t *testing.T, mode client.PublishOption) {
		r := newSite(t, briefAckTimeout).retrier(0, client.Concurrency(2))
		r.Pause()
		publish(t, r.s.c, "a", 0, 1, 8, mode)
		r.wantExhausted()
	})
}

func TestARetrierIsNotBlamedForAnothersHandlerThatHangs(t *testing.T) {
	s := newSite(t, patientAckTimeout)
	r := s.retrier(0)
	other := rig.Subscribe(t, r.c, "b", client.RetryCount(1))
	other.Pause()
	publish(t, s.c, "a", 0, 1, 8)
	publish(t, s.c, "b", 0, 1, 8)
	rig.Until(t, "the other has ended", func() bool { return other.Err() != nil })
	other.Resume()
	rig.Check(t, r.Err())
}

func TestOneTimeoutOfSeveralMessagesIsOneFailure(t *testing.T) {
	s := newSite(t, patientAckTimeout)
	r := s.retrier(1)
	r.Pause()
	began := time.Now()
	s.store("a", 0, 3, 8)
	publish(t, s.c, "a", 0, 3, 8)
	r.wantExhausted()
	if took := time.Since(began); took < patientAckTimeout.AckTimeout*7/4 {
		t.Errorf("it had failed twice after %v", took)
	}
}

func TestAnExhaustedRetrierCollectsNothingMore(t *testing.T) {
	s := newSite(t, briefAckTimeout)
	r := s.retrier(0)
	r.Pause()
	s.store("a", 0, 1, 8)
	rig.Until(t, "it has ended", func() bool { return r.Err() != nil })
	s.store("a", 1, 10, 8)
	if info := r.info(); info.Name == "" || info.Owed > 1 {
		t.Errorf("while its handler still runs: %+v", info)
	}
	r.wantExhausted()
}

func TestMessagesThatAreLostOverUDPAreNoFailure(t *testing.T) {
	const count = 60
	rig.OwnTransport(t)
	s := newSite(t, patientAckTimeout)
	proxy := rig.NewLossyProxy(t, s.Addr(), 1)
	in := rig.Subscribe(t, rig.Connect(t, proxy.URL()), "a", client.RetryCount(0))
	proxy.Inflict(rig.Faults{Loss: 0.15})
	for n := range count {
		publish(t, s.c, "a", n, n+1, []int{1000, 8, 8, 5000}[n%4])
	}
	rig.Until(t, "one is lost", func() bool { return in.Lost() > 0 })
	proxy.Inflict(rig.Faults{})
	rig.Until(t, "all have come or are lost", func() bool { return in.Len()+int(in.Lost()) == count || in.Err() != nil })
	time.Sleep(patientAckTimeout.AckTimeout * 2)
	rig.Check(t, in.Err())
}
