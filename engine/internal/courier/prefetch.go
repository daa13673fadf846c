package courier

import (
	"cmp"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// A message may wait at one worker this much longer than twice the quickest
// verdict took, of which at most longestWait counts.
const (
	slack       = 20 * time.Millisecond
	longestWait = time.Second
)

// prefetch is how many unjudged messages a consumer may have that others could
// take. It grows for one that answers quickly, so that neither the network nor
// the broker holds it up, and shrinks for a slow one, so that no work waits there
// while another is idle. One message at a time is the probe that tells which.
type prefetch struct {
	least, most, limit int

	probe    uint64 // 0 for none
	probedAt queue.Time
	// limiting says that the probe went into a window that was more than half full.
	limiting bool
	quickest time.Duration
}

func newPrefetch(t codec.Terms) prefetch {
	least := max(t.LeastPrefetch, 1)
	return prefetch{least: least, most: cmp.Or(t.MostPrefetch, codec.MaxPrefetch), limit: least, quickest: longestWait}
}

// handed is told the last of some messages, and how many the consumer has with them.
// The probe is the last of a round, whose messages may each be from another queue.
func (p *prefetch) handed(number uint64, has int, now queue.Time) {
	if p.probe == 0 || now == p.probedAt {
		p.probe, p.probedAt, p.limiting = number, now, 2*has > p.limit
	}
}

// returned is called once the probe has left the window.
func (p *prefetch) returned(now queue.Time) {
	took := now - p.probedAt
	p.probe, p.quickest = 0, min(p.quickest, took)
	if took > min(2*p.quickest, longestWait)+slack {
		p.limit = max(p.limit/2, p.least)
	} else if p.limiting {
		p.limit = min(p.limit*2, p.most)
	}
}

func (p *prefetch) reset() { p.probe, p.limit = 0, p.least }
