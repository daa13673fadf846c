package engine

import (
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// historySamples is how many the history has, a second apart.
const historySamples = 300

// Status asks each loop and the store for their figures.
func (b *Broker) Status() codec.Status {
	config := b.trust.Load().config
	s := codec.Status{Time: time.Now(), Started: b.epoch, Loops: len(b.loops), MaxConnections: config.MaxConnections, BudgetBytes: config.BudgetBytes}
	b.onEachLoop(func(l *loop) { l.addTo(&s) })
	s.Connections, s.OutboxBytes = int(max(b.connections.Load()-b.ownConnections.Load(), 0)), int(b.outboxBytes.Load())
	b.withStore(func(c storage) { s.Store = c.Status() })
	if b.isNode() {
		s.Node = uint32(b.node.Mesh.Self())
	}
	if b.isNode() && s.Store != nil { // the copies that it does not lead take up its disk too
		own := b.node.Store()
		s.Store.Bytes, s.Store.LimitBytes = own.Bytes, own.LimitBytes
	}
	return s
}

func (l *loop) addTo(s *codec.Status) {
	own := &l.stats
	s.Subscriptions, s.Paced, s.Waiting = s.Subscriptions+own.Subscriptions, s.Paced+own.Paced, s.Waiting+own.Waiting
	s.Published, s.Refused, s.Delivered, s.Lost = s.Published+own.Published, s.Refused+own.Refused, s.Delivered+own.Delivered-l.shown, s.Lost+own.Lost
	s.ReadBytes, s.WrittenBytes = s.ReadBytes+l.readBytes, s.WrittenBytes+l.writtenBytes
	s.Drops.Merge(&l.drops)
	s.Delay.Merge(&l.delay)
	for c := range l.jammed {
		if c.inside == nil {
			s.Jammed, s.Behind = s.Jammed+1, max(s.Behind, c.jam.behind)
		}
	}
}

// history is the Status of each of the last seconds, so that charts are filled when they are opened.
type history struct {
	mu      sync.Mutex
	samples []*codec.Status
}

// record runs until the broker's life ends.
func (h *history) record(b *Broker) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		sample := b.Status()
		h.mu.Lock()
		h.samples = append(h.samples[max(len(h.samples)+1-historySamples, 0):], &sample)
		h.mu.Unlock()
		select {
		case <-ticker.C:
		case <-b.life.Done():
			return
		}
	}
}

func (h *history) since(t time.Time) (items []codec.Item) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, sample := range h.samples {
		if sample.Time.After(t) {
			items = append(items, codec.Item{Status: sample})
		}
	}
	return items
}
