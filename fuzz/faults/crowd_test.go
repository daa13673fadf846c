//go:build system

package faults

import (
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// crowdSize is how many clients come at once.
const crowdSize = 2000

// crowdBytes is the most memory that a broker may take for a crowd.
const crowdBytes = 256 * mib

func greeting(user, password string) []byte {
	return codec.Hello{
		PacketBytes: codec.DefaultPacketBytes, Keepalive: time.Minute, Instance: codec.Instance([]byte(rand.Text())),
		User: user, Password: password,
	}.Append(nil)
}

func checkPeakMemory(t *testing.T, broker *process, most int) {
	t.Helper()
	peak := broker.peakResidentBytes()
	if t.Logf("the broker's peak was %d MiB", peak/mib); peak > most {
		t.Errorf("want at most %d MiB", most/mib)
	}
}

// steadyFeed publishes 1,000 messages a second to one subscriber.
type steadyFeed struct {
	publish  func(payload []byte)
	received *tally
	tick     <-chan time.Time
	sent     []time.Time
}

// newSteadyFeed returns one that has run for a second.
func newSteadyFeed(t *testing.T, url string, options ...client.ConnectOption) *steadyFeed {
	t.Helper()
	publisher := connect(t, url, options...)
	return startSteadyFeed(subscribeTally(t, connect(t, url, options...), "feed"), func(payload []byte) {
		rig.Check(t, publisher.Publish(t.Context(), "feed", payload))
	})
}

func startSteadyFeed(received *tally, publish func(payload []byte)) *steadyFeed {
	f := &steadyFeed{publish: publish, received: received, tick: time.Tick(10 * time.Millisecond)}
	repeatFor(time.Second, f.step)
	return f
}

func (f *steadyFeed) step() {
	<-f.tick
	for range 10 {
		f.sent = append(f.sent, time.Now())
		f.publish(rig.Numbered(len(f.sent)-1, feedBytes))
	}
}

// keepsItsLatencyUntil runs the feed until a disturbance is over. It also checks that nothing is lost.
func (f *steadyFeed) keepsItsLatencyUntil(t *testing.T, over func() bool) {
	t.Helper()
	calm, began := len(f.sent), time.Now()
	for f.step(); !over(); {
		f.step()
	}
	took := time.Since(began)
	numbers, arrivals := f.received.await(t, len(f.sent))
	checkComplete(t, numbers, len(f.sent))
	var latencies []time.Duration
	for n, arrival := range arrivals {
		latencies = append(latencies, arrival.Sub(f.sent[n]))
	}
	before, during := median(latencies[:calm]), median(latencies[calm:])
	t.Logf("it took %v; the feed's median latency went from %v to %v, and its worst was %v", took, before, during, slices.Max(latencies[calm:]))
	if during > before+50*time.Millisecond {
		t.Error("want no change")
	}
}
