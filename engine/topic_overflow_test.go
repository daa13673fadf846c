package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	tinyOutbox = 128 << 10
	// spillBytes overfill tinyOutbox and a receiver's credit.
	spillBytes = 2 << 20
	shortLimit = 50 * time.Millisecond
)

var (
	policies = withTopics(
		client.Topic{Name: ">", Overflow: client.OverflowBlock},
		client.Topic{Name: "drop", Overflow: client.OverflowDrop},
		client.Topic{Name: "disconnect", Overflow: client.OverflowDisconnect},
	)
	patientBroker   = engine.Config{OutboxBytes: tinyOutbox, LagLimit: time.Hour, StallLimit: time.Hour}
	impatientBroker = engine.Config{OutboxBytes: tinyOutbox, LagLimit: shortLimit, StallLimit: shortLimit}
)

// smallAndSplit runs a test with spillBytes in messages of each kind.
func smallAndSplit(t *testing.T, config engine.Config, test func(s *site, count, size int)) {
	t.Parallel()
	for name, size := range map[string]int{"small": 3000, "split": 20_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := form{transient: true}.start(t, config)
			policies(s)
			test(s, spillBytes/size, size)
		})
	}
}

func wantSomeLost(t *testing.T, in *rig.Inbox, offered int) {
	t.Helper()
	if got := len(in.All()); in.Lost() == 0 || got+int(in.Lost()) != offered {
		t.Errorf("%d came and %d were lost, of %d", got, in.Lost(), offered)
	}
}

// stuckOnce is stuck on a connection that does not come back. What it returns
// waits until the broker has ended that connection for being slow.
func (s *site) stuckOnce(pattern string) (wantDisconnected func()) {
	c := s.connect(client.NoReconnect())
	in := rig.Subscribe(s.t, c, pattern)
	in.Pause()
	return func() {
		s.t.Helper()
		rig.Until(s.t, "its connection has ended", func() bool { return c.ID() == 0 })
		in.Resume()
		<-c.Done()
		wantError(s.t, "the connection's end", c.Err(), client.ErrTooSlow)
		wantError(s.t, "the connection's end", c.Err(), client.ErrDisconnected)
		rig.Settled(s.t, s.Broker)
	}
}

// wantShedding publishes at QoS 3 to a receiver that has stalled, until it loses some.
func (s *site) wantShedding(size int) {
	s.t.Helper()
	in, count := stuck(s.t, s.Addr(), "drop"), 0
	for batch := tinyOutbox / size; rig.Stats(s.Broker).Dropped == 0; count += batch {
		publish(s.t, s.c, "drop", count, count+batch, size)
	}
	wantSomeLost(s.t, in, count)
}

func TestEachPolicyActsInEachForm(t *testing.T) {
	const count, size = 40, 20_000
	inEachForm(t, impatientBroker, policies, func(s *site) {
		s.wantShedding(size)
		wantDisconnected, blocking := s.stuckOnce("disconnect"), stuck(s.t, s.Addr(), "block")
		publish(s.t, s.c, "disconnect", 0, count, size)
		wantDisconnected()
		done := publishAside(s.t, s.c, "block", count, size)
		awaitPacing(s.t, s.Broker, 1)
		wantAll(s.t, blocking, rig.Span(0, count))
		rig.Check(s.t, <-done)
	})
}

func TestDropShedsForAReceiverThatHasStalled(t *testing.T) {
	smallAndSplit(t, impatientBroker, func(s *site, _, size int) { s.wantShedding(size) })
}

func TestDisconnectPacesABurst(t *testing.T) {
	smallAndSplit(t, patientBroker, func(s *site, count, size int) {
		in := stuck(s.t, s.Addr(), "disconnect", client.NoReconnect())
		done := publishAside(s.t, s.c, "disconnect", count, size)
		awaitPacing(s.t, s.Broker, 1)
		wantAll(s.t, in, rig.Span(0, count))
		rig.Check(s.t, <-done)
	})
}

func TestDisconnectEndsAReceiverThatLosesAMessage(t *testing.T) {
	smallAndSplit(t, patientBroker, func(s *site, count, size int) {
		wantDisconnected := s.stuckOnce("disconnect")
		publish(s.t, s.c, "disconnect", 0, count, size, client.QoS(2))
		wantDisconnected()
	})
}

