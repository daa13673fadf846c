package conformance

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// asNative publishes a message, and returns it as a native subscriber gets it.
func (b *broker) asNative(m mq.Packet) *client.Message {
	b.t.Helper()
	c := b.native()
	in := rig.Subscribe(b.t, c, ">")
	b.publish(m)
	got := in.Await(1)[0]
	rig.Check(b.t, c.Close())
	return got
}

func headers(m *client.Message) (list []string) {
	for key, value := range m.Headers() {
		list = append(list, key+"="+value)
	}
	return list
}

func TestQoS1And2ArePersistent(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		for _, qos := range everyQoS {
			m := b.asNative(message("a", "x", qos))
			equal(t, "the payload", string(m.Data), "x")
			equal(t, "persistent", m.Persistent(), qos > 0)
			equalLists(t, "the headers", headers(m), nil)
		}
		replay := rig.Subscribe(t, b.native(), "a", client.FromStart())
		replay.Await(2)
		equal(t, "the messages of a replay", len(replay.All()), 2)
		equal(t, "a retained one is persistent", b.asNative(retained("a", "x", 0)).Persistent(), true)
	})
}

func TestANativeDurableIsOwedWhatMQTTPublishes(t *testing.T) {
	b := startV5(t)
	native := b.native()
	rig.Check(t, native.PutDurable(rig.Context(t), client.DurableConfig{Name: "d", Filters: []string{"a"}}))
	b.publish(message("a", "0", 0), message("a", "1", 1), message("a", "2", 2))
	got := rig.Subscribe(t, native, "a", client.Durable("d")).Await(2)
	equal(t, "the payloads", string(got[0].Data)+string(got[1].Data), "12")
}

func TestANativeMessageArrivesAtQoS0UnlessItIsPersistent(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		for _, granted := range everyQoS {
			c.Subscribe("a", granted)
			b.publishNative("a", "live")
			want(t, c, message("a", "live", 0))
			b.publishNative("a", "stored", client.Persistent())
			got := c.Receive()
			got.Properties = nil // it has the default TTL
			same(t, got, message("a", "stored", granted))
		}
	})
}

func TestPropertiesAreHeaders(t *testing.T) {
	b, long := startV5(t), strings.Repeat("n", 256)
	for _, qos := range []byte{0, 1} {
		m := b.asNative(message("a", "x", qos, everyProperty()...))
		equal(t, "the reply subject", m.ReplyTo(), "%.answer%20to.v1%2E2")
		equalLists(t, "the headers", headers(m),
			[]string{"z=1", "$payload-format=1", "$content-type=text/plain; é", "a=", "$correlation-data=\x00\xff", "z=1", "z=\uFEFF%FF"})

		m = b.asNative(message("a", "x", qos, mq.ResponseTopic.Text(long), mq.User("", "a"), mq.User(long, "b"), mq.User("$content-type", "c")))
		equal(t, "the reply subject", m.ReplyTo(), "")
		equalLists(t, "the headers", headers(m), []string{
			"$response-topic=" + long, "$user-property=\x00\x00a", "$user-property=\x01\x00" + long + "b", "$user-property=\x00\x0d$content-typec",
		})
	}
}

func TestHeadersAreProperties(t *testing.T) {
	b := startV5(t)
	c, old := b.subscriber("a", 0), b.speaking(mq.V311).subscriber("a", 0)
	h := client.Header
	for _, each := range []struct {
		options    []client.PublishOption
		properties mq.Properties
	}{
		{[]client.PublishOption{h("z", "1"), h("a", ""), h("z", "1")}, mq.Properties{mq.User("z", "1"), mq.User("a", ""), mq.User("z", "1")}},
		{
			[]client.PublishOption{client.ReplyTo("v1%2E2.%"), h("$content-type", "t"), h("$correlation-data", "\xff"), h("$payload-format", "0")},
			mq.Properties{mq.ResponseTopic.Text("v1.2/"), mq.ContentType.Text("t"), mq.CorrelationData.Text("\xff"), mq.PayloadFormat.Number(0)},
		},
		{[]client.PublishOption{h("$response-topic", "r/s"), h("$user-property", "\x00\x01kv")}, mq.Properties{mq.ResponseTopic.Text("r/s"), mq.User("k", "v")}},
		{[]client.PublishOption{h("k\x00", "é\xff\n")}, mq.Properties{mq.User("k%00", "é%FF%0A")}},
		// What cannot be the property that it names must not break the packet.
		{
			[]client.PublishOption{h("$content-type", "1"), h("$content-type", "2"), h("$payload-format", "7"), h("$response-topic", "#"), h("$user-property", "x")},
			mq.Properties{
				mq.ContentType.Text("1"), mq.User("$content-type", "2"), mq.User("$payload-format", "7"), mq.User("$response-topic", "#"), mq.User("$user-property", "x"),
			},
		},
	} {
		b.publishNative("a", "x", each.options...)
		want(t, c, message("a", "x", 0, each.properties...))
		want(t, old, message("a", "x", 0))
	}
	since := time.Now()
	b.publishNative("a", "x", client.TTL(599500*time.Millisecond))
	wantExpiry(t, c.Receive(), 600, since.Add(-500*time.Millisecond), 0)
}

