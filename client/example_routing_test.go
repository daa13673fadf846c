package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/client"
)

func ExampleConn_Request() {
	b := broker()
	defer func() { check(b.Close()) }()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	_, err = c.Request(ctx, "shout", []byte("hello"))
	fmt.Println("nobody listens:", errors.Is(err, client.ErrNoListener))

	_, err = c.Subscribe(ctx, "shout", func(m *client.Message) error {
		return c.Reply(ctx, m, bytes.ToUpper(m.Data))
	})
	check(err)
	reply, err := c.Request(ctx, "shout", []byte("hello"))
	check(err)
	fmt.Println(string(reply.Data))
	// Output:
	// nobody listens: true
	// HELLO
}

func ExampleConn_AddLink() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)

	_, err = c.AddLink(ctx, client.Link{From: "alerts.>", To: "eu.alerts.>", Cost: 10})
	check(err)
	_, err = c.Subscribe(ctx, "eu.>", func(m *client.Message) error {
		fmt.Println(m.Subject(), "from", m.OriginalSubject())
		return nil
	})
	check(err)

	check(c.Publish(ctx, "alerts.drizzle", nil, client.Cost(11)))
	check(c.Publish(ctx, "alerts.flood", nil, client.Cost(10)))
	check(c.Flush(ctx))
	check(c.Drain(ctx))
	// Output: eu.alerts.flood from alerts.flood
}

func ExampleRetryCount() {
	b, ctx := broker(), context.Background()
	defer func() { check(b.Close()) }()
	c, err := client.Connect(ctx, b.Addr())
	check(err)
	defer func() { check(c.Close()) }()

	sub, err := c.Subscribe(ctx, "print", func(m *client.Message) error {
		fmt.Println("cannot print", string(m.Data))
		return errors.New("out of paper")
	}, client.RetryCount(1))
	check(err)

	for _, page := range []string{"one", "two", "three"} {
		check(c.Publish(ctx, "print", []byte(page)))
	}
	<-sub.Done()
	fmt.Println("retries exhausted:", errors.Is(sub.Err(), client.ErrRetriesExhausted))
	// Output:
	// cannot print one
	// cannot print two
	// retries exhausted: true
}
