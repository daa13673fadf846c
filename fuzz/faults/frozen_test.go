//go:build system

package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	freezeTime = 10 * time.Second
	feedBytes  = 2 * kib
)

// It is not parallel, because other tests starting and ending would change the latency.
func TestFrozenSubscriberLearnsItsExactLossAndDelaysNobody(t *testing.T) {
	f := newPairedFeed(t, 0, startFreezable)
	var sent []time.Time
	tick := time.Tick(10 * time.Millisecond)
	steadily := func() {
		<-tick
		for range 10 {
			sent = append(sent, time.Now())
			f.publish(t)
		}
	}
	repeatFor(2*time.Second, steadily)
	frozenAt := f.published
	pauses := f.whileFrozen(t, steadily)

	var latencies []time.Duration
	for n, arrival := range f.finish(t) {
		latencies = append(latencies, arrival.Sub(sent[n]))
	}
	before, during := median(latencies[:frozenAt]), median(latencies[frozenAt:])
	t.Logf("the other's median latency went from %v to %v", before, during)
	if during > before+50*time.Millisecond || len(pauses) > 0 {
		t.Fatalf("want no change, and no pauses of the publisher: %v", pauses)
	}
}

func TestFrozenSubscriberPausesAFastFeedOnlyOnce(t *testing.T) {
	t.Parallel()
	checkOnePause(t, newPairedFeed(t, 3, startFreezable))
}

func checkOnePause(t *testing.T, f *pairedFeed) {
	pauses := f.whileFrozen(t, func() { f.publish(t) })
	f.finish(t)

	var total time.Duration
	for _, pause := range pauses {
		total += pause
	}
	t.Logf("the publisher was paused for %v", pauses)
	// On a busy machine the other subscriber may fall behind for a moment, and
	// the broker is then free to pace, so short pauses do not count.
	long := slices.DeleteFunc(pauses, func(pause time.Duration) bool { return pause < engine.DefaultLagLimit/2 })
	if len(long) > 1 || total > 2*engine.DefaultLagLimit {
		t.Fatalf("want one pause, of at most %v", engine.DefaultLagLimit)
	}
}

// pairedFeed is a publisher with two subscribers, of which one is to be frozen.
type pairedFeed struct {
	broker    *engine.Broker
	publisher *client.Conn
	qos       int
	published int
	healthy   *tally
	frozen    freezable
}

// freezable is a subscriber to the feed that can stop reading.
type freezable interface {
	freeze()
	thaw()
	lost() uint64
	awaitExactLoss(published int)
}

func startFreezable(t *testing.T, broker *engine.Broker) freezable {
	return startSubscriber(t, broker.Addr(), "feed", feedBytes)
}

func newPairedFeed(t *testing.T, qos int, subscribe func(*testing.T, *engine.Broker) freezable) *pairedFeed {
	t.Helper()
	config := engine.Config{OutboxBytes: 4 * mib, MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}}
	f := &pairedFeed{broker: rig.Broker(t, config), qos: qos}
	f.publisher = connect(t, f.broker.Addr())
	f.healthy = subscribeTally(t, connect(t, f.broker.Addr()), "feed")
	f.frozen = subscribe(t, f.broker)
	return f
}

// publish publishes the next message. It stays less than an outbox ahead of the
// healthy subscriber, so any pacing or loss is the other's doing.
func (f *pairedFeed) publish(t *testing.T) {
	t.Helper()
	const stride = mib / 2 / feedBytes
	if f.published%stride == 0 {
		f.healthy.await(t, f.published-stride)
	}
	rig.Check(t, f.publisher.Publish(t.Context(), "feed", rig.Numbered(f.published, feedBytes), client.QoS(f.qos)))
	f.published++
}

// whileFrozen repeats a step during the freeze, and returns how long the
// publisher was paced each time.
func (f *pairedFeed) whileFrozen(t *testing.T, step func()) []time.Duration {
	t.Helper()
	f.frozen.freeze()
	defer f.frozen.thaw()
	done, pauses := make(chan struct{}), make(chan []time.Duration, 1)
	go func() { pauses <- watchPacing(f.broker, done) }()
	func() {
		defer close(done)
		repeatFor(freezeTime, step)
		f.healthy.await(t, f.published)
	}()
	return <-pauses
}

// finish checks what both subscribers got, and returns the healthy one's arrivals.
func (f *pairedFeed) finish(t *testing.T) []time.Time {
	t.Helper()
	numbers, arrivals := f.healthy.await(t, f.published)
	checkComplete(t, numbers, f.published)
	f.frozen.awaitExactLoss(f.published)
	if s := rig.Settled(t, f.broker); s.Dropped != f.frozen.lost() {
		t.Fatalf("the broker dropped %d messages, and the subscriber was told of %d", s.Dropped, f.frozen.lost())
	}
	return arrivals
}

// watchPacing measures pauses by counting samples, so a machine that stalls
// makes them seem shorter, never longer.
func watchPacing(broker *engine.Broker, done <-chan struct{}) (pauses []time.Duration) {
	const period = 10 * time.Millisecond
	for wasPaced := false; ; {
		select {
		case <-done:
			return pauses
		case <-time.After(period):
		}
		paced := broker.Stats().Paced > 0
		if paced && !wasPaced {
			pauses = append(pauses, 0)
		}
		if wasPaced = paced; paced {
			pauses[len(pauses)-1] += period
		}
	}
}

func repeatFor(d time.Duration, step func()) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		step()
	}
}