func TestRequestsCrossBothWays(t *testing.T) {
	b := startV5(t)
	native, c := b.native(), b.subscriber("ask/mqtt", 0)
	for _, qos := range everyQoS {
		answers := make(chan string, 1)
		go func() {
			if reply, err := native.Request(rig.Context(t), "ask.mqtt", []byte("?")); err != nil {
				answers <- err.Error()
			} else {
				answers <- string(reply.Data)
			}
		}()
		topic, _ := c.Receive().Properties.Get(mq.ResponseTopic)
		c.Publish(message(topic.Text, "!", qos))
		equal(t, "the answer", <-answers, "!")
	}

	_, err := native.Subscribe(rig.Context(t), "ask.native", func(m *client.Message) error { return native.Reply(t.Context(), m, []byte("!")) })
	rig.Check(t, err)
	c.Subscribe("answers/1", 0)
	c.Publish(message("ask/native", "?", 0, mq.ResponseTopic.Text("answers/1")))
	want(t, c, message("answers/1", "!", 0))
}

func TestUserPropertiesAndTopicsSetPriorityAndQoS(t *testing.T) {
	b := startV5(t)
	b.createTopic(client.Topic{Name: "set.>", Priority: 7, QoS: new(0)})
	priority, grade := mq.User("gannet-priority", "15"), mq.User("gannet-qos", "1")
	for _, each := range []struct {
		topic           string
		properties      mq.Properties
		priority, grade int
	}{
		{"plain", nil, 1, 3}, {"plain", mq.Properties{priority}, 15, 3}, {"plain", mq.Properties{grade, priority}, 15, 1},
		{"set/a", nil, 7, 0}, {"set/a", mq.Properties{priority}, 15, 0}, {"set/a", mq.Properties{grade}, 7, 1},
	} {
		for _, qos := range []byte{0, 1} {
			sent := message(each.topic, "x", qos, each.properties...)
			m := b.asNative(sent)
			equal(t, "the priority of "+sent.String(), m.Priority(), each.priority)
			equal(t, "the QoS of "+sent.String(), m.QoS(), each.grade)
			equal(t, "the headers", len(headers(m)), len(each.properties))
		}
	}
	equal(t, "the priority in MQTT 3.1.1", b.speaking(mq.V311).asNative(message("set/a", "x", 0)).Priority(), 7)
}

func TestAChangeOfATopicHoldsForTheNextMessage(t *testing.T) {
	b := startV5(t)
	native, c := b.native(), b.client()
	in := rig.Subscribe(t, native, "a")
	b.createTopic(client.Topic{Name: "a"})
	for n, priority := range []int{3, 9, 0} {
		rig.Check(t, native.SetTopic(rig.Context(t), client.Topic{Name: "a", Priority: priority}))
		c.Publish(message("a", "x", 0))
		equal(t, "the priority", in.Await(n + 1)[n].Priority(), max(priority, 1))
	}
}

func TestABadPriorityOrQoSIsRefused(t *testing.T) {
	b := startV5(t)
	watcher := b.subscriber("a", 2)
	for name, values := range map[string][]string{"gannet-priority": {"0", "16", "high", ""}, "gannet-qos": {"-1", "4", "1.0"}} {
		for _, value := range values {
			for _, qos := range everyQoS {
				b.wantPublishRefused(message("a", "x", qos, mq.User(name, value)), implementation)
			}
		}
	}
	quiet(t, watcher)
}

