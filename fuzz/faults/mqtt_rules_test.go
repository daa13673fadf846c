//go:build system

package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

const notAuthorized = 0x87

var (
	everything = client.Rules{Allow: []string{">"}}
	noSecrets  = client.Rules{Allow: []string{"md.>"}, Deny: []string{"md.secret.>"}}

	// mixed has forbidden topics first and between the others. As its last is allowed, all has passed when that has come.
	mixed    = []string{"md/secret/x", "md/a/x", "md/secret/y", "md/secret/", "md/secrets/x", "fx/a/x", "md/secret/x/y", "md/z/x"}
	readable = []string{"md/a/x", "md/secrets/x", "md/z/x"}
	// wildcards all match what is readable of mixed, and more.
	wildcards = []string{"#", "md/#", "+/#", "+/+/+", "md/+/x", "+/+/#", "md/+/+/#"}
)

// guarded is a broker with the users "root", who may do all, and "desk", who may not touch secrets.
type guarded struct {
	*process
	root *client.Conn
}

func newGuarded(t *testing.T) guarded {
	t.Helper()
	broker, address := serveMQTT(t)
	rig.Check(t, connect(t, address).AddUser(rig.Context(t), client.User{Name: "root", Read: everything, Write: everything}, "root's"))
	g := guarded{broker, connect(t, "gannet://root:root%27s@"+address)}
	rig.Check(t, g.root.AddUser(rig.Context(t), client.User{Name: "desk", Read: noSecrets, Write: noSecrets}, "desk's"))
	return g
}

func as(user string, connect mqtttest.Packet) mqtttest.Packet {
	connect.User, connect.Password = user, user+"'s"
	return connect
}

// A way is how root publishes on a topic.
type way struct {
	stored, retained bool
	start            func(g guarded) (publish func(topic string))
}

func natively(stored bool, size int, options ...client.PublishOption) way {
	return way{stored: stored, start: func(g guarded) func(string) {
		return func(topic string) {
			subject := strings.ReplaceAll(topic, "/", ".")
			if strings.HasSuffix(subject, ".") {
				subject += "%"
			}
			rig.Check(g.t, g.root.Publish(rig.Context(g.t), subject, padded(topic, size), options...))
		}
	}}
}

func overMQTT(size int, p mqtttest.Packet) way {
	return way{stored: p.QoS > 0, retained: p.Retain, start: func(g guarded) func(string) {
		c := g.mqtt(mqtttest.V5).Connect(g.t, as("root", cleanSession))
		return func(topic string) {
			p.Topic, p.Payload = topic, padded(topic, size)
			c.Publish(p)
		}
	}}
}

func asWill(g guarded) func(string) {
	return func(topic string) {
		connect := as("root", cleanSession)
		connect.Will = &mqtttest.Packet{Topic: topic, Payload: []byte(topic), QoS: 1, Retain: true}
		g.mqtt(mqtttest.V311).Connect(g.t, connect).Close()
	}
}

// padded returns a payload that tells where it was published, whatever topic it arrives under.
func padded(topic string, size int) []byte { return fmt.Appendf(nil, "%-*s", size, topic) }

// publishMixed returns once root has received all of it.
func (g guarded) publishMixed(w way) {
	g.t.Helper()
	publish, all := w.start(g), rig.Subscribe(g.t, g.root, ">")
	for i, topic := range mixed {
		publish(topic)
		all.Await(i + 1)
	}
}

// checkGets checks that a client is sent the messages of some topics, in any order, and then nothing.
func checkGets(t *testing.T, c *mqtttest.Client, who string, topics ...string) {
	t.Helper()
	left := slices.Clone(topics)
	for _, p := range c.ReceiveMany(len(topics)) {
		i := slices.Index(left, strings.TrimSpace(string(p.Payload)))
		if i < 0 || p.Topic != left[i] {
			t.Fatalf("%s got %v, want one of %q", who, p, left)
		}
		left = slices.Delete(left, i, i+1)
	}
	c.Ping()
}

func TestMQTTNoWildcardOrFeatureGetsRoundADenial(t *testing.T) {
	t.Parallel()
	for name, w := range map[string]way{
		"native":                  natively(false, 0),
		"native compressed":       natively(false, 20_000, client.Compress(client.S2)),
		"native persistent split": natively(true, 20_000, client.Persistent()),
		"QoS 0":                   overMQTT(0, mqtttest.Packet{}),
		"QoS 0 under one alias":   overMQTT(0, mqtttest.Packet{Properties: mqtttest.Properties{mqtttest.TopicAlias.Number(1)}}),
		"QoS 0 retained":          overMQTT(0, mqtttest.Packet{Retain: true}),
		"QoS 1":                   overMQTT(0, mqtttest.Packet{QoS: 1}),
		"QoS 2 large retained":    overMQTT(20_000, mqtttest.Packet{QoS: 2, Retain: true}),
		"will":                    {stored: true, retained: true, start: asWill},
	} {
		t.Run(name, func(t *testing.T) { checkDenial(t, w) })
	}
}

