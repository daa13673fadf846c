package partition

import (
	"log/slog"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/replica/replicatest"
	"github.com/gannetmq/gannet/queue"
)

// threeCopies returns the leader of a partition with three copies, on loopback.
func threeCopies(b *testing.B) *Partition {
	meshes, addresses := map[mesh.ID]*mesh.Mesh{}, map[mesh.ID]string{}
	for id := mesh.ID(1); id <= 3; id++ {
		m, err := mesh.Listen(mesh.Config{Listen: "127.0.0.1:0"})
		must(b, err)
		m.Identify("benchmark", id)
		meshes[id], addresses[id] = m, m.Addr()
	}
	var groups []*replica.Group
	led := make(chan *Partition, 8)
	for id := mesh.ID(1); id <= 3; id++ {
		config := Config{Dir: b.TempDir(), LimitBytes: 1 << 30, TTL: time.Hour, Logger: slog.New(slog.DiscardHandler)}
		if id == 1 {
			must(b, Split(config, 1, id))
		}
		n, err := OpenNode(config, 1)
		must(b, err)
		host := replica.NewHost(meshes[id], nil)
		meshes[id].SetPeers(addresses)
		g, err := n.Open(host, 0, func(_ uint64, p *Partition) func() {
			p.Start(nobody{})
			led <- p
			return func() {}
		}, nil)
		must(b, err)
		g.Want([]mesh.ID{1, 2, 3})
		groups = append(groups, g)
		b.Cleanup(func() {
			must(b, g.Close())
			host.Close()
			meshes[id].Close()
		})
	}
	replicatest.Eventually(b, "all are voters", func() bool { return replicatest.Settled(groups[0].Status(), []mesh.ID{1, 2, 3}) })
	return <-led
}

// An operation is one commit, of some records with 100 messages of 128 bytes, or of one message.
func BenchmarkThreeCopies(b *testing.B) {
	for _, size := range []struct {
		name              string
		records, messages int
	}{{"one message", 1, 1}, {"6400 messages", 64, 100}} {
		b.Run(size.name, func(b *testing.B) {
			p, confirmed := threeCopies(b), new(answer)
			one := message{subject: "a", bytes: 125}.proposal(confirmed)
			frame, proposals := one.Messages.B, make([]Proposal, size.records)
			one.Instance, one.Count, one.Subjects, one.Bytes = codec.Instance{}, size.messages, size.messages, size.messages*len(frame)
			b.SetBytes(int64(size.records * one.Bytes))
			b.ReportAllocs()
			for b.Loop() {
				for i := range proposals {
					proposals[i] = one
					proposals[i].Messages = queue.Take(one.Bytes)
					for range size.messages {
						proposals[i].Messages.B = append(proposals[i].Messages.B, frame...)
					}
				}
				p.Propose(proposals)
				p.Flush()
				must(b, confirmed.err)
			}
		})
	}
}
