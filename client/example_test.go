package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

// broker stands in for `gannet serve`, so that the examples run anywhere.
func broker() *engine.Broker {
	b, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", Store: engine.StoreConfig{Transient: true}})
	check(err)
	return b
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()

	c, err := client.Connect(ctx, b.Addr())
	check(err)
	_, err = c.Subscribe(ctx, "md.>", func(m *client.Message) error {
		fmt.Println(m.Subject(), string(m.Data))
		return nil
	})
	check(err)

	check(c.Publish(ctx, "md.AAPL", []byte("187.42")))
	check(c.Publish(ctx, "md.MSFT", []byte("415.10"), client.QoS(1), client.TTL(time.Minute)))
	check(c.Flush(ctx))
	check(c.Drain(ctx)) // lets the handler finish, then closes
	// Output:
	// md.AAPL 187.42
	// md.MSFT 415.10
}

func ExampleAny() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()

	c, err := client.Connect(ctx, b.Addr())
	check(err)
	for _, worker := range []string{"first", "second"} {
		_, err = c.Subscribe(ctx, "jobs", func(m *client.Message) error {
			fmt.Println(worker, "takes", string(m.Data))
			return nil
		})
		check(err)
	}
	for _, job := range []string{"a", "b", "c"} {
		check(c.Publish(ctx, "jobs", []byte(job), client.Any(), client.Confirm()))
	}
	check(c.Drain(ctx))
	// Output:
	// first takes a
	// second takes b
	// first takes c
}

func ExampleOnLoss() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()

	var handled, lost uint64
	c, err := client.Connect(ctx, b.Addr(), client.OnLoss(func(loss client.Loss) { lost += loss.Count }))
	check(err)
	stuck := make(chan struct{})
	_, err = c.Subscribe(ctx, "video", func(*client.Message) error {
		<-stuck
		handled++
		return nil
	})
	check(err)

	frame := make([]byte, 1<<20)
	for range 50 { // far more than an outbox holds
		check(c.Publish(ctx, "video", frame, client.QoS(0)))
	}
	check(c.Flush(ctx))
	close(stuck)
	check(c.Drain(ctx))
	fmt.Println("some lost:", lost > 0, "accounted for:", handled+lost)
	// Output: some lost: true accounted for: 50
}

func ExampleConn_Publish_errors() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()

	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	err = c.Publish(ctx, "md.AAPL", nil, client.Priority(16))
	fmt.Println(errors.Is(err, client.ErrOutOfRange), err)
	// Output: true out of range: the priority is 16, and must be 1 to 15
}
