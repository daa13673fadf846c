package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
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

func TestPubOverUDPSendsAllAndCountsWhatIsLost(t *testing.T) {
	broker := must(engine.Start(engine.Config{Listen: "127.0.0.1:0"}))
	defer func() { _ = broker.Close() }()
	path := rig.NewLossyProxy(t, broker.Addr(), 1)
	path.Inflict(rig.Faults{Loss: 0.1})

	const count = 300
	var stderr strings.Builder
	pub := exec.Command("gannet", "pub", "a", "-s", path.URL())
	pub.Env, pub.Stderr = []string{raceOptions}, &stderr
	pub.Stdin = strings.NewReader(strings.Repeat(strings.Repeat("x", 1000)+"\n", count))
	err := pub.Run()
	lost := client.LostError{Count: count - broker.Stats().Published}
	if err == nil || stderr.String() != "gannet: "+lost.Error()+"\n" {
		t.Fatalf("got %v and %q, want %q", err, &stderr, lost)
	}
}
