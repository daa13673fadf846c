package engine_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestPatternsGetTheirSubjects(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	subjects := []string{"md", "md.AAPL", "md.aapl", "md.AAPL.trade", "fx.AAPL", "md.%", "md.名前"}
	want := map[string][]int{
		">": {0, 1, 2, 3, 4, 5, 6}, "md": {0}, "md.>": {1, 2, 3, 5, 6}, "md.*": {1, 2, 5, 6},
		"*.AAPL": {1, 4}, "*.*.trade": {3}, "md.%": {5}, "md.名前": {6}, "other": nil,
	}
	inboxes := map[string]*rig.Inbox{}
	for pattern := range want {
		inboxes[pattern] = rig.Subscribe(t, rig.Connect(t, b.Addr()), pattern)
	}
	c := rig.Connect(t, b.Addr())
	for n, subject := range subjects {
		rig.Check(t, c.Publish(rig.Context(t), subject, rig.Numbered(n, 8)))
	}
	rig.Check(t, c.Flush(rig.Context(t)))
	for pattern, in := range inboxes {
		wantNumbers(t, pattern, rig.Numbers(in.All()), want[pattern])
	}
}

func TestNamespacesAreApart(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	paths := []string{"", "/a", "/a/x", "/a/y", "/b/x"}
	var inboxes []*rig.Inbox
	for _, path := range paths {
		inboxes = append(inboxes, rig.Subscribe(t, rig.Connect(t, b.Addr()+path), ">"))
	}
	for n, path := range paths {
		publish(t, rig.Connect(t, b.Addr()+path), "s", n, n+1, 8)
	}
	for n, in := range inboxes {
		wantNumbers(t, paths[n], rig.Numbers(in.All()), []int{n})
	}
}

func TestChannelsAreApartFromSubjects(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	subjects, channels := rig.Subscribe(t, c, ">"), rig.NewInbox(t)
	var err error
	channels.Subscription, err = c.SubscribeChannel(ctx, 0x31323334, channels.Handle)
	rig.Check(t, err)

	p := rig.Connect(t, b.Addr())
	rig.Check(t, p.PublishChannel(ctx, 0x31323334, rig.Numbered(0, 8)))
	rig.Check(t, p.PublishChannel(ctx, 0x31323335, rig.Numbered(1, 8)))
	rig.Check(t, p.PublishChannel(ctx, 0x31323334, rig.Numbered(2, 100_000)))
	publish(t, p, "1234", 3, 4, 8)

	wantNumbers(t, "the channel", on("1234", channels.All()), []int{0, 2})
	wantNumbers(t, "the subjects", rig.Numbers(subjects.All()), []int{3})
}

func TestEveryFieldArrives(t *testing.T) {
	for _, size := range []int{0, 100, 10_000} {
		b := rig.Broker(t, engine.Config{})
		in := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s")
		p, payload := rig.Connect(t, b.Addr()), bytes.Repeat([]byte{0xFF}, size)
		rig.Check(t, p.Publish(rig.Context(t), "s", payload, client.Priority(9), client.QoS(1), client.Cost(7),
			client.TTL(time.Hour), client.ReplyTo("answers.1"), client.Header("a", "1"), client.Header("b", ""), client.Header("a", "2")))

		m := in.Await(1)[0]
		var headers []string
		for key, value := range m.Headers() {
			headers = append(headers, key+"="+value)
		}
		got := fmt.Sprintln(m.Subject(), m.Priority(), m.QoS(), m.Cost(), m.ReplyTo(), m.Header("a"), headers, m.Sender())
		if want := fmt.Sprintln("s 9 1 7 answers.1 1 [a=1 b= a=2]", p.ID()); got != want {
			t.Errorf("got %swant %s", got, want)
		}
		if !bytes.Equal(m.Data, payload) || m.TTL() > time.Hour || m.TTL() < time.Hour-rig.Patience {
			t.Errorf("got %d bytes of %d, and a TTL of %v", len(m.Data), size, m.TTL())
		}
	}
}

