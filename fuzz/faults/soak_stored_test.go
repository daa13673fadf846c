//go:build system

package faults

import (
	"errors"
	"io"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// abandonedFor is how long the durables, sessions and values last that a kill has kept a trip from removing.
const abandonedFor = 20 * time.Second

// keepForDurable publishes over a new link to a new durable, while its member is away.
func keepForDurable(t *trip) {
	const count = 10
	var got catch
	c, link := t.resident(0), client.Link{From: "source." + t.name, To: "target." + t.name}
	_, err := c.AddLink(t.ctx, link)
	rig.Check(t, err)
	options := []client.SubscribeOption{client.Durable(t.name), client.IdleExpiry(abandonedFor)}
	t.drain(t.subscribe(c, link.To, got.handle, options...))
	from := t.newcomer(worker, schemes...)
	for n := range count {
		_, err := from.PublishAsync(t.ctx, link.From, rig.Numbered(n, kib), client.Persistent())
		rig.Check(t, err)
	}
	t.flush(from)
	t.drain(t.subscribe(c, link.To, got.handle, options...))
	checkAccounted(t, got.numbers, 0, count)
	rig.Check(t, c.RemoveDurable(t.ctx, t.name))
	rig.Check(t, c.RemoveLink(t.ctx, link))
}

func retainAndReplay(t *trip) {
	const count = 3
	var replayed catch
	c, subject := t.resident(1), "value."+t.name
	for range 2 { // the second time, each is a duplicate
		for n, key := range [count]string{"a", "b", "c"} {
			rig.Check(t, c.Publish(t.ctx, subject, rig.Numbered(n, 256), client.Retain(), client.Key(key), client.TTL(abandonedFor)))
		}
	}
	late := t.newcomer(worker, schemes...)
	t.drain(t.subscribe(late, subject, replayed.handle, client.FromStart()))
	checkAccounted(t, replayed.numbers, 0, count)
	values, err := late.Retained(t.ctx, subject)
	if rig.Check(t, err); len(values) != 1 || rig.Number(values[0].Data) != count-1 {
		t.Fatalf("the retained values are %v, want the last of %d", rig.Numbers(values), count)
	}
	rig.Check(t, c.Publish(t.ctx, subject, nil, client.Retain()))
}

// poisonQueue has a worker fail at the first of three jobs, until a new topic makes that a dead letter.
func poisonQueue(t *trip) {
	const count = 3
	var got catch
	c, subject, buried := t.resident(0), "poison."+t.name, make(chan struct{}, count)
	rig.Check(t, c.CreateTopic(t.ctx, client.Topic{Name: subject, MaxDeliveries: 2, TTL: abandonedFor}))
	undertaker := t.subscribe(c, client.DeadLetters(subject), func(m *client.Message) error {
		buried <- struct{}{}
		return got.handle(m)
	})
	var handled catch
	works := t.subscribe(t.newcomer(worker, schemes...), subject, func(m *client.Message) error {
		if rig.Number(m.Data) == 0 {
			return errors.New("poison")
		}
		return handled.handle(m)
	})
	t.publish(c, subject, count, 256, client.Persistent(), client.Any())
	select {
	case <-buried:
	case <-t.ctx.Done():
		t.Fatal("no dead letter has come")
	}
	t.drain(works, undertaker)
	checkAccounted(t, append(got.numbers, handled.numbers...), 0, count)
	rig.Check(t, c.DeleteTopic(t.ctx, subject, true))
}

// dropLitter keeps the store at its limit with messages that nobody is owed, of which some expire first.
func dropLitter(t *trip) {
	ttl := pick(t, time.Second, time.Hour, time.Hour, time.Hour)
	t.publish(t.resident(1), "litter."+t.name, 2, 64*kib, client.Persistent(), client.TTL(ttl))
}

// hireAndDismiss removes a user while it is connected.
func hireAndDismiss(t *trip) {
	own := client.Rules{Allow: []string{"desk." + t.name + ".>"}}
	rig.Check(t, t.resident(0).AddUser(t.ctx, client.User{Name: t.name, Read: own, Write: own}, soakPassword))
	t.rest(time.Second) // for the other nodes to learn of it
	c := t.newcomer(t.name, schemes...)
	t.subscribe(c, ">", new(catch).handle)
	if err := c.Publish(t.ctx, "orders.0", nil); !errors.Is(err, client.ErrForbidden) {
		t.Fatalf("publishing against the rules: %v", err)
	}
	rig.Check(t, t.resident(0).RemoveUser(t.ctx, t.name))
	select {
	case <-c.Done():
	case <-t.ctx.Done():
		t.Fatal("a user that was removed is still connected")
	}
}

func scrape(t *trip) {
	for _, path := range []string{"/metrics", "/api/v1/connections", "/api/v1/subjects"} {
		t.soak.fetch(t.ctx, t, pick(t, t.spell.entrances...), path)
	}
}

func backUp(t *trip) {
	rig.Check(t, t.newcomer(administrator, schemes[:2]...).Backup(t.ctx, io.Discard, nil))
}
