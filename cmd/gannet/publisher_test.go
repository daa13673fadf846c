package main

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

func TestFireAndForgetOutlastsAFullBuffer(t *testing.T) {
	broker, err := engine.Start(engine.Config{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = broker.Close() }()
	conn, err := client.Connect(t.Context(), broker.Addr(), client.BufferSize(1))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()

	const count = 1000
	p := &publisher{conn: conn, target: target{subject: "a"}, options: []client.PublishOption{client.FireAndForget()}}
	payload := make([]byte, 10_000) // split, so it always passes through the buffer
	for range count {
		if err := p.publish(payload); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.flush(); err != nil || broker.Stats().Published != count {
		t.Fatalf("the broker has %d messages, and flush says %v", broker.Stats().Published, err)
	}
}
