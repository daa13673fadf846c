// Package rig is what Gannet's tests over real sockets share: brokers on free
// loopback ports, clients that clean up after themselves, a client that speaks
// raw frames, a proxy that can be slow or break, and clusters on a network that can too.
//
// GANNET_TEST_TRANSPORT=tcp|tls|udp says what all of them speak, so that one suite
// of tests holds each transport to the same behaviour.
package rig

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

// Patience is how long a test waits for something that must happen. It is no
// measure of speed: it only turns a hang into a failure.
const Patience = 60 * time.Second

// Context returns a context that ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Check stops the test if there is an error.
func Check(t testing.TB, err error) {
	if err != nil {
		t.Helper() // too slow for the path without an error
		t.Fatal(err)
	}
}

// Until waits for a condition, and stops the test if it does not come about.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// Broker starts an embedded broker, by default on a free port, with a transient
// store, and with three loops, so that consecutive connections live on different ones.
func Broker(t testing.TB, config engine.Config) *engine.Broker {
	t.Helper()
	if Nodes(t) > 1 {
		return NewSite(t, config).Broker
	}
	b, err := engine.Start(withDefaults(t, config))
	Check(t, err)
	t.Cleanup(func() { Check(t, b.Close()) })
	return b
}

func withDefaults(t testing.TB, config engine.Config) engine.Config {
	t.Helper()
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	if config.Loops == 0 {
		config.Loops = 3
	}
	if config.Store.Dir == "" {
		config.Store.Transient = true
	}
	return WithTransport(t, config)
}

// Settled waits until nothing waits in the broker and all memory is given back,
// checks that its counts add up, and returns them.
func Settled(t testing.TB, b *engine.Broker) (s engine.Stats) {
	t.Helper()
	Until(t, "the broker's gauges are 0", func() bool {
		s = Stats(b)
		return s.Waiting == 0 && s.Jammed == 0 && s.Paced == 0 && s.OutboxBytes == 0 && s.UnfinishedBytes == 0
	})
	if s.Offered != s.Delivered+s.Dropped+s.Expired {
		t.Fatalf("the counts do not add up: %+v", s)
	}
	return s
}

// Connect connects a client that is closed when the test ends.
func Connect(t testing.TB, url string, options ...client.ConnectOption) *client.Conn {
	t.Helper()
	c, err := TryConnect(t, url, options...)
	Check(t, err)
	t.Cleanup(func() { _ = c.Close() }) // a test that cares closes it itself
	return c
}

// Numbered returns a payload of at least 8 bytes that starts with n, and whose
// other bytes depend on n and their place. It shares nothing, and the race detector
// would make it the slowest part of many tests.
//
//go:norace
func Numbered(n, size int) []byte {
	payload := binary.LittleEndian.AppendUint64(make([]byte, 0, size+8), uint64(n))
	for len(payload) < size {
		payload = binary.LittleEndian.AppendUint64(payload, uint64(n+len(payload))*0x9E3779B97F4A7C15)
	}
	return payload[:size]
}

// Number returns the n of a Numbered payload.
func Number(payload []byte) int { return int(binary.LittleEndian.Uint64(payload)) }