func TestAMessageToSeveralSubjectsHasOneID(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, p := rig.Subscribe(t, rig.Connect(t, b.Addr()), ">"), rig.Connect(t, b.Addr())
	for n, size := range []int{8, 200_000} {
		publish(t, p, "a", n, n+1, size, client.AlsoTo("b.c"), client.AlsoTo("a"), client.AlsoTo("d"), client.AlsoTo("b.c"), client.Header("k", "v"))
		messages := in.Await(3 * (n + 1))[3*n:]
		for i, subject := range []string{"a", "b.c", "d"} {
			m := messages[i]
			if m.Subject() != subject || m.ID() != messages[0].ID() || m.Header("k") != "v" || !bytes.Equal(m.Data, rig.Numbered(n, size)) {
				t.Errorf("size %d: copy %d is on %s with ID %d and %d bytes", size, i, m.Subject(), m.ID(), len(m.Data))
			}
		}
	}
	if all := in.All(); len(all) != 6 || all[0].ID() == all[3].ID() {
		t.Errorf("got %d messages with IDs %d and %d", len(all), all[0].ID(), all[3].ID())
	}
}

// Receivers with different packet sizes, on the publishers' loops and on others,
// get every mix of size, QoS and options in order, whole, and under the same IDs.
func TestMixedTrafficKeepsItsOrder(t *testing.T) {
	const count = 1500
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	var inboxes []*rig.Inbox
	for _, packetBytes := range []int{codec.DefaultPacketBytes, 50, codec.MaxPacketBytes} {
		inboxes = append(inboxes, rig.Subscribe(t, rig.Connect(t, b.Addr(), client.PacketSize(packetBytes)), "p.*"))
	}
	sizes := []int{8, 8, 8, 50, 51, 200, 3071, 3072, 3073, 7168, 7169, 20_000}
	extras := []client.PublishOption{{}, {}, {}, client.TTL(time.Hour), client.Header("k", "v"), client.Compress(client.S2), client.Compress(client.Zstd)}
	payload := func(n int) []byte { // half of it compresses
		size := sizes[n*7%len(sizes)]
		return append(rig.Numbered(n, max(size/2, 8)), make([]byte, size-max(size/2, 8))...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	publishers := []*client.Conn{rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr(), client.PacketSize(700))}
	for n := range count {
		for i, p := range publishers {
			rig.Check(t, p.Publish(ctx, fmt.Sprint("p.", i), payload(n), client.QoS(random.IntN(4)), extras[random.IntN(len(extras))]))
		}
	}
	for _, p := range publishers {
		rig.Check(t, p.Flush(ctx))
	}

	ids := map[uint64]string{}
	for _, in := range inboxes {
		all := in.All()
		for i := range publishers {
			wantNumbers(t, "one publisher's", on(fmt.Sprint("p.", i), all), rig.Span(0, count))
		}
		for _, m := range all {
			name := fmt.Sprint(m.Subject(), "/", rig.Number(m.Data))
			if known := ids[m.ID()]; known != "" && known != name || !bytes.Equal(m.Data, payload(rig.Number(m.Data))) {
				t.Fatalf("%s is damaged, or has the ID of %q", name, known)
			}
			ids[m.ID()] = name
		}
	}
	if len(ids) != 2*count {
		t.Errorf("%d messages have %d IDs", 2*count, len(ids))
	}
	rig.Settled(t, b)
}

func TestPacketsOfOneByte(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in := rig.Subscribe(t, rig.Connect(t, b.Addr(), client.PacketSize(1)), "s")
	publish(t, rig.Connect(t, b.Addr(), client.PacketSize(1)), "s", 5, 6, 50_000)
	if !bytes.Equal(in.Await(1)[0].Data, rig.Numbered(5, 50_000)) {
		t.Error("the payload changed")
	}
}

func TestTheLargestMessagePassesTheSmallestOutbox(t *testing.T) {
	b := rig.Broker(t, engine.Config{OutboxBytes: 64 << 10})
	in, p := stuck(t, b.Addr(), "s"), rig.Connect(t, b.Addr())
	publish(t, p, "s", 0, 5, 3000, client.QoS(0)) // uses up the credit
	publish(t, p, "s", 5, 6, codec.MaxPayloadBytes, client.QoS(0))
	publish(t, p, "s", 6, 9, 100, client.QoS(0))
	all := in.All()
	wantNumbers(t, "all", rig.Numbers(all), rig.Span(0, 9))
	if !bytes.Equal(all[5].Data, rig.Numbered(5, codec.MaxPayloadBytes)) {
		t.Error("the payload changed")
	}
	rig.Settled(t, b)
}

func TestAnyTakesTurns(t *testing.T) {
	for name, subject := range map[string]func(int) string{
		"one subject":        func(int) string { return "jobs.all" },
		"a subject for each": func(n int) string { return fmt.Sprint("jobs.", n) },
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
			var workers []*rig.Inbox
			for _, pattern := range []string{"jobs.*", "jobs.*", "jobs.>", ">"} {
				workers = append(workers, rig.Subscribe(t, rig.Connect(t, b.Addr()), pattern))
			}
			p := rig.Connect(t, b.Addr())
			for n := range 100 { // few enough to fit the first credit
				rig.Check(t, p.Publish(ctx, subject(n), rig.Numbered(n, 8), client.Any()))
			}
			rig.Check(t, p.Flush(ctx))
			var all []int
			for _, worker := range workers {
				got := rig.Numbers(worker.All())
				if all = append(all, got...); len(got) != 25 {
					t.Errorf("a worker got %d of 100", len(got))
				}
			}
			slices.Sort(all)
			wantNumbers(t, "all workers", all, rig.Span(0, 100))
		})
	}
}

