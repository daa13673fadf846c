//go:build !race

package engine_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// wantNoAllocations publishes on subjects of the near broker, and receives "to.>" at the far one.
func (x *crossing) wantNoAllocations(mode client.PublishOption, subjects ...string) {
	count, goal := 300_000, 0.0003
	if mode == persistent {
		count, goal = 100_000, 2*0.01 // as without links, for each of the two messages stored
	}
	var received atomic.Int64
	_, err := x.far.connect().Subscribe(x.far.ctx, "to.>", func(m *client.Message) error {
		if journeyBytes := len(m.Subject()) + len(m.OriginalSubject()); journeyBytes > 0 {
			received.Add(1)
		}
		return nil
	})
	rig.Check(x.t, err)
	p, ctx, payload, fewest := x.near.c, x.t.Context(), make([]byte, 128), 1.0
	for round := 1; round <= 20 && fewest >= goal; round++ { // the first fill the pools
		fewest = min(fewest, float64(mallocsDuring(func() {
			for n := range count {
				if subject := subjects[n%len(subjects)]; mode == persistent {
					rig.Check(x.t, errorOf(p.PublishAsync(ctx, subject, payload, mode)))
				} else {
					rig.Check(x.t, p.Publish(ctx, subject, payload))
				}
			}
			rig.Until(x.t, "all have come", func() bool { return received.Load() == int64(round*count) })
		}))/float64(count))
	}
	if x.t.Logf("%.5f allocations for each message", fewest); fewest >= goal {
		x.t.Errorf("want under %v", goal)
	}
}

func TestALinkDoesNotAllocate(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	for _, way := range []string{"local", "remote"} {
		for name, mode := range map[string]client.PublishOption{"non-persistent": streamed, "persistent": persistent} {
			t.Run(way+"/"+name, func(t *testing.T) {
				s := startSite(t, patientWithReceivers)
				x := &crossing{t, s, s}
				if way == "remote" {
					x.near = startSite(t, patientWithReceivers)
				}
				x.link("from.*.>", "to.*.and.>", 0)
				x.wantNoAllocations(mode, "from.md.AAPL", "from.md.MSFT", "from.fx.EUR.USD")
			})
		}
	}
}

func TestManyTopicsAndLinksAddNoAllocationsToOtherSubjects(t *testing.T) {
	rig.Alone(t, "it counts the process's allocations")
	rig.OwnTransport(t)
	s := startSite(t, engine.Config{Store: engine.StoreConfig{Transient: true}})
	for n := range 10_000 {
		s.declareTopics(client.Topic{Name: fmt.Sprintf("to.%d.*", n), TTL: time.Hour, Compression: client.S2})
	}
	for n := range 1000 {
		s.addLink(client.Link{From: fmt.Sprintf("to.%d.>", n), To: fmt.Sprintf("copy.%d.>", n)})
	}
	(&crossing{t, s, s}).wantNoAllocations(streamed, "to.md.AAPL", "to.md.MSFT", "to.7")
}
