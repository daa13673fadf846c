package conformance

import (
	"encoding/json/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

const lossTopic = "$gannet/loss"

// loss is a report on lossTopic.
type loss struct {
	Filter  string `json:"filter"`
	Dropped int    `json:"dropped"`
	Expired int    `json:"expired"`
}

func lossIn(t *testing.T, m mq.Packet) (l loss) {
	t.Helper()
	equal(t, "the topic", m.Topic, lossTopic)
	equal(t, "the QoS of a report", m.QoS, 0)
	rig.Check(t, json.Unmarshal(m.Payload, &l, json.RejectUnknownMembers(true)))
	return l
}

// narrowed returns a dialer of clients whose own buffers hold little.
func narrowed(d mq.Dialer) mq.Dialer {
	d.ReceiveBufferBytes = 16 << 10
	return d
}

// narrow connects such a client, which is told of its losses.
func (b *broker) narrow(filter string) *mq.Client {
	b.t.Helper()
	c := narrowed(b.dialer()).Connect(b.t, clean())
	c.Subscribe(filter, 1)
	c.Subscribe(lossTopic, 0)
	return c
}

// offer publishes messages for one subscriber, and waits until its outbox has had them all.
func (b *broker) offer(messages ...mq.Packet) {
	b.t.Helper()
	var before uint64
	rig.Until(b.t, "the count stands still", func() bool { // as a message on its way between two nodes may be in the counts of both
		before = rig.Stats(b.Broker).Offered
		return before == rig.Stats(b.Broker).Offered
	})
	b.speaking(mq.V5).pipeline(messages)
	rig.Until(b.t, "all are offered", func() bool { return rig.Stats(b.Broker).Offered >= before+uint64(len(messages)) })
	time.Sleep(20 * time.Millisecond) // priority acts once a message has waited 3 ms
}

// bulk returns n messages of 1 KiB at QoS 0.
func bulk(topic string, n int, properties ...mq.Property) []mq.Packet {
	return slices.Repeat([]mq.Packet{message(topic, strings.Repeat("x", 1<<10), 0, properties...)}, n)
}

// account reads until n messages have come or are reported lost under a filter.
func account(t *testing.T, c *mq.Client, filter string, n int) (got map[string]int, lost loss) {
	t.Helper()
	for got = map[string]int{}; n > 0; {
		m := c.Receive()
		if m.Topic != lossTopic {
			got[m.Topic]++
			n--
			continue
		}
		l := lossIn(t, m)
		equal(t, "the filter", l.Filter, filter)
		lost.Dropped, lost.Expired, n = lost.Dropped+l.Dropped, lost.Expired+l.Expired, n-l.Dropped-l.Expired
	}
	equal(t, "the messages that are not accounted for", n, 0)
	quiet(t, c)
	return got, lost
}

func TestAnUrgentMessageOvertakesAJam(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		const count, inBuffers = 1000, 200
		b.createTopic(client.Topic{Name: "md.alarm", Priority: 5})
		c := b.narrow("md/#")
		b.offer(bulk("md/bulk", count)...)
		b.offer(message("md/alarm", "x", 0), message("md/urgent", "x", 0, mq.User("gannet-priority", "9")))
		b.offer(withID(1, message("md/stored", "x", 1, mq.User("gannet-priority", "7"))))
		var order []string
		for n, m := range c.ReceiveMany(count + 3) {
			if m.Topic != "md/bulk" {
				if order = append(order, m.Topic); n > inBuffers {
					t.Errorf("%s has come after %d messages", m.Topic, n)
				}
			}
		}
		equalLists(t, "the order", order, []string{"md/urgent", "md/stored", "md/alarm"})
	})
}

// The publisher is not paced meanwhile, or offer would not return.
func TestAFullOutboxDropsTheLowestQoSAndReportsThat(t *testing.T) {
	bothWith(t, engine.Config{OutboxBytes: 64 << 10, StallLimit: time.Hour, LagLimit: time.Hour}, func(t *testing.T, b *broker) {
		c, other := b.narrow("md/v1.2/#"), b.subscriber(lossTopic, 0)
		cheap := bulk("md/v1.2/cheap", 300, mq.User("gannet-qos", "0"))
		b.offer(slices.Concat(cheap, bulk("md/v1.2", 10), cheap)...)
		got, lost := account(t, c, "md/v1.2/#", 610)
		equal(t, "the messages of the highest QoS", got["md/v1.2"], 10)
		if lost.Dropped < 300 || lost.Expired > 0 {
			t.Fatalf("got %v, and lost %+v", got, lost)
		}
		quiet(t, other)
	})
}

