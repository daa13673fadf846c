package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const (
	// topRows is the most that a table has on a terminal, and snapshotRows in a snapshot.
	topRows      = 100
	snapshotRows = 10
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
		var v view
		if v.now, err = conn.Status(ctx); err != nil {
			return err
		}
		time.Sleep(c.Interval)
		if v.sample, err = v.sample.next(ctx, conn); err != nil {
			return err
		}
		if v.backlogs, err = v.backlogs.next(ctx, conn); err != nil {
			return err
		}
		return printLines(v.snapshot())
	})
}

func (c *topCommand) live(ctx context.Context, conn *client.Conn) (err error) {
	var v view
	if v.sample, err = v.sample.next(ctx, conn); err != nil {
		return err
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	display, err := openScreen(quit)
	if err != nil {
		return err
	}
	defer display.close()

	ended := make(chan error, 2)
	samples, depths := poll(ctx, conn, v.sample, c.Interval, ended), poll(ctx, conn, v.backlogs, c.Interval, ended)
	for tick := time.Tick(time.Second); ; {
		var alarm string
		if age := time.Since(v.taken); conn.ID() == 0 {
			alarm = fmt.Sprintf("reconnecting; these figures are %v old", age.Round(time.Second))
		} else if age > c.Interval+quietAnswer {
			alarm = fmt.Sprintf("waiting for the broker; these figures are %v old", age.Round(time.Second))
		}
		if err := display.draw(func(height int) []line { return v.frame(height, alarm) }); err != nil {
			return err
		}
		select {
		case v.sample = <-samples:
		case v.backlogs = <-depths:
		case <-display.resized:
		case <-tick:
		case err := <-ended:
			return err
		}
	}
}

// reading is a part of the view that is asked for at its own pace.
type reading[T any] interface {
	next(context.Context, *client.Conn) (T, error)
	// rest is how long to wait before the next.
	rest(interval time.Duration) time.Duration
}

// poll brings the readings after one, through outages. It tells ended why it stops, which is nil if the context has ended.
func poll[T reading[T]](ctx context.Context, conn *client.Conn, last T, interval time.Duration, ended chan<- error) <-chan T {
	readings := make(chan T)
	go func() {
		for pause(ctx, last.rest(interval)) {
			switch next, err := last.next(ctx, conn); {
			case err == nil:
				last = next
				select {
				case readings <- next:
				case <-ctx.Done():
				}
			case ctx.Err() == nil && !isOutage(conn, err):
				ended <- err
				return
			}
		}
		ended <- nil
	}()
	return readings
}
