package client_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gannetmq/gannet/client"
)

func ExampleDurable() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	show := func(m *client.Message) error {
		fmt.Println(string(m.Data))
		return nil // acknowledges
	}
	sub, err := c.Subscribe(ctx, "orders.>", show, client.Durable("billing"))
	check(err)
	check(sub.Unsubscribe(ctx)) // the durable subscription stays

	check(c.Publish(ctx, "orders.new", []byte("ordinary"), client.Persistent()))
	check(c.Publish(ctx, "orders.new", []byte("urgent"), client.Persistent(), client.Priority(9)))

	sub, err = c.Subscribe(ctx, "orders.>", show, client.Durable("billing"))
	check(err)
	check(sub.Drain(ctx))
	// Output:
	// urgent
	// ordinary
}

func ExampleKey() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	var confirmations []*client.Confirmation
	for _, order := range []string{"41", "42", "41"} {
		confirmation, err := c.PublishAsync(ctx, "orders.new", []byte(order), client.Key(order))
		check(err)
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		check(confirmation.Wait(ctx))
		fmt.Println("duplicate:", confirmation.Duplicate())
	}
	// Output:
	// duplicate: false
	// duplicate: false
	// duplicate: true
}

func ExampleMessage_Refuse() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	// The job waits in its queue until there is a worker.
	check(c.Publish(ctx, "jobs", []byte("resize"), client.Persistent(), client.Any()))

	done := make(chan struct{})
	_, err = c.Subscribe(ctx, "jobs", func(m *client.Message) error {
		fmt.Println(string(m.Data), "delivery", m.Deliveries())
		if m.Deliveries() == 1 {
			return m.Refuse(10 * time.Millisecond)
		}
		defer close(done)
		return m.Ack()
	})
	check(err)
	<-done
	// Output:
	// resize delivery 1
	// resize delivery 2
}

func ExampleManualAck() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()

	var batch []client.Receipt
	out := bufio.NewWriter(os.Stdout)
	c, err := client.Connect(ctx, b.Addr(), client.OnIdle(func() {
		check(out.Flush())
		for _, receipt := range batch { // only what is written out
			check(receipt.Ack())
		}
		batch = batch[:0]
	}))
	check(err)
	_, err = c.Subscribe(ctx, "audit", func(m *client.Message) error {
		batch = append(batch, m.Receipt())
		_, err := fmt.Fprintf(out, "%s\n", m.Data)
		return err
	}, client.Durable("archive"), client.ManualAck())
	check(err)

	check(c.Publish(ctx, "audit", []byte("login"), client.Persistent()))
	check(c.Publish(ctx, "audit", []byte("logout"), client.Persistent()))
	check(c.Drain(ctx))
	// Output:
	// login
	// logout
}

func ExampleFromStart() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)

	check(c.Publish(ctx, "trades", []byte("before"), client.Persistent()))
	_, err = c.Subscribe(ctx, "trades", func(m *client.Message) error {
		fmt.Println(string(m.Data))
		return nil
	}, client.FromStart())
	check(err)
	check(c.Publish(ctx, "trades", []byte("after"), client.Persistent()))
	check(c.Drain(ctx))
	// Output:
	// before
	// after
}

func ExampleNotifyFailure() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	check(c.Publish(ctx, "orders.new", []byte("41"), client.NotifyFailure("orders.failed")))

	notices := make(chan client.Notice, 1)
	_, err = c.Subscribe(ctx, "orders.failed", func(m *client.Message) error {
		notice, err := client.ParseNotice(m)
		notices <- notice
		return err
	})
	check(err)
	notice := <-notices
	fmt.Println(notice.Subject+":", notice.Reason)
	// Output: orders.new: no receiver
}

func ExampleConn_Peek() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	check(c.Publish(ctx, "jobs.mail", []byte("welcome"), client.Persistent(), client.Any()))
	check(c.Peek(ctx, "jobs.>", func(m *client.Message) error {
		fmt.Println(m.Subject(), string(m.Data))
		return nil
	}))
	queues, err := c.Queues(ctx)
	check(err)
	fmt.Println("still waiting:", queues[0].Owed)
	// Output:
	// jobs.mail welcome
	// still waiting: 1
}

func ExampleRetain() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	check(c.Publish(ctx, "rooms.kitchen", []byte("20.5"), client.Retain()))
	check(c.Publish(ctx, "rooms.kitchen", []byte("21.0"), client.Retain()))
	values, err := c.Retained(ctx, "rooms.*")
	check(err)
	for _, m := range values {
		fmt.Println(m.Subject(), string(m.Data))
	}
	// Output: rooms.kitchen 21.0
}
