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

func greeting(user, password string) []byte {
	return codec.Hello{
		PacketBytes: codec.DefaultPacketBytes, Keepalive: time.Minute, Instance: codec.Instance([]byte(rand.Text())),
		User: user, Password: password,
	}.Append(nil)
}

func checkPeakMemory(t *testing.T, broker *process) {
	t.Helper()
	const most = 256 * mib
	peak := broker.peakResidentBytes()
	if t.Logf("the broker's peak was %d MiB", peak/mib); peak > most {
		t.Errorf("want at most %d MiB", most/mib)
	}
}

// steadyFeed publishes 1,000 messages a second to one subscriber.
type steadyFeed struct {
	publisher *client.Conn
	received  *tally
	tick      <-chan time.Time
	sent      []time.Time
}

// newSteadyFeed returns one that has run for a second.
func newSteadyFeed(t *testing.T, url string, options ...client.ConnectOption) *steadyFeed {
	t.Helper()
	f := &steadyFeed{publisher: connect(t, url, options...), tick: time.Tick(10 * time.Millisecond)}
	f.received = subscribeTally(t, connect(t, url, options...), "feed")
	repeatFor(time.Second, func() { f.step(t) })
	return f
}

func (f *steadyFeed) step(t *testing.T) {
	<-f.tick
	for range 10 {
		f.sent = append(f.sent, time.Now())
		rig.Check(t, f.publisher.Publish(t.Context(), "feed", rig.Numbered(len(f.sent)-1, feedBytes)))
	}
}

// keepsItsLatencyUntil runs the feed until a crowd is served. It also checks that nothing is lost.
func (f *steadyFeed) keepsItsLatencyUntil(t *testing.T, served func() bool) {
	t.Helper()
	calm, began := len(f.sent), time.Now()
	for f.step(t); !served(); {
		f.step(t)
	}
	took := time.Since(began)
	numbers, arrivals := f.received.await(t, len(f.sent))
	checkComplete(t, numbers, len(f.sent))
	var latencies []time.Duration
	for n, arrival := range arrivals {
		latencies = append(latencies, arrival.Sub(f.sent[n]))
	}
	before, during := median(latencies[:calm]), median(latencies[calm:])
	t.Logf("the crowd took %v; the feed's median latency went from %v to %v, and its worst was %v", took, before, during, slices.Max(latencies[calm:]))
	if during > before+50*time.Millisecond {
		t.Error("want no change")
	}
}
