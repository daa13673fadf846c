package courier

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

func drawDuration(t *rapid.T, name string, most time.Duration) time.Duration {
	return time.Duration(rapid.Int64Range(1, int64(most)).Draw(t, name))
}

func TestPrefetchStaysWithinItsTerms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := rapid.IntRange(1, 100).Draw(t, "least")
		most := rapid.IntRange(least, 1000).Draw(t, "most")
		p, now := newPrefetch(codec.Terms{LeastPrefetch: least, MostPrefetch: most}), queue.Time(0)
		t.Repeat(map[string]func(*rapid.T){
			"probe": func(t *rapid.T) {
				before, has := p.limit, rapid.IntRange(1, p.limit).Draw(t, "has")
				p.handed(1, has, now)
				now += drawDuration(t, "took", 2*longestWait)
				if p.returned(now); p.limit > before && 2*has <= before {
					t.Fatalf("a limit of %d grew, with %d in use", before, has)
				}
			},
			"reset": func(*rapid.T) { p.reset() },
			"": func(t *rapid.T) {
				if p.limit < least || p.limit > most {
					t.Fatalf("the limit is %d", p.limit)
				}
			},
		})
	})
}

// A worker that is kept full answers the probe after the network's delay and the work on all that it has.
func TestPrefetchKeepsAWorkerBusyAndLittleWaiting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		network, work := drawDuration(t, "network", 200*time.Millisecond), drawDuration(t, "work", 200*time.Millisecond)
		p, now := newPrefetch(codec.Terms{}), queue.Time(0)
		for round := range 40 {
			waiting := time.Duration(p.limit) * work
			if waiting > 2*(2*(network+work)+slack) {
				t.Fatalf("%d messages, %v of work, wait at the worker", p.limit, waiting)
			}
			if round > 20 && p.limit < codec.MaxPrefetch && 2*waiting < network+slack {
				t.Fatalf("%d messages, %v of work, leave the worker idle", p.limit, waiting)
			}
			p.handed(1, p.limit, now)
			now += network + waiting
			p.returned(now)
		}
	})
}
