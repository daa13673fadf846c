// Embedder is somebody else's program: it runs a broker, and prints a message that has passed through it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	broker, err := engine.Start(engine.Config{Listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, broker.Addr())
	if err != nil {
		return err
	}
	arrived := make(chan string, 1)
	if _, err := c.Subscribe(ctx, "md.>", func(m *client.Message) error {
		arrived <- m.Subject() + " " + string(m.Data)
		return nil
	}); err != nil {
		return err
	}
	if err := c.Publish(ctx, "md.AAPL", []byte("187.42")); err != nil {
		return err
	}
	select {
	case line := <-arrived:
		fmt.Println(line)
		return errors.Join(c.Close(), broker.Shutdown(ctx))
	case <-ctx.Done():
		return ctx.Err()
	}
}
