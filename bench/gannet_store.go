package bench

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

var errChannelPersistent = errors.New("channels have no persistent messages")

// confirmations counts a connection's persistent messages.
type confirmations struct {
	sent atomic.Uint64
	// seen is how many the publisher found confirmed, and flushed how many a Flush did.
	seen, flushed atomic.Uint64
}

// Register has nothing to do for a queue, which exists once it has a message.
func (c *gannetConn) Register(d Durable) error {
	switch {
	case c.channel:
		return errChannelPersistent
	case d.Queue:
		return nil
	}
	return c.conn.PutDurable(c.ctx, client.DurableConfig{Name: d.Name, Filters: []string{d.Pattern}, Expiry: d.Expiry})
}

// Remove also purges the messages, if the broker allows it. Otherwise they are
// owed to nobody, and go when their space is needed.
func (c *gannetConn) Remove(d Durable) error {
	if !d.Queue {
		if err := c.conn.RemoveDurable(c.ctx, d.Name); err != nil {
			return err
		}
	}
	if _, err := c.conn.Purge(c.ctx, d.Pattern); !errors.Is(err, client.ErrForbidden) {
		return err
	}
	return nil
}

func (c *gannetConn) Owed(durables ...Durable) (total uint64, err error) {
	listed, err := c.conn.Durables(c.ctx)
	if err != nil {
		return 0, err
	}
	byName := make(map[string]int, len(listed))
	for _, d := range listed {
		byName[d.Name] = d.Owed
	}
	for _, d := range durables {
		owed, found := byName[d.Name]
		if d.Queue {
			owed, err = c.queued(d.Pattern)
		} else if !found {
			err = fmt.Errorf("the broker has no durable subscription %s", d.Name)
		}
		if err != nil {
			return 0, err
		}
		total += uint64(owed)
	}
	return total, nil
}

func (c *gannetConn) queued(subject string) (int, error) {
	queues, err := c.conn.Queues(c.ctx)
	for _, q := range queues {
		if q.Subject == subject {
			return q.Owed, err
		}
	}
	return 0, err
}

func (c *gannetConn) Storer(subjects []string, how Storing) PublishFunc {
	switch how {
	case Waiting:
		return func(subject int, payload []byte) error {
			err := c.conn.Publish(c.ctx, subjects[subject], payload, client.Persistent())
			if err == nil {
				c.seen.Add(1)
			}
			return err
		}
	case Queued:
		return c.pipeline(subjects, client.Persistent(), client.Any())
	}
	return c.pipeline(subjects, client.Persistent())
}

// pipeline leaves the window to the client, which blocks when it is full.
func (c *gannetConn) pipeline(subjects []string, options ...client.PublishOption) PublishFunc {
	open := queue.NewRing[*client.Confirmation]()
	var sent, seen uint64
	return func(subject int, payload []byte) error {
		confirmation, err := c.conn.PublishAsync(c.ctx, subjects[subject], payload, options...)
		if err != nil {
			return err
		}
		open.Push(&confirmation)
		sent++
		c.sent.Store(sent)
		before := seen
		for ; seen < sent && (*open.Front()).ID() != 0; seen++ {
			open.Pop()
		}
		if seen != before {
			c.seen.Store(seen)
		}
		if sent-seen > codec.MaxUnconfirmed { // so the oldest has an outcome, and no ID
			return (*open.Front()).Wait(c.ctx)
		}
		return nil
	}
}

func (c *gannetConn) Confirmed() uint64 { return max(c.seen.Load(), c.flushed.Load()) }

func (c *gannetConn) Flush() error {
	sent := c.sent.Load()
	if err := c.conn.Flush(c.ctx); err != nil {
		return err
	}
	c.flushed.Store(sent)
	return nil
}

func (c *gannetConn) Join(d Durable, handler func([]byte)) (func() error, error) {
	if d.Queue {
		return c.Subscribe(d.Pattern, handler)
	}
	return c.subscribeWith(d.Pattern, handler, client.Durable(d.Name))
}

func (c *gannetConn) Replay(pattern string, handler func([]byte)) (func() error, error) {
	return c.subscribeWith(pattern, handler, client.FromStart())
}