func TestAnyPassesOverAJammedWorker(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	jammed, p := stuck(t, b.Addr(), "jobs.>"), rig.Connect(t, b.Addr())
	publish(t, p, "jobs.filler", 0, 1000, 1000)
	rig.Until(t, "the filler waits", func() bool { return rig.Stats(b).Waiting > 500 })
	healthy := rig.Subscribe(t, rig.Connect(t, b.Addr()), "jobs.new")
	publish(t, p, "jobs.new", 0, 50, 8, client.Any())

	wantNumbers(t, "the healthy worker", rig.Numbers(healthy.All()), rig.Span(0, 50))
	publish(t, p, "jobs.new", 50, 51, 8, client.Any())
	wantNumbers(t, "the only worker left", on("jobs.new", jammed.All()), []int{50})
}

// A worker that drains while messages cross from another loop loses none of them, and passes none on.
func TestAnyLosesNothingAsWorkersComeAndGo(t *testing.T) {
	const count = 30_000
	b := rig.Broker(t, engine.Config{})
	steady, passing, p := rig.Subscribe(t, rig.Connect(t, b.Addr()), "jobs"), rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	done := publishAside(t, p, "jobs", count, 8, client.Any())
	var all []int
	for len(done) == 0 {
		all = append(all, rig.Numbers(rig.Subscribe(t, passing, "jobs").All())...)
	}
	rig.Check(t, <-done)
	got := rig.Numbers(steady.All())
	if !slices.IsSorted(got) {
		t.Error("the steady worker's messages are out of order")
	}
	all = append(all, got...)
	slices.Sort(all)
	wantNumbers(t, "all workers", all, rig.Span(0, count))
}

func TestAnyTakesTurnsBesideOtherNewSubjects(t *testing.T) {
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	c, p := rig.Connect(t, b.Addr()), rig.Connect(t, b.Addr())
	first, second := rig.Subscribe(t, c, "jobs.*"), rig.Subscribe(t, c, "jobs.*")
	for n := range 40 {
		rig.Check(t, p.Publish(ctx, fmt.Sprint("jobs.", n), nil, client.Any()))
		rig.Check(t, p.Publish(ctx, fmt.Sprint("log.", n), nil, client.Confirm()))
	}
	if a, b := len(first.All()), len(second.All()); a != 20 || b != 20 {
		t.Errorf("the workers got %d and %d", a, b)
	}
}
