//go:build system

package faults

import (
	"context"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// dialer is for any node, over TCP or WebSocket, with or without TLS.
func (t *trip) dialer() mqtttest.Dialer {
	e := pick(t, t.spell.entrances...)
	d := pick(t, e.mqtt, e.webSocket)
	d.TLS = pick(t, nil, t.soak.trust)
	return d
}

func (t *trip) connectMQTT(d mqtttest.Dialer, connect mqtttest.Packet) *mqtttest.Client {
	connect.User, connect.Password = worker, soakPassword
	c := d.Connect(t, connect)
	context.AfterFunc(t.ctx, c.Close)
	return c
}

// resumeMQTTSession publishes to a new session while its client is away.
func resumeMQTTSession(t *trip) {
	const count = 4
	topic, qos := "session/"+t.name, pick[byte](t, 1, 2)
	stored := mqtttest.Packet{ClientID: t.name, Properties: mqtttest.Properties{mqtttest.SessionExpiry.Number(uint32(abandonedFor.Seconds()))}}
	c := t.connectMQTT(t.dialer(), stored)
	c.Subscribe(topic, qos)
	c.Disconnect()

	d := t.dialer()
	d.Version = pick(t, mqttVersions...)
	from := t.connectMQTT(d, cleanSession)
	for n := range count {
		from.Publish(numbered(topic, qos, n, 256))
	}
	c = t.connectMQTT(t.dialer(), stored)
	var got []int
	for _, p := range c.ReceiveMany(count) {
		got = append(got, rig.Number(p.Payload))
	}
	checkAccounted(t, got, 0, count)

	// The session ends at once, or by its timer.
	c.Send(mqtttest.Packet{Type: mqtttest.Disconnect, Properties: mqtttest.Properties{mqtttest.SessionExpiry.Number(pick[uint32](t, 0, 1))}})
	c.UntilClosed()
}

// leaveWill allows for one at QoS 0 that a jammed hop drops, if that is reported.
func leaveWill(t *trip) {
	will := numbered("will/"+t.name, pick[byte](t, 0, 1, 2), 0, 64)
	heir := idleOn(t, t.connectMQTT(t.dialer(), cleanSession), will.Topic, 2)
	t.connectMQTT(t.dialer(), mqtttest.Packet{ClientID: t.name, Clean: true, Will: &will}).Close()
	if heir.account(1); heir.lost() > 0 && will.QoS > 0 {
		t.Fatalf("a will at QoS %d was dropped", will.QoS)
	}
}

// jamMQTTReceiver has one that does not read its socket. Half of them vanish with a full outbox.
func jamMQTTReceiver(t *trip) {
	const count, size = 700, 2 * kib
	topic := "jam/" + t.name
	frozen := idleOn(t, t.connectMQTT(narrow(t.dialer()), cleanSession), topic, 0)
	from := t.connectMQTT(t.dialer(), cleanSession)
	for n := range count {
		from.Publish(numbered(topic, 0, n, size))
	}
	from.Ping()
	if t.rest(time.Second); pick(t, true, false) {
		frozen.account(count)
	}
}
