package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

func parse(t *testing.T, args ...string) *commands {
	t.Helper()
	parsed := new(commands)
	if _, err := parsed.parse(args); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// The sizes pass through the help's text, which would round an odd one.
func TestServeHasTheEnginesSizes(t *testing.T) {
	c := parse(t, "serve").Serve.Flags.config()
	if c.OutboxBytes != engine.DefaultOutboxBytes || c.BudgetBytes != engine.DefaultBudgetBytes || c.MaxPayloadBytes != codec.MaxPayloadBytes {
		t.Fatalf("got %+v", c)
	}
}

func TestPubPassesNoOptionsByDefault(t *testing.T) {
	if options := parse(t, "pub", "a", "--qos=3").Pub.Options.options(); len(options) != 0 {
		t.Fatalf("got %+v", options)
	}
}

func TestBenchStartsFromTheStandardScenarios(t *testing.T) {
	if got := parse(t, "bench").Bench.scenario(); got != bench.DefaultScenario() {
		t.Errorf("got %+v", got)
	}
	if got := parse(t, "bench", "--jam").Bench.scenario(); got != bench.JamScenario() {
		t.Errorf("got %+v for a jam", got)
	}
}

func TestServeHasTheEnginesStoreSettings(t *testing.T) {
	want := engine.StoreConfig{Dir: "./gannet-data", TTL: engine.DefaultTTL, AckTimeout: engine.DefaultAckTimeout, KeyWindow: engine.DefaultKeyWindow}
	if got := parse(t, "serve").Serve.Flags.config().Store; got != want {
		t.Errorf("got %+v", got)
	}
	want = engine.StoreConfig{Dir: "d", LimitBytes: 2 << 20, Evict: true, KeyFile: "k", Compression: codec.Zstd, TTL: 1, AckTimeout: 2, MaxDeliveries: 3, KeyWindow: 4}
	args := strings.Fields("serve --data d --store-limit 2MiB --when-full evict --key-file k --store-compression zstd --default-ttl 1ns --ack-timeout 2ns --max-deliveries 3 --key-window 4ns")
	if got := parse(t, args...).Serve.Flags.config().Store; got != want {
		t.Errorf("got %+v with every flag", got)
	}
}

func TestServeAddsThreadsForTheDiskAndPasswords(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(before)
	if addThreads(diskThreads + passwordThreads); runtime.GOMAXPROCS(0) != before+3 {
		t.Fatalf("GOMAXPROCS went from %d to %d", before, runtime.GOMAXPROCS(0))
	}
}