func checkDenial(t *testing.T, w way) {
	g := newGuarded(t)
	v3, v5 := g.mqtt(mqtttest.V311), g.mqtt(mqtttest.V5)
	subscribers := map[string]*mqtttest.Client{}
	subscribe := func(kind string, d mqtttest.Dialer, connect mqtttest.Packet, filter string, qos byte) *mqtttest.Client {
		c := d.Connect(t, as("desk", connect))
		c.Subscribe(filter, qos)
		subscribers[kind+" "+filter] = c
		return c
	}
	for i, filter := range wildcards {
		subscribe("QoS 0", v3, cleanSession, filter, 0)
		subscribe("WebSocket", g.webSocket(), cleanSession, filter, 1)
		subscribe("stored", v5, storedSession("here "+filter), filter, 2)
		subscribe("shared", v5, cleanSession, fmt.Sprintf("$share/%d/%s", i, filter), 1)
		if w.stored {
			subscribe("away", v3, storedSession("away "+filter), filter, 1).Disconnect()
		}
	}
	g.publishMixed(w)
	for _, filter := range wildcards {
		if w.stored {
			subscribers["away "+filter] = v3.Connect(t, as("desk", storedSession("away "+filter)))
		}
		if w.retained {
			subscribe("late", v5, cleanSession, filter, 1)
		}
	}
	for who, c := range subscribers {
		checkGets(t, c, who, readable...)
	}
}

func TestMQTTAFilterThatCouldGetNothingIsRefused(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	for v, refusal := range map[mqtttest.Version]byte{mqtttest.V311: 0x80, mqtttest.V5: notAuthorized} {
		c := g.mqtt(v).Connect(t, as("desk", cleanSession))
		for _, filter := range []string{"md/secret/x", "md/secret/", "md/secret/+/#", "+/secret/+", "fx/#", "+", "$share/s/md/secret/+"} {
			if code := c.TrySubscribe(mqtttest.Filter{Topic: filter, QoS: 1}); code != refusal {
				t.Errorf("MQTT %v: SUBACK for %q has %#x, want %#x", v, filter, code, refusal)
			}
		}
	}
}

func TestMQTTAQueueKeepsWhatAWorkerMayNotRead(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	publish := natively(true, 0, client.Persistent(), client.Any()).start(g)
	for _, topic := range mixed {
		publish(topic)
	}
	worker := g.mqtt(mqtttest.V5).Connect(t, as("desk", cleanSession))
	worker.Subscribe("#", 1)
	checkGets(t, worker, "the worker", readable...)
	rig.Subscribe(t, g.root, ">").Await(len(mixed) - len(readable))
}

func TestMQTTAnotherUsersClientIDOrShareNameGivesNothing(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	d := g.mqtt(mqtttest.V5)
	filters := map[string]string{"own": "#", "member": "$share/s/#"}
	for id, filter := range filters {
		c := d.Connect(t, as("root", storedSession(id)))
		c.Subscribe(filter, 1)
		c.Disconnect()
	}
	g.publishMixed(overMQTT(0, mqtttest.Packet{QoS: 1}))
	for id, filter := range filters {
		c := d.Connect(t, as("desk", storedSession(id)))
		if c.Connack.SessionPresent {
			t.Fatalf("desk has root's session %q", id)
		}
		c.Subscribe(filter, 1)
		checkGets(t, d.Connect(t, as("root", storedSession(id))), "root", mixed...)
		checkGets(t, c, "desk")
	}
}

func TestMQTTABacklogGoesByTheRulesAtItsDelivery(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	setRead := func(rules client.Rules) {
		rig.Check(t, g.root.SetUser(rig.Context(t), client.User{Name: "desk", Read: rules}, ""))
	}
	setRead(everything)
	d, connect := g.mqtt(mqtttest.V5), as("desk", storedSession("away"))
	c := d.Connect(t, connect)
	c.Subscribe("#", 2)
	c.Disconnect()
	g.publishMixed(overMQTT(0, mqtttest.Packet{QoS: 2}))
	setRead(noSecrets)
	checkGets(t, d.Connect(t, connect), "desk", readable...)
}

func TestMQTTNoFeatureWritesWhatIsDenied(t *testing.T) {
	t.Parallel()
	const secret = "md/secret/x"
	g := newGuarded(t)
	overMQTT(0, mqtttest.Packet{QoS: 1, Retain: true}).start(g)(secret)
	all := rig.Subscribe(t, g.root, ">")
	alias := mqtttest.Properties{mqtttest.TopicAlias.Number(1)}
	for _, v := range mqttVersions {
		for qos := range byte(3) {
			// The last would remove the retained value.
			for _, p := range []mqtttest.Packet{{Payload: []byte("x")}, {Payload: []byte("x"), Properties: alias}, {Retain: true}} {
				c := g.mqtt(v).Connect(t, as("desk", cleanSession))
				p.Type, p.Topic, p.QoS, p.ID = mqtttest.Publish, secret, qos, 1
				c.Send(p)
				if answer, err := c.Read(); v == mqtttest.V5 && answer.Code != notAuthorized || v == mqtttest.V311 && !isBroken(err) {
					t.Fatalf("MQTT %v: %v got %v, %v", v, p, answer, err)
				}
			}
		}
		connect := as("desk", cleanSession)
		connect.Will = &mqtttest.Packet{Topic: secret, Payload: []byte("x")}
		if ack := g.mqtt(v).Dial(t).Connect(connect); ack.Code == 0 {
			t.Fatalf("MQTT %v: a forbidden will got %v", v, ack)
		}
	}

	g.mqtt(mqtttest.V5).Connect(t, as("desk", cleanSession)).Publish(mqtttest.Packet{Topic: "md/open", QoS: 1})
	all.Await(1)
	if got := all.All(); len(got) != 1 || got[0].Subject() != "md.open" {
		t.Fatalf("%d messages came, the first on %s; want only that on md.open", len(got), got[0].Subject())
	}
	late := g.mqtt(mqtttest.V5).Connect(t, as("root", cleanSession))
	late.Subscribe("#", 1)
	checkGets(t, late, "root", secret)
}
