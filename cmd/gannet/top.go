package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const (
	// topRows is the most that a table has on a terminal, and snapshotRows in a snapshot.
	topRows      = 100
	snapshotRows = 10
	// Queues and durables can only be listed whole, so after that top rests from it for so many times as long as it took.
	backlogRest = 20
	// quietAnswer is how long top waits for an answer without saying so.
	quietAnswer = 2 * time.Second
)

type topCommand struct {
	Interval time.Duration `default:"1s" help:"How often to ask the broker, and so the time over which rates are taken: 100ms to 1h."`
	Once     bool          `help:"Print one snapshot after one interval, as it does without a terminal."`
	Broker   brokerFlag    `embed:""`
}

func (*topCommand) Help() string {
	return "q or Ctrl-C quits. It is for administrators and viewers. The queues and durable subscriptions are those of the URL's namespace."
}

// AfterApply is called by Kong.
func (c *topCommand) AfterApply() error {
	return codec.CheckRange("--interval", c.Interval, 100*time.Millisecond, time.Hour)
}

func (c *topCommand) Run() error {
	if !c.Once && hasScreen() {
		return c.Broker.watch(c.live, client.Name("gannet top"))
	}
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) (err error) {
		var s sample
		if s.now, err = conn.Status(ctx); err != nil {
			return err
		}
		time.Sleep(c.Interval)
		if s, err = s.next(ctx, conn); err != nil {
			return err
		}
		return printLines(s.snapshot())
	})
}

func (c *topCommand) live(ctx context.Context, conn *client.Conn) error {
	shown, err := sample{}.next(ctx, conn)
	if err != nil {
		return err
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	display, err := openScreen(quit)
	if err != nil {
		return err
	}
	defer display.close()

	samples, failed := make(chan sample), make(chan error, 1)
	go func(first sample) { failed <- c.poll(ctx, conn, first, samples) }(shown)
	for tick := time.Tick(time.Second); ; {
		var alarm string
		if age := time.Since(shown.taken); conn.ID() == 0 {
			alarm = fmt.Sprintf("reconnecting; these figures are %v old", age.Round(time.Second))
		} else if age > c.Interval+quietAnswer {
			alarm = fmt.Sprintf("waiting for the broker; these figures are %v old", age.Round(time.Second))
		}
		if err := display.draw(func(height int) []line { return shown.frame(height, alarm) }); err != nil {
			return err
		}
		select {
		case shown = <-samples:
		case <-display.resized:
		case <-tick:
		case err := <-failed:
			return err
		}
	}
}

// poll sends a sample each interval. It returns nil once the context ends.
func (c *topCommand) poll(ctx context.Context, conn *client.Conn, last sample, samples chan<- sample) error {
	for pause(ctx, c.Interval) {
		switch next, err := last.next(ctx, conn); {
		case err == nil:
			last = next
			select {
			case samples <- next:
			case <-ctx.Done():
			}
		case ctx.Err() == nil && !isOutage(conn, err):
			return err
		}
	}
	return nil
}

// sample is what top shows at one time.
type sample struct {
	now, before client.Status
	// taken is by this machine's clock.
	taken time.Time

	connections []client.ConnectionInfo
	queues      []client.QueueInfo
	durables    []client.DurableInfo
	backlogsDue time.Time
}

func (s sample) next(ctx context.Context, conn *client.Conn) (_ sample, err error) {
	s.before = s.now
	if s.now, err = conn.Status(ctx); err != nil {
		return s, err
	}
	if !s.now.Started.Equal(s.before.Started) { // so all has been counted from 0
		s.before, s.queues, s.durables, s.backlogsDue = client.Status{Time: s.now.Started}, nil, nil, time.Time{}
	}
	if s.connections, err = conn.Connections(ctx, client.Page{Limit: topRows}); err != nil {
		return s, err
	}
	if s.now.Store != nil && time.Now().After(s.backlogsDue) {
		err = s.takeBacklogs(ctx, conn)
	}
	s.taken = time.Now()
	return s, err
}

func (s *sample) takeBacklogs(ctx context.Context, conn *client.Conn) error {
	began := time.Now()
	queues, err := conn.Queues(ctx)
	if err != nil {
		return err
	}
	durables, err := conn.Durables(ctx)
	s.backlogsDue = time.Now().Add(backlogRest * time.Since(began))
	s.queues = deepest(queues, func(q client.QueueInfo) int { return q.Owed + q.DeadLetters })
	s.durables = deepest(durables, func(d client.DurableInfo) int { return d.Owed })
	return err
}

func deepest[T any](all []T, depth func(T) int) []T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(depth(b), depth(a)) })
	return slices.Clone(all[:min(len(all), topRows)])
}
