// Orders shows a queue with two workers, its dead letters, and requests.
//
//	shop --> orders.new --> a worker --> orders.shipped --> tracker
//	              '-- failed three times: a dead letter --> tracker
//	shop <--> orders.status <-----------------------------> tracker
package main

import (
	"context"
	"io"
	"log"
	"os"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

var (
	orders  = []string{"teapot", "kettle", "unicorn", "mug"}
	inStock = map[string]bool{"teapot": true, "kettle": true, "mug": true}
)

func main() { run(os.Stdout) }

func run(w io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out := log.New(w, "", 0)

	// With a Dir in place of Transient, the queue would outlive the process.
	broker := must(engine.Start(engine.Config{Listen: "127.0.0.1:0", Store: engine.StoreConfig{Transient: true}}))
	defer func() { check(broker.Close()) }()
	connect := func() *client.Conn { return must(client.Connect(ctx, broker.Addr())) }
	shop, tracker, ada, bob := connect(), connect(), connect(), connect()

	check(shop.CreateTopic(ctx, client.Topic{Name: "orders.new", MaxDeliveries: 3}))
	for _, order := range orders {
		check(shop.Publish(ctx, "orders.new", []byte(order), client.Persistent(), client.Any()))
	}
	out.Printf("shop: %d orders wait for a worker", must(shop.Queues(ctx))[0].Owed)

	settled := track(ctx, tracker)
	work(ctx, ada, "ada", out)
	work(ctx, bob, "bob", out)
	select {
	case <-settled:
	case <-ctx.Done():
		check(ctx.Err())
	}

	for _, order := range orders {
		status := must(shop.Request(ctx, "orders.status", []byte(order)))
		out.Printf("shop: the %s is %s", order, status.Data)
	}
	for _, c := range []*client.Conn{shop, tracker, ada, bob} {
		check(c.Drain(ctx))
	}
}

// work takes turns at the queue. Each order is with one worker at a time.
func work(ctx context.Context, c *client.Conn, name string, out *log.Logger) {
	must(c.Subscribe(ctx, "orders.new", func(m *client.Message) error {
		time.Sleep(50 * time.Millisecond) // the walk to the shelf
		if !inStock[string(m.Data)] {
			out.Printf("%s: finds no %s, at try %d", name, m.Data, m.Deliveries())
			return m.Refuse(50 * time.Millisecond)
		}
		out.Printf("%s: ships the %s", name, m.Data)
		return c.Publish(ctx, "orders.shipped", m.Data, client.Persistent()) // nil acknowledges the order
	}, client.Prefetch(1)))
}

// track answers questions about orders. The channel is closed when none is open.
func track(ctx context.Context, c *client.Conn) <-chan struct{} {
	// A connection's handlers run one at a time, so the map needs no lock.
	statuses, settled := map[string]string{}, make(chan struct{})
	record := func(status string) client.Handler {
		return func(m *client.Message) error {
			if statuses[string(m.Data)] = status; len(statuses) == len(orders) {
				close(settled)
			}
			return nil
		}
	}
	must(c.Subscribe(ctx, "orders.shipped", record("shipped")))
	must(c.Subscribe(ctx, client.DeadLetters("orders.new"), record("cancelled")))
	must(c.Subscribe(ctx, "orders.status", func(m *client.Message) error {
		return c.Reply(ctx, m, []byte(statuses[string(m.Data)]))
	}))
	return settled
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
