package interop

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// version is the protocol level in CONNECT.
type version int

const (
	v311 version = 4
	v5   version = 5
)

func (v version) String() string { return map[version]string{v311: "3.1.1", v5: "5"}[v] }

// peer is an MQTT client, driven as its users would.
type peer interface {
	// publish returns once the client is done with the message.
	publish(m message)
	// subscribe is called once at most, and need not wait for SUBACK.
	subscribe(filter string, qos byte)
	receive() message
}

// These are the same on both sides, but for the spelling.
const (
	oddLevels = "v1.2//living room/ü"
	oddTokens = "v1%2E2.%.living%20room.ü"
)

var (
	allProperties = properties{
		ContentType: "text/plain", CorrelationData: "order-17", ResponseTopic: "answers/v1.2", IsText: true,
		ExpirySeconds: uint32(lifetime.Seconds()),
		User:          [][2]string{{"via", "Zürich"}, {"via", "Bern"}, {"gannet-priority", "9"}, {"area", "north"}},
	}
	replySubject   = "answers.v1%2E2"
	specialHeaders = map[string]string{"$content-type": "text/plain", "$correlation-data": "order-17", "$payload-format": "1"}

	text = []byte("21.5 °C")
	// large is binary, and more than a native frame or a socket's read holds.
	large = rig.Numbered(1, 300_000)
)

// exchange has a client of each version and a native one send each other messages at each QoS.
func exchange(t *testing.T, b *broker, dial func(*testing.T, version) peer, versions ...version) {
	for _, v := range versions {
		for qos := range byte(3) {
			t.Run(fmt.Sprintf("MQTT %v at QoS %d", v, qos), func(t *testing.T) {
				c := conversation{t, b.native, dial(t, v), v, qos, fmt.Sprintf("v%dq%d", v, qos)}
				c.toNative()
				c.retainForNative()
				c.fromNative()
				if v == v5 {
					c.answerRequest()
				}
			})
		}
	}
}

type conversation struct {
	t       *testing.T
	native  *client.Conn
	peer    peer
	version version
	qos     byte
	// root is the first level of its topics.
	root string
}

// properties returns all that the version has.
func (c conversation) properties() properties {
	if c.version == v5 {
		return allProperties
	}
	return properties{}
}

// withProperties adds what c.properties become.
func (c conversation) withProperties(n nativeMessage) nativeMessage {
	if c.version == v5 {
		n.replyTo, n.expires, n.priority, n.headers, n.special = replySubject, true, 9, allProperties.User, specialHeaders
	}
	return n
}

func (c conversation) toNative() {
	inbox := rig.Subscribe(c.t, c.native, c.root+".up.>")
	topic := c.root + "/up/" + oddLevels
	want := nativeMessage{subject: c.root + ".up." + oddTokens, payload: large, persistent: c.qos > 0, priority: 1}
	c.peer.publish(message{Topic: topic, Payload: large, QoS: c.qos})
	checkNative(c.t, inbox.Await(1)[0], want)

	c.peer.publish(message{Topic: topic, Payload: text, QoS: c.qos, properties: c.properties()})
	want.payload = text
	checkNative(c.t, inbox.Await(2)[1], c.withProperties(want))
	if count := len(inbox.All()); count != 2 {
		c.t.Fatalf("the native client got %d messages, want 2", count)
	}
}

func (c conversation) retainForNative() {
	topic, subject := c.root+"/state", c.root+".state"
	live := rig.Subscribe(c.t, c.native, subject)
	c.peer.publish(message{Topic: topic, Payload: text, QoS: c.qos, Retain: true, properties: c.properties()})
	live.Await(1)
	late := rig.Subscribe(c.t, c.native, subject, client.WithRetained())
	checkNative(c.t, late.Await(1)[0], c.withProperties(nativeMessage{subject: subject, payload: text, persistent: true, retained: true, priority: 1}))

	c.peer.publish(message{Topic: topic, Payload: []byte{}, QoS: c.qos, Retain: true})
	live.Await(2)
	left, err := c.native.Retained(rig.Context(c.t), subject)
	if rig.Check(c.t, err); len(left) > 0 {
		c.t.Fatalf("%s is retained after its removal", summary(left[0].Data))
	}
}

func (c conversation) fromNative() {
	options := []client.PublishOption{client.ReplyTo(replySubject), client.TTL(lifetime)}
	for _, header := range allProperties.User {
		options = append(options, client.Header(header[0], header[1]))
	}
	for _, name := range slices.Sorted(maps.Keys(specialHeaders)) {
		options = append(options, client.Header(name, specialHeaders[name]))
	}
	publish := func(subject string, payload []byte, options ...client.PublishOption) {
		c.t.Helper()
		rig.Check(c.t, c.native.Publish(rig.Context(c.t), subject, payload, options...))
	}

	// The retained value also shows that the subscription is made. It is on the parent, which # covers.
	publish(c.root+".down", text, append(options, client.Retain())...)
	c.peer.subscribe(c.root+"/down/#", c.qos)
	checkMessage(c.t, c.peer.receive(), message{c.root + "/down", text, c.qos, true, c.properties()})

	// After the first, these may come under a topic alias.
	topic, subject := c.root+"/down/"+oddLevels, c.root+".down."+oddTokens
	publish(subject, text, options...)
	checkMessage(c.t, c.peer.receive(), message{topic, text, 0, false, c.properties()})
	publish(subject, text, append(options, client.Persistent())...)
	checkMessage(c.t, c.peer.receive(), message{topic, text, c.qos, false, c.properties()})
	publish(subject, large, client.Compress(client.S2))
	checkMessage(c.t, c.peer.receive(), message{Topic: topic, Payload: large})
}

func (c conversation) answerRequest() {
	var reply *client.Message
	ctx, replied := rig.Context(c.t), make(chan error, 1)
	go func() {
		var err error
		reply, err = c.native.Request(ctx, c.root+".down.ask", []byte("how warm?"))
		replied <- err
	}()
	request := c.peer.receive()
	c.peer.publish(message{Topic: request.ResponseTopic, Payload: text, QoS: c.qos, properties: properties{CorrelationData: request.CorrelationData}})
	rig.Check(c.t, next(c.t, replied))
	if string(request.Payload) != "how warm?" || !slices.Equal(reply.Data, text) {
		c.t.Fatalf("the request was %q, and the reply %q", request.Payload, reply.Data)
	}
}
