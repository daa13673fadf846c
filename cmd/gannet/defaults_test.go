package main

import (
	"testing"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

func parse(t *testing.T, args ...string) *commands {
	t.Helper()
	parsed := new(commands)
	if _, err := newParser(parsed).Parse(args); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// The sizes pass through the help's text, which would round an odd one.
func TestServeHasTheEnginesSizes(t *testing.T) {
	c := parse(t, "serve").Serve.config()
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