func TestOnlyAClientWithNoLocalMarksItsPersistentMessages(t *testing.T) {
	b := startV5(t)
	in, c := rig.Subscribe(t, b.native(), "a"), b.client()
	c.TrySubscribe(mq.Filter{Topic: "a", QoS: 1, NoLocal: true})
	for n, qos := range []byte{0, 1} {
		c.Publish(message("a", "x", qos))
		equal(t, "it is marked", in.Await(n + 1)[n].Header("$mqtt-session") != "", qos > 0)
	}
}

func TestAQueuesMessageIsAcknowledgedByPuback(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		b.publishNative("jobs.a", "x", client.Any(), client.Persistent())
		for _, acknowledges := range []bool{false, true} {
			c := b.connect(connect)
			var m mq.Packet
			if c.Connack.SessionPresent {
				m = c.Expect(mq.Publish)
			} else {
				c.Send(subscribe(mq.Filter{Topic: "jobs/#", QoS: 2}))
				m = takeWith(t, c, mq.Suback)
			}
			equal(t, "the payload", string(m.Payload), "x")
			if equal(t, "the QoS", m.QoS, 1); acknowledges {
				c.Acknowledge(m)
			}
			drop(t, c)
		}
		b.awaitEmptyQueues()
	})
}

// A held message of a lower priority shows that the queue has been served, and nothing else has come.
func TestASubscriptionAtQoS0TakesWhatIsHeldAndNoJob(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		job := func(payload string) {
			b.publishNative("jobs", payload, client.Any(), client.Persistent(), client.Priority(2))
		}
		job("before")
		b.publishNative("jobs", "held", client.Hold())
		c := b.connect(connect)
		subscribeAndTake(t, c, mq.Filter{Topic: "#"}, "held")

		for _, waiting := range [][]string{{"before", "after"}, {"after"}} {
			job("after")
			b.publishNative("jobs", "for all", client.Persistent())
			equal(t, "the payload", string(c.Receive().Payload), "for all")

			subscribeAndTake(t, c, mq.Filter{Topic: "#", QoS: 1}, waiting...)
			b.awaitEmptyQueues()
			c.Subscribe("#", 0)
		}
	})
}

func TestAJobBehindHeldMessagesStaysInItsQueue(t *testing.T) {
	b := startV5(t)
	b.publishNative("jobs", "held", client.Hold())
	b.publishNative("jobs", "held", client.Hold())
	b.publishNative("jobs", "held", client.Hold())
	b.publishNative("jobs", "job", client.Any(), client.Persistent())
	c := b.client()
	subscribeAndTake(t, c, mq.Filter{Topic: "jobs"}, "held", "held", "held")
	b.publishNative("jobs", "for all", client.Persistent())
	equal(t, "the payload", string(c.Receive().Payload), "for all")
	equal(t, "the payload", string(b.firstFor("jobs").Payload), "job")
}

func TestWhatIsHeldBehindAJobComesOnceThatHasGone(t *testing.T) {
	b := startV5(t)
	b.publishNative("jobs", "job", client.Any(), client.Persistent(), client.TTL(300*time.Millisecond))
	b.publishNative("jobs", "held", client.Hold())
	subscribeAndTake(t, b.client(), mq.Filter{Topic: "jobs"}, "held")
}

// subscribeAndTake acknowledges the messages that wait for a filter, any of which may come before the SUBACK.
func subscribeAndTake(t *testing.T, c *mq.Client, filter mq.Filter, payloads ...string) {
	t.Helper()
	c.Send(subscribe(filter))
	var got []string
	for range len(payloads) + 1 {
		p, err := c.Read()
		if rig.Check(t, err); p.Type == mq.Publish {
			c.Acknowledge(p)
			got = append(got, string(p.Payload))
		}
	}
	if !slices.Equal(got, payloads) {
		t.Fatalf("got %q, want %q", got, payloads)
	}
}

func (b *broker) awaitEmptyQueues() {
	b.t.Helper()
	native := b.native()
	rig.Until(b.t, "the queues are empty", func() bool {
		queues, err := native.Queues(rig.Context(b.t))
		rig.Check(b.t, err)
		return len(queues) == 0
	})
}

