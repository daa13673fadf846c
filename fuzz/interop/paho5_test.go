package interop

import (
	"net"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestPahoForGoWithMQTT5(t *testing.T) {
	t.Parallel()
	b := serve(t)
	exchange(t, b, func(t *testing.T, _ version) peer {
		socket, err := net.Dial("tcp", net.JoinHostPort(host, b.mqttPort))
		rig.Check(t, err)
		c := paho5{t, paho.NewClient(paho.ClientConfig{Conn: socket, PacketTimeout: rig.Patience}), make(chan *paho.Publish, backlog)}
		c.client.AddOnPublishReceived(func(r paho.PublishReceived) (bool, error) {
			c.received <- r.Packet
			return true, nil
		})
		_, err = c.client.Connect(rig.Context(t), &paho.Connect{CleanStart: true, KeepAlive: 60})
		rig.Check(t, err)
		t.Cleanup(func() { rig.Check(t, c.client.Disconnect(new(paho.Disconnect))) })
		return c
	}, v5)
}

// paho5 is paho.golang.
type paho5 struct {
	t        *testing.T
	client   *paho.Client
	received chan *paho.Publish
}

func (c paho5) publish(m message) {
	c.t.Helper()
	p := &paho.PublishProperties{ContentType: m.ContentType, CorrelationData: []byte(m.CorrelationData), ResponseTopic: m.ResponseTopic}
	if m.IsText {
		p.PayloadFormat = new(byte(1))
	}
	if m.ExpirySeconds > 0 {
		p.MessageExpiry = &m.ExpirySeconds
	}
	for _, pair := range m.User {
		p.User.Add(pair[0], pair[1])
	}
	_, err := c.client.Publish(rig.Context(c.t), &paho.Publish{Topic: m.Topic, Payload: m.Payload, QoS: m.QoS, Retain: m.Retain, Properties: p})
	rig.Check(c.t, err)
}

func (c paho5) subscribe(filter string, qos byte) {
	c.t.Helper()
	_, err := c.client.Subscribe(rig.Context(c.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}})
	rig.Check(c.t, err)
}

func (c paho5) receive() message {
	c.t.Helper()
	packet := next(c.t, c.received)
	p := packet.Properties
	m := message{packet.Topic, packet.Payload, packet.QoS, packet.Retain, properties{
		ContentType: p.ContentType, CorrelationData: string(p.CorrelationData), ResponseTopic: p.ResponseTopic,
		IsText: p.PayloadFormat != nil && *p.PayloadFormat == 1,
	}}
	if p.MessageExpiry != nil {
		m.ExpirySeconds = *p.MessageExpiry
	}
	for _, pair := range p.User {
		m.User = append(m.User, [2]string{pair.Key, pair.Value})
	}
	return m
}
