package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func TestEveryLoopReachesEveryOther(t *testing.T) {
	t.Parallel()
	for _, loops := range []int{1, 4} {
		t.Run(fmt.Sprint(loops, " loops"), func(t *testing.T) {
			const clients, count = 5, 60
			b := start(t, mq.V5, engine.Config{Loops: loops})
			var subscribers, publishers []*mq.Client
			for n := range clients {
				d := b.speaking(mq.V311 + mq.Version(n%2)).dialer()
				c := d.Connect(t, []mq.Packet{clean(), lasting(strconv.Itoa(n))}[n/2%2])
				c.Subscribe("from/+", 2)
				subscribers = append(subscribers, c)
			}
			for range clients {
				publishers = append(publishers, b.client())
			}
			sent := map[string][]mq.Packet{}
			for n, c := range publishers {
				topic := "from/" + strconv.Itoa(n)
				sent[topic] = numbered(topic, count, byte(n%3))
				c.Send(sent[topic]...)
			}
			for _, c := range subscribers {
				next := map[string]int{}
				for _, m := range c.ReceiveMany(clients * count) {
					same(t, m, sent[m.Topic][next[m.Topic]])
					next[m.Topic]++
				}
				quiet(t, c)
			}
			rig.Settled(t, b.Broker)
		})
	}
}

// A subscription is in force on every loop when its SUBACK comes, and on none when its UNSUBACK does.
func TestSubackAndUnsubackHoldForAllLoops(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c, publishers := b.connect(connect), []*mq.Client{b.client(), b.client(), b.client()}
		for n := range 60 {
			publisher, m := publishers[n%3], message(strconv.Itoa(n), "x", byte(n%2))
			c.Subscribe(m.Topic, 1)
			publisher.Publish(m)
			want(t, c, m)
			c.Unsubscribe(m.Topic)
			publisher.Publish(m)
		}
		quiet(t, c)
	})
}

// Both ends lose their connection at random steps of the exchange, and with it what was on its way to them.
func TestQoS2IsExactlyOnceThroughBrokenConnections(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v mq.Version) {
		b, random := start(t, v, onDisk(t)), rand.New(rand.NewPCG(uint64(v), 0))
		b.leave("receiver", "a", 2)
		messages := numbered("a", 120, 2)
		b.sendThroughBreaks(random, messages)
		equalLists(t, "the payloads", b.receiveThroughBreaks(random, len(messages)), payloads(messages))
		b.awaitDurables("nothing is owed", func(list []client.DurableInfo) bool {
			return !slices.ContainsFunc(list, func(d client.DurableInfo) bool { return d.Owed > 0 })
		})
	})
}

// sendThroughBreaks publishes at QoS 2 in batches, which use the same packet IDs again.
func (b *broker) sendThroughBreaks(random *rand.Rand, messages []mq.Packet) {
	c := b.begin("sender")
	for batch := range slices.Chunk(messages, 8) {
		var open []mq.Packet // for each ID, what was last sent
		for n, m := range batch {
			open = append(open, withID(uint16(n+1), m))
		}
		for c.Send(open...); len(open) > 0; {
			if random.IntN(12) == 0 {
				c.Close()
				c = b.resume("sender")
				for _, p := range open {
					c.Send(again(p))
				}
			}
			p, err := c.Read()
			rig.Check(b.t, err)
			n := slices.IndexFunc(open, func(o mq.Packet) bool { return o.ID == p.ID })
			switch {
			case n >= 0 && p.Type == mq.Pubrec && open[n].Type == mq.Publish && p.Code == 0:
				open[n] = mq.Packet{Type: mq.Pubrel, ID: p.ID}
				c.Send(open[n])
			case n >= 0 && p.Type == mq.Pubcomp && open[n].Type == mq.Pubrel:
				open = slices.Delete(open, n, n+1)
			default:
				b.t.Fatalf("got %v while %v are open", p, open)
			}
		}
	}
}

// receiveThroughBreaks returns the payloads that a correct receiver hands on.
func (b *broker) receiveThroughBreaks(random *rand.Rand, count int) (got []string) {
	window := mq.ReceiveMaximum.Number(8)
	c, unreleased := b.resume("receiver", window), map[uint16]bool{}
	for len(got) < count || len(unreleased) > 0 {
		if random.IntN(15) == 0 {
			c.Close()
			c = b.resume("receiver", window)
		}
		p, err := c.Read()
		if rig.Check(b.t, err); p.Type == mq.Pubrel {
			delete(unreleased, p.ID)
			c.Send(mq.Packet{Type: mq.Pubcomp, ID: p.ID})
			continue
		}
		if !unreleased[p.ID] {
			got, unreleased[p.ID] = append(got, string(p.Payload)), true
		}
		c.Send(mq.Packet{Type: mq.Pubrec, ID: p.ID})
	}
	return got
}
