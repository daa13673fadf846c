//go:build system

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// catch is the numbers that the subscriptions of one trip were given, with -1 for a damaged payload.
type catch struct {
	mu      sync.Mutex
	numbers []int
}

func (c *catch) handle(m *client.Message) error {
	n := -1
	if isNumbered(m.Data) {
		n = rig.Number(m.Data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.numbers = append(c.numbers, n)
	return nil
}

// drain ends subscriptions, and returns how many messages they were told that they lost.
func (t *trip) drain(subs ...*client.Subscription) (lost uint64) {
	for _, sub := range subs {
		rig.Check(t, sub.Drain(t.ctx))
		lost += sub.Lost()
	}
	return lost
}

// flush returns how many messages were lost on their way over UDP.
func (t *trip) flush(c *client.Conn) uint64 {
	err := c.Flush(t.ctx)
	if loss, ok := errors.AsType[client.LostError](err); ok {
		return loss.Count
	}
	rig.Check(t, err)
	return 0
}

func (t *trip) publish(c *client.Conn, subject string, count, size int, options ...client.PublishOption) {
	for n := range count {
		rig.Check(t, c.Publish(t.ctx, subject, rig.Numbered(n, size), options...))
	}
}

// streamToAll also has a message that the rules keep from the receivers.
func streamToAll(t *trip) {
	const count = 500
	var stayer, comer catch
	pattern, from := "all."+t.name+".*", t.newcomer(worker, schemes...)
	stays, comes := t.subscribe(t.resident(1), pattern, stayer.handle), t.subscribe(t.newcomer(worker, schemes...), pattern, comer.handle)
	t.publish(t.resident(0), "all."+t.name+".secret", 1, 64, client.Confirm())
	t.publish(from, "all."+t.name+".open", count, 128, client.Header("trip", t.name))
	unsent := t.flush(from)
	lostByStayer, lostByComer := t.drain(stays), t.drain(comes)
	checkAccounted(t, stayer.numbers, unsent+lostByStayer, count)
	checkAccounted(t, comer.numbers, unsent+lostByComer, count)
}

func streamToAny(t *trip) {
	const count = 200
	var got catch
	subject := "any." + t.name
	one, other := t.subscribe(t.resident(1), subject, got.handle), t.subscribe(t.newcomer(worker, schemes...), subject, got.handle)
	t.publish(t.resident(0), subject, count, 128, client.Any())
	lost := t.flush(t.resident(0)) + t.drain(one, other)
	checkAccounted(t, slices.Sorted(slices.Values(got.numbers)), lost, count)
}

func streamOnChannel(t *trip) {
	const count = 500
	var got catch
	channel := client.Channel(t.random.Uint32())
	sub, err := t.resident(1).SubscribeChannel(t.ctx, channel, got.handle)
	rig.Check(t, err)
	for n := range count {
		rig.Check(t, t.resident(0).PublishChannel(t.ctx, channel, rig.Numbered(n, 32)))
	}
	lost := t.flush(t.resident(0)) + t.drain(sub)
	checkAccounted(t, got.numbers, lost, count)
}

// streamLarge sends more than an outbox holds, and a payload that compresses.
func streamLarge(t *trip) {
	subject, payload := "large."+t.name, bytes.Repeat(rig.Numbered(0, 4*kib), 256)
	whole := 0
	sub := t.subscribe(t.resident(1), subject, func(m *client.Message) error {
		if bytes.Equal(m.Data, payload) && m.Header("trip") == t.name {
			whole++
		}
		return nil
	})
	from, header := t.newcomer(worker, schemes[:2]...), client.Header("trip", t.name)
	rig.Check(t, from.Publish(t.ctx, subject, payload, header))
	rig.Check(t, from.Publish(t.ctx, subject, payload, header, client.Compress(pick(t, client.S2, client.Zstd))))
	if lost := t.flush(from) + t.drain(sub); whole+int(lost) != 2 {
		t.Fatalf("of 2 large messages, %d came whole and %d were reported lost", whole, lost)
	}
}

// jamReceivers offers a slow and a frozen receiver several outboxes' worth, of each QoS and some priorities.
func jamReceivers(t *trip) {
	const count, size, ttl = 1500, 2 * kib, 3 * time.Second
	var slow, frozen catch
	subject, thawed := "jam."+t.name, make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	lags := t.subscribe(t.newcomer(worker, schemes...), subject, func(m *client.Message) error { time.Sleep(2 * time.Millisecond); return slow.handle(m) })
	stands := t.subscribe(t.newcomer(worker, schemes...), subject, func(m *client.Message) error { <-thawed; return frozen.handle(m) })
	for n := range count {
		options := []client.PublishOption{client.QoS(n % 4), client.Priority(1 + n%3)}
		if n%4 == 3 && n < 100 { // later ones could expire while the publisher is paced
			options = append(options, client.TTL(ttl))
		}
		rig.Check(t, t.resident(0).Publish(t.ctx, subject, rig.Numbered(n, size), options...))
	}
	t.flush(t.resident(0))
	t.rest(time.Duration(t.random.Int64N(int64(2 * ttl))))
	thaw()
	lostBySlow, lostByFrozen := t.drain(lags), t.drain(stands)
	checkAccounted(t, slices.Sorted(slices.Values(slow.numbers)), lostBySlow, count)
	checkAccounted(t, slices.Sorted(slices.Values(frozen.numbers)), lostByFrozen, count)
	if lostByFrozen == 0 {
		t.Fatal("the frozen receiver lost nothing")
	}
}

func (t *trip) rest(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

func askAndAnswer(t *trip) {
	urgent := client.Priority(9) // or a hop that the other errands jam could drop it
	subject, service, asker := "ask."+t.name, t.resident(1), t.resident(0)
	sub := t.subscribe(service, subject, func(m *client.Message) error { return service.Reply(t.ctx, m, m.Data, urgent) })
	for n := range 5 {
		question := fmt.Append(nil, t.name, n)
		reply, err := asker.Request(t.ctx, subject, question, urgent)
		if rig.Check(t, err); !bytes.Equal(reply.Data, question) {
			t.Fatalf("the reply to %q is %q", question, reply.Data)
		}
	}
	t.drain(sub)
}
