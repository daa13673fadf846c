package bench_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// A wire is a broker that costs nothing: publishing calls the one handler.
type wire struct{ handler func([]byte) }

func (w *wire) Connect(context.Context, bench.Events) (bench.Conn, error) { return w, nil }
func (w *wire) Send() error                                               { return nil }
func (w *wire) Close() error                                              { return nil }

func (w *wire) Publisher([]string, bench.Class) bench.PublishFunc {
	return func(_ int, payload []byte) error {
		w.handler(payload)
		return nil
	}
}

func (w *wire) Subscribe(_ string, handler func([]byte)) (func() error, error) {
	w.handler = handler
	return func() error { return nil }, nil
}

// BenchmarkGenerator shows what the generator itself adds to a measurement.
func BenchmarkGenerator(b *testing.B) {
	run := func(b *testing.B, rate int) (result bench.Result) {
		s := brief(func(s *bench.Scenario) { s.Rate, s.Duration = rate, time.Second })
		for b.Loop() {
			var err error
			if result, err = bench.Run(b.Context(), &wire{}, s, nil); err != nil {
				b.Fatal(err)
			}
		}
		return result
	}
	b.Run("flat out", func(b *testing.B) { b.ReportMetric(1e9/run(b, 0).DeliveriesPerSecond, "ns/message") })
	for _, rate := range []int{1e3, 1e6} {
		b.Run(fmt.Sprint(rate, " a second"), func(b *testing.B) {
			lateness := run(b, rate).Lateness
			b.ReportMetric(lateness.P50, "p50-µs-late")
			b.ReportMetric(lateness.P99, "p99-µs-late")
		})
	}
}
