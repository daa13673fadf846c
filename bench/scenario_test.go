package bench_test

import (
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/bench"
)

func TestValidationNamesTheFault(t *testing.T) {
	for want, change := range map[string]func(*bench.Scenario){
		"size is 15: it must be from 16 to 67108864": func(s *bench.Scenario) { s.Size = 15 },
		"publishers is 0: it must be from 1 to 1000": func(s *bench.Scenario) { s.Publishers = 0 },
		"rate is -1": func(s *bench.Scenario) { s.Rate = -1 },
		"duration is 0s: it must be from 1ms to 24h":    func(s *bench.Scenario) { s.Duration = 0 },
		"give only one of the two":                      func(s *bench.Scenario) { s.OneInFlight, s.Ahead = true, 5 },
		"a jam needs a fixed rate":                      func(s *bench.Scenario) { s.Jam = true },
		"need persistent messages":                      func(s *bench.Scenario) { s.Wait = true },
		"requests have one subscriber":                  func(s *bench.Scenario) { s.Requests, s.Subscribers = true, 2 },
		"requests cannot be combined":                   func(s *bench.Scenario) { s.Requests, s.Rate = true, 1 },
		"cannot be combined with a jam or churn":        func(s *bench.Scenario) { s.Persistent, s.Churn = true, 1 },
		"may not be lost silently":                      func(s *bench.Scenario) { s.Persistent, s.SilentLoss = true, true },
		"a backlog is built flat out":                   func(s *bench.Scenario) { s.Persistent, s.Backlog, s.Rate = true, true, 1 },
		"one publisher, one subscriber and one subject": func(s *bench.Scenario) { s.Jam, s.Subscribers = true, 2 },
	} {
		if _, err := bench.Run(t.Context(), &fakeBroker{}, brief(change), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ExampleResult_WriteTable() {
	result := bench.Result{
		Scenario:            bench.Scenario{Publishers: 1, Subscribers: 10, Size: 128, Duration: 5 * time.Second},
		Published:           550_000,
		Delivered:           5_500_000,
		DeliveriesPerSecond: 1e6,
		BytesPerSecond:      128e6,
		Latency:             bench.Latency{Samples: 2000, P50: 41.234, P90: 80, P99: 123.456, P999: 1234.5, Max: 20_000},
	}
	if err := result.WriteTable(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// scenario        1 → 10, 128 B, flat out, for 5s
	// messages        550,000 published, 5,500,000 delivered, 0 reported lost
	// throughput      1,000,000 deliveries/s, 128.0 MB/s
	// latency         p50 41.2µs, p90 80µs, p99 123µs, p99.9 1.23ms, max 20ms
}
