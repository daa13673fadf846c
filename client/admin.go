package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

type (
	// DurableConfig describes a durable subscription.
	DurableConfig = codec.Durable
	// DurableInfo is the state of a durable subscription.
	DurableInfo = codec.DurableInfo
	// QueueInfo is the state of a subject's queue.
	QueueInfo = codec.QueueInfo
	// StoreInfo is the state of a broker's store.
	StoreInfo = codec.StoreInfo
	// Notice tells a publisher that a message reached nobody; see NotifyFailure.
	Notice = codec.Notice
)

// DeadLetters returns the pattern under which the dead letters of the queues that
// match a pattern can be peeked at, or taken. No other pattern matches them.
func DeadLetters(pattern string) string { return codec.DeadPrefix + pattern }

// ParseNotice reads a message that came on a subject given to NotifyFailure.
func ParseNotice(m *Message) (n Notice, err error) {
	if err := json.Unmarshal(m.Data, &n); err != nil {
		return n, fmt.Errorf("message %d on %s is not a failure notice: %w", m.ID(), m.Subject(), err)
	}
	return n, nil
}

// Durables lists the user's durable subscriptions in the namespace by name, or for an administrator, all.
func (c *Conn) Durables(ctx context.Context) ([]DurableInfo, error) {
	return list(ctx, c, codec.ListDurables, func(i codec.Item) *DurableInfo { return i.Durable }, func(d *DurableInfo) string { return d.Name })
}

// PutDurable makes a durable subscription without joining it, or changes the
// filters and settings of one. What it is owed stays owed.
func (c *Conn) PutDurable(ctx context.Context, d DurableConfig) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.PutDurable, Durable: d}, d.Check())
	return err
}

// RemoveDurable removes a durable subscription that has no member, with what it is owed.
func (c *Conn) RemoveDurable(ctx context.Context, name string) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.RemoveDurable, Durable: DurableConfig{Name: name}}, codec.CheckDurableName(name))
	return err
}

// Queues lists the subjects that have queued or held messages or dead letters, by subject.
func (c *Conn) Queues(ctx context.Context) ([]QueueInfo, error) {
	return list(ctx, c, codec.ListQueues, func(i codec.Item) *QueueInfo { return i.Queue }, func(q *QueueInfo) string { return q.Subject })
}

// DeepestQueues lists up to limit queues of the namespace: those with most messages and dead letters, in that order.
func (c *Conn) DeepestQueues(ctx context.Context, limit int) ([]QueueInfo, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListQueues, Deepest: true}, Page{Limit: limit}, func(i codec.Item) *QueueInfo { return i.Queue })
}

// DeepestDurables is DeepestQueues for durable subscriptions.
func (c *Conn) DeepestDurables(ctx context.Context, limit int) ([]DurableInfo, error) {
	return page(ctx, c, codec.Admin{Operation: codec.ListDurables, Deepest: true}, Page{Limit: limit}, func(i codec.Item) *DurableInfo { return i.Durable })
}

// Peek calls handler with each message that the matching queues hold now, oldest
// first, and takes none. It must not be called from a handler, which it would wait for.
func (c *Conn) Peek(ctx context.Context, pattern string, handler Handler) error {
	return c.peek(ctx, pattern, handler)
}

func (c *Conn) peek(ctx context.Context, pattern string, handler Handler, options ...SubscribeOption) error {
	s, err := c.Subscribe(ctx, pattern, handler, append(options, func(t *terms) error {
		t.Peek = true
		return nil
	})...)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.Drain(ctx), s.Err()); err != nil || s.drained != nil {
		return err
	}
	return fmt.Errorf("%w before the peek had ended", ErrDisconnected)
}

// Resend sends the dead letters of the matching subjects back to their queues,
// with a fresh TTL and delivery count, and returns how many.
func (c *Conn) Resend(ctx context.Context, pattern string) (int, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.Resend, Pattern: pattern}, codec.CheckPattern(pattern))
	return item.Count, err
}

// Purge removes the stored messages of the matching subjects, owed or not, and
// returns how many. With a pattern from DeadLetters it removes only those.
func (c *Conn) Purge(ctx context.Context, pattern string) (int, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.Purge, Pattern: pattern}, codec.CheckPattern(pattern))
	return item.Count, err
}

// Store tells how full the broker's store is.
func (c *Conn) Store(ctx context.Context) (StoreInfo, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.DescribeStore}, nil)
	return *cmp.Or(item.Store, &StoreInfo{}), err
}

func list[T any](ctx context.Context, c *Conn, operation codec.Operation, field func(codec.Item) *T, key func(*T) string) (all []T, err error) {
	for after := ""; ; after = key(&all[len(all)-1]) {
		found, err := page(ctx, c, codec.Admin{Operation: operation}, Page{After: after}, field)
		if all = append(all, found...); err != nil || len(found) == 0 {
			return all, err
		}
	}
}

func (c *Conn) askOne(ctx context.Context, question codec.Admin, invalid error) (codec.Item, error) {
	items, err := c.ask(ctx, question, invalid)
	return append(items, codec.Item{})[0], err
}

// ask puts a question, unless it is invalid, as soon as there is a link.
func (c *Conn) ask(ctx context.Context, question codec.Admin, invalid error) ([]codec.Item, error) {
	if invalid != nil {
		return nil, invalid
	}
	r, err := c.putOnceLinked(ctx, question)
	if err == nil {
		err = r.Wait(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r.items, nil
}

func (c *Conn) putOnceLinked(ctx context.Context, question codec.Admin) (*request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := cmp.Or(c.gone, ctx.Err())
	for err == nil && c.link == nil {
		err = c.wait(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.putQuestion(question), nil
}

// putQuestion sends a question on the present link. The caller holds the lock.
func (c *Conn) putQuestion(question codec.Admin) *request {
	c.sendAcks()
	r := c.markSent(c.newRequest())
	question.Token = r.token
	c.link.put(question.Append(c.link.out))
	return r
}
