package main

import (
	"bytes"
	"context"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/bench/peers/rawmqtt"
)

// pahoDriver uses Paho at MQTT's QoS 0, the fastest.
type pahoDriver struct{ address string }

func (d pahoDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	c := pahoConn{ctx, mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker("tcp://" + d.address).
		SetAutoReconnect(false).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { events.Failed(err) }),
	)}
	if err := c.await(c.client.Connect()); err != nil {
		return nil, err
	}
	return c, nil
}

type pahoConn struct {
	ctx    context.Context
	client mqtt.Client
}

func (c pahoConn) Publisher(subjects []string, _ bench.Class) bench.PublishFunc {
	topics := make([]string, len(subjects))
	for i, subject := range subjects {
		topics[i] = rawmqtt.Topic(subject)
	}
	return func(subject int, payload []byte) error {
		// Paho keeps the payload. Not waiting for the token lets it pipeline.
		return c.client.Publish(topics[subject], 0, false, bytes.Clone(payload)).Error()
	}
}

// Send has nothing to do, because Paho writes each message by itself.
func (c pahoConn) Send() error { return nil }

func (c pahoConn) Subscribe(pattern string, handler func([]byte)) (func() error, error) {
	filter := rawmqtt.Topic(pattern)
	err := c.await(c.client.Subscribe(filter, 0, func(_ mqtt.Client, m mqtt.Message) { handler(m.Payload()) }))
	return func() error { return c.await(c.client.Unsubscribe(filter)) }, err
}

func (c pahoConn) Close() error {
	const graceMilliseconds = 100
	c.client.Disconnect(graceMilliseconds)
	return nil
}

func (c pahoConn) await(token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}
