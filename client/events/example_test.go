package events_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	type Reading struct{ Celsius float64 }
	report := events.Define[Reading]("report")

	ctx := context.Background()
	broker, err := engine.Start(engine.Config{Listen: "127.0.0.1:0"})
	check(err)
	defer func() { check(broker.Close()) }()
	c, err := client.Connect(ctx, broker.Addr())
	check(err)

	handler, err := events.Handler(report.On(func(m *client.Message, r Reading) error {
		fmt.Println(m.Subject(), r.Celsius)
		return nil
	}))
	check(err)
	_, err = c.Subscribe(ctx, "weather.*", handler)
	check(err)

	check(report.Call(ctx, c, "weather.kiel", Reading{Celsius: 11.5}))
	check(c.Drain(ctx))
	// Output: weather.kiel 11.5
}
