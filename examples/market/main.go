// Market shows what priority and QoS do for a client that falls behind its feed.
//
// The client freezes while the feed goes on, and its outbox in the broker fills. Quotes
// have QoS 0, and the oldest are dropped. Trades have QoS 3, and all arrive. The halt
// is published last, but has the highest priority, and overtakes all that waits there.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

const (
	quotes = 20_000
	trades = 100
)

// screen is what the slow client has seen.
type screen struct {
	quotes, trades, lost int
	lastQuote            string
	// overtaken counts the messages that came after the halt.
	overtaken int
	halted    bool
}

func (s *screen) show(m *client.Message) {
	if s.halted {
		s.overtaken++
	}
	switch m.Subject() {
	case "md.quote":
		s.quotes, s.lastQuote = s.quotes+1, string(m.Data)
	case "md.trade":
		s.trades++
	case "md.halt":
		s.halted = true
	}
}

func main() {
	s := run()
	fmt.Printf("the feed published %d quotes, %d trades and then a halt, while the client was frozen\n", quotes, trades)
	fmt.Printf("the halt overtook %d messages\n", s.overtaken)
	fmt.Printf("%d trades arrived\n", s.trades)
	fmt.Printf("%d quotes arrived, up to the newest: %s\n", s.quotes, s.lastQuote)
	fmt.Printf("%d quotes were dropped, and the client was told\n", s.lost)
}

func run() (s screen) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	broker := must(engine.Start(engine.Config{Listen: "127.0.0.1:0", OutboxBytes: 256 << 10}))
	defer func() { check(broker.Close()) }()

	// A connection's handlers and callbacks run one at a time, so s needs no lock.
	slow := must(client.Connect(ctx, broker.Addr(), client.OnLoss(func(l client.Loss) { s.lost += int(l.Count) })))
	thaw := make(chan struct{})
	must(slow.Subscribe(ctx, "md.*", func(m *client.Message) error {
		<-thaw
		s.show(m)
		return nil
	}))

	publishFeed(ctx, broker.Addr())
	time.Sleep(200 * time.Millisecond)
	close(thaw)
	check(slow.Drain(ctx))
	return s
}

func publishFeed(ctx context.Context, url string) {
	feed := must(client.Connect(ctx, url))
	for n := 1; n <= quotes; n++ {
		tick := fmt.Appendf(nil, "GNET #%d at %.2f", n, 100+float64(n)/1000)
		if n%(quotes/trades) == 0 {
			check(feed.Publish(ctx, "md.trade", tick, client.QoS(3)))
		}
		check(feed.Publish(ctx, "md.quote", tick, client.QoS(0)))
	}
	check(feed.Publish(ctx, "md.halt", []byte("GNET"), client.Priority(15)))
	check(feed.Close()) // which flushes
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