func TestPersistentMessagesWaitOutAJam(t *testing.T) {
	bothWith(t, engine.Config{OutboxBytes: 64 << 10}, func(t *testing.T, b *broker) {
		c, messages := b.narrow("a"), numbered("a", 100, 1)
		for n := range messages {
			messages[n].Payload = rig.Numbered(n, 10<<10)
		}
		b.pipeline(messages)
		want(t, c, messages...)
	})
}

func TestWhatExpiresInAJamIsReported(t *testing.T) {
	b := startV5(t)
	c := b.narrow("a")
	b.offer(bulk("a", 400, mq.MessageExpiry.Number(1))...)
	time.Sleep(1100 * time.Millisecond)
	if got, lost := account(t, c, "a", 400); lost.Expired < 200 || lost.Dropped > 0 {
		t.Fatalf("got %v, and lost %+v", got, lost)
	}
}

func TestWhatASessionHasLostIsReportedWithoutAFilter(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe(lossTopic, 0)
	c.Subscribe("a", 1)
	c.Disconnect()
	b.publish(message("a", "x", 1, mq.MessageExpiry.Number(1)))
	b.awaitOwed(0)
	equal(t, "the report", lossIn(t, b.resume("s").Receive()), loss{Expired: 1})
}

func TestAMessageAboveMaximumPacketSizeIsReportedAsDropped(t *testing.T) {
	b := startV5(t)
	c := b.subscriber("+", 1, mq.MaximumPacketSize.Number(100))
	equal(t, "the code", c.TrySubscribe(mq.Filter{Topic: lossTopic, QoS: 2}), 0)
	for _, qos := range []byte{0, 1} {
		b.publish(ofSize(101, qos))
		want(t, c, message(lossTopic, `{"filter":"+","dropped":1,"expired":0}`, 0))
	}
	equal(t, "the broker's count", rig.Settled(t, b.Broker).Dropped, 2)
	c.Unsubscribe(lossTopic)
	b.publish(ofSize(101, 0))
	quiet(t, c)
}

func TestNobodyCanForgeAReport(t *testing.T) {
	b := startV5(t)
	c := b.subscriber(lossTopic, 0)
	b.publish(message(lossTopic, "x", 0), retained(lossTopic, "x", 1))
	quiet(t, c)
	quiet(t, b.subscriber(lossTopic, 0))
}

func TestNothingGetsIntoALargePacketThatHasBegun(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		for _, qos := range []byte{0, 1} {
			c, large := b.narrow("+"), withID(1, message("large", string(rig.Numbered(1, 1<<20)), qos))
			b.offer(large)
			rig.Until(t, "it has begun", func() bool { return unread(t, c) > 0 })
			b.offer(message("urgent", "x", 0, mq.User("gannet-priority", "15")))
			c.Send(mq.Packet{Type: mq.Pingreq})
			take(t, c, large)
			equal(t, "the topic", messageAnd(t, c, mq.Pingresp).Topic, "urgent")
			c.Disconnect()
		}
	})
}

// unread returns how many bytes wait in a client's socket.
func unread(t *testing.T, c *mq.Client) (n int) {
	t.Helper()
	raw, err := c.Conn.(*net.TCPConn).SyscallConn()
	rig.Check(t, err)
	rig.Check(t, raw.Control(func(fd uintptr) { n, err = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }))
	rig.Check(t, err)
	return n
}

func TestTheBudgetClosesAConnectionThatIsStuckInALargePacket(t *testing.T) {
	const size = 512 << 10
	stuck := 8 * rig.Nodes(t)
	b := start(t, mq.V5, engine.Config{OutboxBytes: 64 << 10, MaxPayloadBytes: size, BudgetBytes: 4 * size})
	for n := range stuck {
		b.narrow(strconv.Itoa(n))
		b.offer(message(strconv.Itoa(n), string(rig.Numbered(n, size)), 0))
	}
	rig.Until(t, "some are closed", func() bool {
		s := rig.Stats(b.Broker)
		return s.Connections < stuck && s.OutboxBytes <= 4*size*rig.Nodes(t)
	})
	quiet(t, b.client())
}

func TestATopicMayDisconnectASlowReceiver(t *testing.T) {
	b := start(t, mq.V5, engine.Config{OutboxBytes: 64 << 10})
	b.createTopic(client.Topic{Name: "a", Overflow: client.OverflowDisconnect})
	c := b.narrow("a")
	b.pipeline(bulk("a", 600))
	if got := c.UntilClosed(); len(got) >= 600 {
		t.Fatalf("all %d packets have come", len(got))
	}
}
