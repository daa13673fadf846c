package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// BenchmarkOptions gives what each option costs a message of 128 bytes, from
// Publish through an embedded broker to the handler.
func BenchmarkOptions(b *testing.B) {
	type options = []client.PublishOption
	for _, test := range []struct {
		name     string
		subjects int
		options  options
	}{
		{"none", 1, nil},
		{"subjects", 1000, nil},
		{"priority", 1, options{client.Priority(9), client.QoS(3)}},
		{"ttl", 1, options{client.TTL(time.Minute)}},
		{"header", 1, options{client.Header("trace", "0123456789abcdef")}},
		{"reply", 1, options{client.ReplyTo("answers.42")}},
		{"any", 1, options{client.Any()}},
		{"also", 1, options{client.AlsoTo("audit")}},
		{"s2", 1, options{client.Compress(client.S2)}},
		{"zstd", 1, options{client.Compress(client.Zstd)}},
		{"confirm", 1, options{client.Confirm()}},
	} {
		b.Run(test.name, func(b *testing.B) {
			broker, ctx := rig.Broker(b, engine.Config{Loops: 1}), rig.Context(b)
			handled := 0
			s, err := rig.Connect(b, broker.Addr()).Subscribe(ctx, "md.>", func(m *client.Message) error {
				handled += min(len(m.Subject()), 1)
				return nil
			})
			rig.Check(b, err)
			var subjects []string
			for n := range test.subjects {
				subjects = append(subjects, fmt.Sprint("md.trades.", n))
			}
			c, payload := rig.Connect(b, broker.Addr()), make([]byte, 128)
			b.ReportAllocs()
			b.ResetTimer()
			for n := range b.N {
				rig.Check(b, c.Publish(ctx, subjects[n%len(subjects)], payload, test.options...))
			}
			rig.Check(b, c.Flush(ctx))
			rig.Check(b, s.Drain(ctx))
			if handled != b.N {
				b.Fatalf("%d of %d arrived", handled, b.N)
			}
		})
	}
}
