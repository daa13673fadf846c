// Weather shows typed events, and links that choose by cost what they carry.
//
//	                     cost 10
//	weather.kiel  ---+-------------> region.north   on the stations' broker
//	weather.sylt  ---+-------------> germany.*      on a second broker
//	                     cost 1
//
// A reading costs 10 and stays in the region. A warning costs 1 and crosses both links.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
)

type reading struct {
	Celsius float64 `json:"celsius"`
	WindKmh int     `json:"wind_kmh"`
}

// All that stations and desks have to agree on.
var (
	report = events.Define[reading]("report")
	warn   = events.Define[string]("warn")
)

const readingCost, warningCost = 10, 1

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	config := engine.Config{Listen: "127.0.0.1:0", Store: engine.StoreConfig{Transient: true}}
	north, capital := must(engine.Start(config)), must(engine.Start(config))
	defer func() { check(north.Close()); check(capital.Close()) }()

	stations := must(client.Connect(ctx, north.Addr()))
	defer func() { check(stations.Close()) }()
	must(stations.AddLink(ctx, client.Link{From: "weather.*", To: "region.north", Cost: readingCost}))
	must(stations.AddLink(ctx, client.Link{From: "weather.*", To: "germany.*", Cost: warningCost, Remote: capital.Addr()}))

	warned := make(chan *client.Conn, 2)
	openDesk(ctx, "regional desk", north, "region.north", warned)
	openDesk(ctx, "national desk", capital, "germany.*", warned)

	// Send is one-way. Call returns once the broker has accepted the event.
	check(report.Send(ctx, stations, "weather.kiel", reading{Celsius: 11.5, WindKmh: 30}, client.Cost(readingCost)))
	check(report.Send(ctx, stations, "weather.sylt", reading{Celsius: 9, WindKmh: 120}, client.Cost(readingCost)))
	check(warn.Call(ctx, stations, "weather.sylt", "storm surge", client.Cost(warningCost), client.Persistent()))

	for range cap(warned) {
		select {
		case desk := <-warned:
			check(desk.Drain(ctx))
		case <-ctx.Done():
			check(ctx.Err())
		}
	}
}

// openDesk prints the events under a pattern, and tells when a warning has come.
func openDesk(ctx context.Context, name string, broker *engine.Broker, pattern string, warned chan<- *client.Conn) {
	desk := must(client.Connect(ctx, broker.Addr()))
	handler := must(events.Handler(
		report.On(func(m *client.Message, r reading) error {
			fmt.Printf("%s: %s reports %.1f °C and wind at %d km/h\n", name, m.OriginalSubject(), r.Celsius, r.WindKmh)
			return nil
		}),
		warn.On(func(m *client.Message, danger string) error {
			fmt.Printf("%s: %s warns of a %s, on %s\n", name, m.OriginalSubject(), danger, m.Subject())
			warned <- desk
			return nil
		}),
	))
	must(desk.Subscribe(ctx, pattern, handler))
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
