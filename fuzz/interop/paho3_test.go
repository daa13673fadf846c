package interop

import (
	"net"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestPahoForGoWithMQTT311(t *testing.T) {
	t.Parallel()
	for scheme, over := range map[string]struct{ tls, webSocket bool }{
		"mqtt": {}, "mqtts": {tls: true}, "ws": {webSocket: true}, "wss": {tls: true, webSocket: true},
	} {
		t.Run(scheme, func(t *testing.T) {
			var b *broker
			if over.tls {
				b = serveTLS(t)
			} else {
				b = serve(t)
			}
			port := b.mqttPort
			if over.webSocket {
				port = b.webSocketPort
			}
			options := mqtt.NewClientOptions().AddBroker(scheme + "://" + net.JoinHostPort(host, port)).SetTLSConfig(b.trust())
			exchange(t, b, func(t *testing.T, v version) peer {
				c := paho3{t, mqtt.NewClient(options.SetProtocolVersion(uint(v)).SetAutoReconnect(false)), make(chan message, backlog)}
				c.await(c.client.Connect())
				t.Cleanup(func() { c.client.Disconnect(uint(rig.Patience.Milliseconds())) })
				return c
			}, v311)
		})
	}
}

// paho3 is paho.mqtt.golang.
type paho3 struct {
	t        *testing.T
	client   mqtt.Client
	received chan message
}

func (c paho3) publish(m message) { c.await(c.client.Publish(m.Topic, m.QoS, m.Retain, m.Payload)) }

func (c paho3) subscribe(filter string, qos byte) {
	c.await(c.client.Subscribe(filter, qos, func(_ mqtt.Client, m mqtt.Message) {
		c.received <- message{Topic: m.Topic(), Payload: m.Payload(), QoS: m.Qos(), Retain: m.Retained()}
	}))
}

func (c paho3) receive() message { return next(c.t, c.received) }

func (c paho3) await(token mqtt.Token) {
	c.t.Helper()
	if !token.WaitTimeout(rig.Patience) {
		c.t.Fatalf("still waiting for a %T", token)
	}
	rig.Check(c.t, token.Error())
}
