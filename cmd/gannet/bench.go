package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/engine"
)

// The flags that are pointers have another default in a jam.
type benchCommand struct {
	Server string `short:"s" env:"GANNET_URL" placeholder:"URL" help:"The broker to load. Default: one that runs in this process."`
	JSON   bool   `name:"json" help:"Print the result as JSON, not as a table."`

	Transport transportFlags `embed:"" group:"TLS and UDP:"`

	Publishers  int            `group:"Scenario:" default:"${publishers}" help:"Publishing connections."`
	Subscribers int            `group:"Scenario:" default:"${subscribers}" help:"Subscribing connections. Each gets every message."`
	Subjects    int            `group:"Scenario:" default:"${subjects}" help:"How many subjects the messages are spread over."`
	Size        *byteSize      `group:"Scenario:" placeholder:"${size}" help:"The size of a payload."`
	Rate        *int           `group:"Scenario:" placeholder:"N" help:"Messages a second, of all publishers together. Default: flat out."`
	Duration    *time.Duration `group:"Scenario:" placeholder:"${duration}" help:"How long to measure."`
	Warmup      *time.Duration `group:"Scenario:" placeholder:"${warmup}" help:"How long to run before measuring."`
	OneInFlight bool           `group:"Scenario:" help:"Send a message only when the last has arrived."`
	Churn       int            `group:"Scenario:" placeholder:"N" help:"Also subscribe and unsubscribe N times a second."`
	Jam         bool           `group:"Scenario:" help:"Offer twice what the subscriber reads, and time the urgent messages among it."`

	Mode    string `group:"Persistent messages:" enum:"non-persistent,persistent" default:"non-persistent" placeholder:"persistent" help:"Store the messages, and make each subscriber a durable subscription that acknowledges them."`
	Wait    bool   `group:"Persistent messages:" help:"Have each publisher wait for a confirmation before it sends the next message."`
	Backlog bool   `group:"Persistent messages:" help:"Publish while the subscribers are away, and then drain."`
}

func benchDefaults() kong.Vars {
	s := bench.DefaultScenario()
	return kong.Vars{
		"publishers":  strconv.Itoa(s.Publishers),
		"subscribers": strconv.Itoa(s.Subscribers),
		"subjects":    strconv.Itoa(s.Subjects),
		"size":        byteSize(s.Size).String(),
		"duration":    s.Duration.String(),
		"warmup":      s.Warmup.String(),
	}
}

func (*benchCommand) Help() string {
	return `Fails unless every message arrives, once and in order, or is reported lost.

Examples:

	gannet bench
	gannet bench -s localhost:7420 --subscribers 10 --size 1KiB --rate 100000
	gannet bench --jam --json
	gannet bench --mode persistent --publishers 64 --wait`
}

func (c *benchCommand) Validate(command *kong.Context) error {
	return cmp.Or(checkTLSFlags(command, c.Server), c.scenario().Validate())
}

func (c *benchCommand) scenario() bench.Scenario {
	s := bench.DefaultScenario()
	if c.Jam {
		s = bench.JamScenario()
	}
	s.Publishers, s.Subscribers, s.Subjects = c.Publishers, c.Subscribers, c.Subjects
	s.OneInFlight, s.Churn = c.OneInFlight, c.Churn
	s.Persistent, s.Wait, s.Backlog = c.Mode == persistent, c.Wait, c.Backlog
	if c.Size != nil {
		if c.Jam { // the same bytes a second, whatever the size
			s.Rate = max(s.Rate*s.Size/max(int(*c.Size), 1), 1)
		}
		s.Size = int(*c.Size)
	}
	override(&s.Rate, c.Rate)
	override(&s.Duration, c.Duration)
	override(&s.Warmup, c.Warmup)
	return s
}

func override[T int | time.Duration](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}

func (c *benchCommand) Run() error {
	// The first signal lets the store be removed, and the second ends the process.
	ctx := untilInterrupted()
	url := c.Server
	options, err := c.Transport.options(url)
	if err != nil {
		return err
	}
	if url == "" {
		config := engine.Config{Listen: "127.0.0.1:0"}
		if c.Mode == persistent {
			// The directory for temporary files is often in memory, where an fsync costs nothing.
			dir, err := os.MkdirTemp(".", "gannet-bench-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()
			config.Store.Dir = dir
			fmt.Fprintln(os.Stderr, "storing in", dir, "until the run ends")
		}
		broker, err := engine.Start(config)
		if err != nil {
			return err
		}
		defer func() { _ = broker.Close() }()
		if c.Mode == persistent {
			addThreads(diskThreads)
		}
		url = broker.Addr()
		fmt.Fprintln(os.Stderr, "using an embedded broker at", url)
	}

	scenario := c.scenario()
	show, erase := newProgress(os.Stderr, scenario)
	result, err := bench.Run(ctx, bench.Gannet{URL: url, Options: options}, scenario, show)
	erase()
	if err != nil {
		return withHint(err, brokerFlag{Server: c.Server, Transport: c.Transport}.hint(err))
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	return result.WriteTable(os.Stdout)
}
