package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

type serveCommand struct {
	Listen          string        `default:"${listen}" help:"The TCP address. Port 0 picks a free one."`
	AllowAnonymous  bool          `help:"Permit an address other than loopback. Whoever reaches it can read and write everything."`
	Loops           int           `placeholder:"N" help:"The number of event loops. Default: one for each core."`
	ShutdownTimeout time.Duration `default:"5s" help:"How long to go on delivering after SIGINT or SIGTERM."`

	Store storeFlags `embed:"" group:"Persistent messages:"`

	Outbox            byteSize      `group:"Limits:" default:"${outbox}" help:"How much may wait for one connection."`
	Budget            byteSize      `group:"Limits:" default:"${budget}" help:"The memory for all outboxes together, and as much again for split messages that are still arriving."`
	MaxPayload        byteSize      `group:"Limits:" default:"${max_payload}" help:"The largest payload."`
	MaxConnections    int           `group:"Limits:" default:"${max_connections}" help:"The most connections."`
	MaxSubscriptions  int           `group:"Limits:" default:"${max_subscriptions}" help:"The most subscriptions of one connection."`
	LagLimit          time.Duration `group:"Limits:" default:"${lag_limit}" help:"How far behind a receiver may be and still pace a publisher that has a healthy receiver too."`
	StallLimit        time.Duration `group:"Limits:" default:"${stall_limit}" help:"How long a receiver may read nothing and still pace anybody."`
	UnfinishedTimeout time.Duration `group:"Limits:" default:"${unfinished_timeout}" help:"How long a split message may go without a packet."`
}

func serveDefaults() kong.Vars {
	return kong.Vars{
		"listen":             engine.DefaultListen,
		"outbox":             byteSize(engine.DefaultOutboxBytes).String(),
		"budget":             byteSize(engine.DefaultBudgetBytes).String(),
		"max_payload":        byteSize(codec.MaxPayloadBytes).String(),
		"max_connections":    strconv.Itoa(engine.DefaultMaxConnections),
		"max_subscriptions":  strconv.Itoa(engine.DefaultMaxSubscriptions),
		"lag_limit":          engine.DefaultLagLimit.String(),
		"stall_limit":        engine.DefaultStallLimit.String(),
		"unfinished_timeout": engine.DefaultUnfinishedTimeout.String(),
		"data":               defaultDataDir,
		"transient_limit":    byteSize(engine.DefaultTransientBytes).String(),
		"default_ttl":        engine.DefaultTTL.String(),
		"ack_timeout":        engine.DefaultAckTimeout.String(),
		"key_window":         engine.DefaultKeyWindow.String(),
	}
}

func (*serveCommand) Help() string {
	return `The log goes to stderr, and says "ready" once the broker listens. SIGINT or SIGTERM stops it after delivering what waits; a second signal stops it at once.

Examples:

	gannet serve
	gannet serve --data /var/lib/gannet --store-limit 20GiB --max-deliveries 5
	gannet serve --listen :7420 --allow-anonymous --outbox 64MiB`
}

// Validate refuses a limit of 0, which the engine would take for its default
// and a user might mean as "no limit".
func (c *serveCommand) Validate() error {
	return cmp.Or(
		positive("--outbox", c.Outbox),
		positive("--budget", c.Budget),
		positive("--max-payload", c.MaxPayload),
		positive("--max-connections", c.MaxConnections),
		positive("--max-subscriptions", c.MaxSubscriptions),
		positive("--lag-limit", c.LagLimit),
		positive("--stall-limit", c.StallLimit),
		positive("--unfinished-timeout", c.UnfinishedTimeout),
		notNegative("--shutdown-timeout", c.ShutdownTimeout),
		c.Store.check(),
	)
}

func (c *serveCommand) config() engine.Config {
	return engine.Config{
		Listen:            c.Listen,
		AllowAnonymous:    c.AllowAnonymous,
		Loops:             c.Loops,
		Store:             c.Store.config(),
		OutboxBytes:       int(c.Outbox),
		BudgetBytes:       int(c.Budget),
		MaxPayloadBytes:   int(c.MaxPayload),
		MaxConnections:    c.MaxConnections,
		MaxSubscriptions:  c.MaxSubscriptions,
		LagLimit:          c.LagLimit,
		StallLimit:        c.StallLimit,
		UnfinishedTimeout: c.UnfinishedTimeout,
	}
}

func (c *serveCommand) Run() error {
	interrupted, interruptedAgain := interruptions()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	config := c.config()
	config.Logger = log
	broker, err := engine.Start(config)
	if errors.Is(err, engine.ErrNotLoopback) {
		return fmt.Errorf("%w; give --allow-anonymous to let them in", err)
	}
	if err != nil {
		return err
	}
	addDiskThreads()
	log.Info("ready", "address", broker.Addr(), "version", version())

	<-interrupted.Done()
	log.Info("shutting down; signal again to stop at once", "timeout", c.ShutdownTimeout)
	ctx, cancel := context.WithTimeout(interruptedAgain, c.ShutdownTimeout)
	defer cancel()
	switch err := broker.Shutdown(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		log.Warn("stopped at the shutdown deadline; what was still waiting is dropped, unless it is stored")
	case errors.Is(err, context.Canceled):
		log.Warn("stopped by a second signal; what was still waiting is dropped, unless it is stored")
	case err != nil:
		return err
	default:
		log.Info("stopped")
	}
	return nil
}

// addDiskThreads makes room for the store's goroutines, which block in system
// calls and would each keep a loop from its core meanwhile. It comes after
// engine.Start, which takes the default number of loops from GOMAXPROCS.
func addDiskThreads() {
	const diskThreads = 2
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + diskThreads)
}
