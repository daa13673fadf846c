package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type statusCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (c *statusCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		status, err := conn.Status(ctx)
		if err != nil {
			return err
		}
		if c.JSON {
			_, err := os.Stdout.Write(appendJSON(nil, status))
			return err
		}
		started := labelled("started", "%s, up %v, %s", timeCell(status.Started), uptime(status), counted(status.Loops, "loop"))
		lines := []string{started}
		if status.Node != 0 {
			lines = append(lines, labelled("node", "%d, whose own these figures are; 'gannet cluster status' shows all", status.Node))
		}
		return printLines(append(lines, summary(status, client.Status{}, totals)...))
	})
}

// printLines is for lines that are printable already.
func printLines(lines []string) error {
	_, err := fmt.Println(strings.Join(lines, "\n"))
	return err
}

func uptime(s client.Status) time.Duration { return s.Time.Sub(s.Started).Round(time.Second) }

func labelled(label, format string, args ...any) string {
	return printable(fmt.Sprintf("%-12s %s", label, fmt.Sprintf(format, args...)))
}

// measure spells how much a count has risen.
type measure struct{ count, bytes func(uint64) string }

var totals = measure{
	count: func(n uint64) string { return strconv.FormatUint(n, 10) },
	bytes: func(n uint64) string { return byteSize(n).String() },
}

// summary has the gauges of now, and what has happened since before.
func summary(now, before client.Status, m measure) []string {
	lines := []string{
		labelled("messages", "%s published, %s delivered, %s refused", m.count(now.Published-before.Published), m.count(now.Delivered-before.Delivered), m.count(now.Refused-before.Refused)),
		labelled("traffic", "%s read, %s written", m.bytes(now.ReadBytes-before.ReadBytes), m.bytes(now.WrittenBytes-before.WrittenBytes)),
		labelled("drops", "%s", drops(now, before, m)),
		labelled("delay", "%s", quantiles(now.Delay, before.Delay)),
		labelled("connections", "%d of %d, %d jammed, %d paced, %s", now.Connections, now.MaxConnections, now.Jammed, now.Paced, counted(now.Subscriptions, "subscription")),
		labelled("outboxes", "%s, %s, %s behind", share(now.OutboxBytes, now.BudgetBytes), messages(now.Waiting), durationCell(now.Behind)),
	}
	store, storeBefore := now.Store, valueOr(before.Store, codec.StoreStatus{})
	if store == nil {
		return lines
	}
	lines = append(lines, labelled("store", "%s, %s, %d queued, %v owed", share(store.Bytes, store.LimitBytes), messages(store.Messages), store.Queued, byteSize(store.OwedBytes)))
	if store.Transient {
		lines = append(lines, labelled("fsync", "none: the store is in memory"))
	} else {
		lines = append(lines, labelled("fsync", "%s", quantiles(store.Fsync, storeBefore.Fsync)))
	}
	if store.Failure != "" {
		lines = append(lines, labelled("FAILURE", "%s", store.Failure))
	}
	return lines
}

func share[T int | int64](used, limit T) string {
	return fmt.Sprintf("%v of %v (%d%%)", byteSize(used), byteSize(limit), 100*used/max(limit, 1))
}

// drops names each reason that has any, with its classes.
func drops(now, before client.Status, m measure) string {
	var parts []string
	earlier := maps.Collect(before.Drops.Reasons())
	for reason, counts := range now.Drops.Reasons() {
		for class, count := range counts {
			switch count -= earlier[reason][class]; {
			case count == 0:
			case class > codec.MaxQoS:
				parts = append(parts, fmt.Sprintf("%s %s (persistent)", m.count(count), reason))
			default:
				parts = append(parts, fmt.Sprintf("%s %s (QoS %d)", m.count(count), reason, class))
			}
		}
	}
	if now.Lost > before.Lost {
		parts = append(parts, m.count(now.Lost-before.Lost)+" lost over UDP")
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// quantiles gives the bounds of the buckets in which they fall.
func quantiles(now, before codec.Histogram) string {
	total := now.Count() - before.Count()
	if total == 0 {
		return "-"
	}
	bound := func(percent uint64) string {
		var sum uint64
		last := len(now.Counts) - 1
		for i := range last {
			if sum += now.Counts[i] - before.Counts[i]; 100*sum >= percent*total {
				return "<= " + durationCell(codec.HistogramUnit<<i)
			}
		}
		return "> " + durationCell(codec.HistogramUnit<<(last-1))
	}
	return fmt.Sprintf("p50 %s, p99 %s, max %s", bound(50), bound(99), bound(100))
}