// firstFor subscribes to a topic for which a message waits, and returns that. It may come before the SUBACK.
func (b *broker) firstFor(topic string) mq.Packet {
	b.t.Helper()
	c := b.client()
	c.Send(subscribe(mq.Filter{Topic: topic, QoS: 1}))
	return messageAnd(b.t, c, mq.Suback)
}

func TestTopicsAndLinksApplyToMQTT(t *testing.T) {
	b := startV5(t).speaking(mq.V311)
	b.createTopic(client.Topic{Name: "held", Hold: true})
	b.publish(message("held", "x", 0), message("$later", "", 1))
	equal(t, "the held payload", string(b.firstFor("held").Payload), "x")

	_, err := b.native().AddLink(rig.Context(t), client.Link{From: "from.>", To: "to.>"})
	rig.Check(t, err)
	c := b.subscriber("to/#", 2)
	for _, qos := range everyQoS {
		b.publish(message("from/a b", "x", qos))
		want(t, c, message("to/a b", "x", qos))
	}
}

func TestAMessageForAnyGoesToOneSubscriber(t *testing.T) {
	b := startV5(t)
	clients, native := []*mq.Client{b.subscriber("a/#", 1), b.subscriber("+", 0), b.subscriber("$share/g/a", 1)}, b.native()
	for range 30 {
		rig.Check(t, native.Publish(rig.Context(t), "a", []byte("x"), client.Any()))
	}
	rig.Check(t, native.Flush(rig.Context(t)))
	gather(t, 30, clients...)
	equal(t, "the deliveries", rig.Settled(t, b.Broker).Delivered, 30)
}

func TestAQueuesMessageThatIsTooLargeForOneWorkerGoesToAnother(t *testing.T) {
	b, large := startV5(t), strings.Repeat("x", 1000)
	small := b.subscriber("jobs", 1, mq.MaximumPacketSize.Number(200))
	b.publishNative("jobs", large, client.Persistent(), client.Any())
	b.publishNative("jobs", "later", client.Persistent(), client.Any())
	want(t, small, message("jobs", "later", 1))
	small.Disconnect()
	want(t, b.subscriber("jobs", 1), message("jobs", large, 1))
	b.awaitEmptyQueues()
}

func TestAHeldMessageOutlastsItsPublishersNoLocalSubscription(t *testing.T) {
	b := startV5(t)
	b.createTopic(client.Topic{Name: "held", Hold: true})
	c := b.client()
	c.TrySubscribe(mq.Filter{Topic: "other", QoS: 1, NoLocal: true}) // so that its messages are marked
	c.Publish(message("held", "mine", 1))
	b.publish(message("held", "later", 1))
	c.Send(subscribe(mq.Filter{Topic: "held", QoS: 1, NoLocal: true}))
	same(t, messageAnd(t, c, mq.Suback), message("held", "later", 1))
	c.Disconnect()
	equal(t, "the payload", string(b.firstFor("held").Payload), "mine")
}

func TestAQueuesMessageTimesOutAtAMemberOfAShare(t *testing.T) {
	b := start(t, mq.V5, engine.Config{Store: engine.StoreConfig{AckTimeout: 200 * time.Millisecond}})
	member, job := b.subscriber("$share/g/jobs", 1), message("jobs", "x", 1)
	b.publishNative("jobs", "x", client.Persistent(), client.Any())
	offers := take(t, member, job, job)
	equal(t, "the packet IDs are the same", offers[0].ID == offers[1].ID, false)
	member.Acknowledge(offers[1])
	b.awaitEmptyQueues()
}

// [MQTT-3.8.4-8]
func TestAHoldTopicLeavesQoS0AsItIs(t *testing.T) {
	b := startV5(t)
	b.createTopic(client.Topic{Name: "held", Hold: true})
	b.leave("away", "held", 2)
	present := b.begin("present")
	present.Subscribe("held", 2)
	b.publish(message("held", "x", 0))
	want(t, present, message("held", "x", 0))
	b.awaitEmptyQueues()
	quiet(t, b.resume("away"))
}

func TestTheNativePortTellsOfAnMQTTClient(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := mq.Dialer{Addr: b.Addr(), Version: b.version}.Dial(t)
		c.Send(clean())
		_, err := io.Copy(io.Discard, c.Conn)
		rig.Check(t, err)
		b.awaitLog("this port is for native clients, and the client speaks MQTT")
	})
}