func TestDisconnectEndsAReceiverThatLags(t *testing.T) {
	smallAndSplit(t, engine.Config{OutboxBytes: tinyOutbox, LagLimit: shortLimit, StallLimit: time.Hour}, func(s *site, count, size int) {
		wantDisconnected := s.stuckOnce("disconnect")
		publish(s.t, s.c, "disconnect", 0, count, size)
		wantDisconnected()
	})
}

func TestDisconnectGoesByTheTopicOfTheMessageThatIsLost(t *testing.T) {
	const count = spillBytes / 3000
	t.Parallel()
	s := startSite(t, patientBroker)
	policies(s)
	spared := stuck(t, s.Addr(), "*", client.NoReconnect())
	jam(t, s.Broker, s.c)
	publish(t, s.c, "disconnect", 0, 3, 8, client.QoS(2))
	publish(t, s.c, "drop", 0, count, 3000, client.QoS(1))
	wantNumbers(t, "what was not displaced", on("disconnect", spared.All()), rig.Span(0, 3))

	wantDisconnected := s.stuckOnce("*")
	jam(t, s.Broker, s.c)
	publish(t, s.c, "disconnect", 0, 3, 8, client.QoS(0))
	publish(t, s.c, "drop", 0, count, 3000, client.QoS(1))
	wantDisconnected()
}

func TestBlockPacesPastAllLimits(t *testing.T) {
	smallAndSplit(t, impatientBroker, func(s *site, count, size int) {
		slow, healthy := stuck(s.t, s.Addr(), "block"), s.subscribe("block")
		done := publishAside(s.t, s.c, "block", count, size)
		awaitPacing(s.t, s.Broker, 1)
		outlast(shortLimit)
		if stats := rig.Stats(s.Broker); stats.Paced != 1 || stats.Dropped != 0 {
			s.t.Fatalf("%+v", stats)
		}
		wantAll(s.t, slow, rig.Span(0, count))
		wantAll(s.t, healthy, rig.Span(0, count))
		rig.Check(s.t, <-done)
		rig.Settled(s.t, s.Broker)
	})
}

func TestBlockStillDropsWhatIsNeverPaced(t *testing.T) {
	t.Parallel()
	s := startSite(t, patientBroker)
	policies(s)
	for _, option := range []client.PublishOption{client.QoS(2), client.FireAndForget()} {
		in := stuck(t, s.Addr(), "block")
		publish(t, s.c, "block", 0, spillBytes/3000, 3000, option)
		wantSomeLost(t, in, spillBytes/3000)
	}
}

func TestBlockStaysInsideTheBudget(t *testing.T) {
	rig.Alone(t, "each node has a budget")
	const budget, receivers, count = 1 << 20, 8, 300
	t.Parallel()
	s := startSite(t, engine.Config{OutboxBytes: budget / 2, BudgetBytes: budget, MaxPayloadBytes: 64 << 10})
	policies(s)
	var (
		inboxes []*rig.Inbox
		floods  []chan error
	)
	for n := range receivers {
		inboxes = append(inboxes, stuck(t, s.Addr(), fmt.Sprint(n)))
		floods = append(floods, publishAside(t, s.connect(), fmt.Sprint(n), count, 3000))
	}
	rig.Until(t, "more than the budget has come", func() bool { return rig.Stats(s.Broker).Offered*3000 > budget })
	outlast(shortLimit)
	rig.Until(t, "the outboxes are inside the budget", func() bool { return rig.Stats(s.Broker).OutboxBytes <= budget })
	for n, in := range inboxes {
		in.Resume()
		rig.Check(t, <-floods[n])
		if got := len(in.All()); got+int(in.Lost()) != count {
			t.Errorf("%d came and %d were lost, of %d", got, in.Lost(), count)
		}
	}
}

func TestPersistentMessagesWaitInTheStoreUnderAnyPolicy(t *testing.T) {
	const count = 300
	t.Parallel()
	s := startSite(t, impatientBroker)
	policies(s)
	in := stuck(t, s.Addr(), "*", client.NoReconnect())
	for i, subject := range []string{"drop", "disconnect", "block"} {
		s.store(subject, i*count, (i+1)*count, 3000)
	}
	outlast(shortLimit)
	wantEqual(t, "paced", rig.Stats(s.Broker).Paced, 0)
	wantAll(t, in, rig.Span(0, 3*count))
}
