//go:build system

package faults

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestShortBurstsAreNotDelayed(t *testing.T) {
	for name, scheme := range map[string]string{"TCP": "gannet://", "UDP": "gannet+udp://"} {
		t.Run(name, func(t *testing.T) {
			_, address := serve(t)
			checkBursts(t, scheme+address)
		})
	}
	t.Run("TLS", func(t *testing.T) {
		_, url, trust := serveTLS(t)
		checkBursts(t, url, client.TLS(trust))
	})
}

// Nagle's algorithm holds a small write until the one before it is acknowledged,
// and Linux delays that by 40 ms on a socket that has lately answered what it
// read. So each message here is a write of its own, and both clients converse
// with the broker just before each burst.
func checkBursts(t *testing.T, url string, options ...client.ConnectOption) {
	t.Parallel()
	const bursts, delayedAck = 30, 40 * time.Millisecond
	ctx := rig.Context(t)
	publisher, subscriber := connect(t, url, options...), connect(t, url, options...)
	received := subscribeTally(t, subscriber, "bursts")

	var took []time.Duration
	tick := time.Tick(100 * time.Millisecond)
	for burst := range bursts {
		<-tick
		for range 2 {
			rig.Check(t, publisher.Flush(ctx))
			rig.Check(t, subscriber.Flush(ctx))
		}
		began := time.Now()
		for n := 2 * burst; n < 2*burst+2; n++ {
			rig.Check(t, publisher.Publish(ctx, "bursts", rig.Numbered(n, 16)))
			received.await(t, n+1)
		}
		took = append(took, time.Since(began))
	}

	numbers, _ := received.await(t, 2*bursts)
	checkComplete(t, numbers, 2*bursts)
	t.Logf("the median burst took %v", median(took))
	if median(took) > delayedAck/2 {
		t.Fatalf("bursts are being delayed: %v", took)
	}
}
