package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// busyView is two seconds in which much has happened, with so many rows in each table.
func busyView(name string, rows int) view {
	started := time.Date(2027, 1, 4, 9, 0, 0, 0, time.Local)
	s := sample{
		before: client.Status{Time: started.Add(time.Minute), Published: 500, Delivered: 7, Store: &codec.StoreStatus{}},
		now: client.Status{
			Time: started.Add(62 * time.Second), Started: started, Published: 3000, Delivered: 10, ReadBytes: 4 << 20, Lost: 40,
			Connections: 3, MaxConnections: 9, Jammed: 1, Subscriptions: 2, Waiting: 5, OutboxBytes: 1 << 20, BudgetBytes: 4 << 20, Behind: 1234 * time.Millisecond,
			Drops: codec.Drops{Overflow: codec.ByQoS{1: 30}, Gone: codec.ByQoS{8}, Removed: codec.ByQoS{4: 2}},
			Store: &codec.StoreStatus{StoreInfo: client.StoreInfo{Messages: 6, Bytes: 1 << 10, LimitBytes: 2 << 10, Failure: name}, Queued: 4, OwedBytes: 512},
		},
		connections: slices.Repeat([]client.ConnectionInfo{{
			ID: 7, Name: name, User: name, Peer: "192.0.2.1:9", Behind: time.Second, PriorityBytes: [15]int{1024, 1024}, OutboxLimit: 4096, Stalled: true,
		}}, rows),
	}
	b := backlogs{
		queues:   slices.Repeat([]client.QueueInfo{{Subject: name, Backlog: codec.Backlog{Owed: 3, Oldest: started}, DeadLetters: 1}}, rows),
		durables: slices.Repeat([]client.DurableInfo{{Durable: codec.Durable{Name: name}}}, rows),
	}
	s.before.Drops.Overflow[1], s.before.Drops.Gone[0] = 10, 8
	s.before.Delay.Add(time.Hour, 1000)
	s.now.Delay = s.before.Delay
	s.now.Delay.Add(time.Microsecond, 98)
	s.now.Delay.Add(3*time.Millisecond, 1)
	s.now.Delay.Add(time.Second, 1)
	s.now.Store.Fsync.Add(time.Hour, 1)
	return view{s, b}
}

func TestASnapshotHasWhatHappenedBetweenTwoSamples(t *testing.T) {
	const want = `09:01:02, up 1m2s, over the last 2s
messages     1,250/s published, 1.5/s delivered, 0/s refused
traffic      2MiB/s read, 0B/s written
drops        10/s overflow (QoS 1), 1/s removed (persistent), 20/s lost over UDP
delay        p50 <= 50µs, p99 <= 3.2ms, max <= 1.64s
connections  3 of 9, 1 jammed, 0 paced, 2 subscriptions
outboxes     1MiB of 4MiB (25%), 5 messages, 1.23s behind
store        1KiB of 2KiB (50%), 6 messages, 4 queued, 512B owed
fsync        p50 > 52.4s, p99 > 52.4s, max > 52.4s
FAILURE      x

BEHIND  OUTBOX     DROPPED  STATE    ID  CONNECTION
1s      2KiB/4KiB  0        stalled  7   x (x at 192.0.2.1:9)

OWED  OLDEST  DEAD-LETTERS  QUEUE
3     1m2s    1             x

OWED  OLDEST  MEMBERS  DURABLE
0     -       0        x`
	if got := strings.Join(busyView("x", 1).snapshot(), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAFrameFillsItsHeightWithPrintableText(t *testing.T) {
	s := busyView("\x1b]0;title\a\r\n\t\u009b2J\u202e\xff", topRows)
	for height := len(s.summary()) + 1; height < 50; height++ {
		lines := s.frame(height, "")
		if len(lines) > height || len(lines) < height-2 {
			t.Errorf("a height of %d has %d lines", height, len(lines))
		}
		for _, line := range lines {
			if line.text != printable(line.text) {
				t.Fatalf("%q is not printable", line.text)
			}
		}
	}
}

func TestALineIsClippedByItsWidthOnATerminal(t *testing.T) {
	for text, want := range map[string]string{"800µs": "800µs", "1800µs": "1800…", "a日本": "a日本", "日本語": "日本…", "a日本語": "a日…"} {
		if got := clip(text, 5); got != want {
			t.Errorf("%s is clipped to %s, and not %s", text, got, want)
		}
	}
}
