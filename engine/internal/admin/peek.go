package admin

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// A source calls a handler with stored messages, and returns after the last, or when ctx ends.
type source func(conn *client.Conn, ctx context.Context, pattern string, handler client.Handler) error

// peeks pages by position, as queues are in no order that a cursor could name.
func peeks(from source) handler {
	return func(c *call) error {
		skip, err := strconv.ParseUint(cmp.Or(c.query.after, "0"), 10, 31)
		switch {
		case err != nil:
			return badCursor(c.query.after)
		case skip > maxPeekDepth:
			return codec.Errorf(codec.CodeOutOfRange, "a page may start at most %d messages deep; give a narrower pattern", maxPeekDepth)
		}
		return c.gather(from, int(skip), func(shown []message) uint64 { return skip + uint64(len(shown)) })
	}
}

// replay pages by ID.
func (c *call) replay() error {
	after, err := strconv.ParseUint(cmp.Or(c.query.after, "0"), 10, 63)
	if err != nil {
		return badCursor(c.query.after)
	}
	first := client.FromID(max(after+1, codec.FirstID(c.query.since)))
	return c.gather(func(conn *client.Conn, ctx context.Context, pattern string, handler client.Handler) error {
		s, err := conn.Subscribe(ctx, pattern, handler, first)
		if err != nil {
			return err
		}
		return s.Drain(ctx)
	}, 0, func(shown []message) uint64 { return shown[len(shown)-1].ID })
}

// gather answers with a page of messages. It has a connection of its own, as more of them may be on their way when that is full.
func (c *call) gather(from source, skip int, cursor func(shown []message) uint64) error {
	if err := c.hold(c.server.peeks); err != nil {
		return err
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	ctx, enough := context.WithCancel(c.ctx)
	defer enough()
	var (
		mu    sync.Mutex // as a handler may outlast its subscription
		found page[message]
		bytes int
	)
	err = from(conn, ctx, c.query.pattern, func(m *client.Message) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case skip > 0:
			skip--
		case len(found.Items) == c.query.limit || bytes >= maxPageBytes:
			found.Next = strconv.FormatUint(cursor(found.Items), 10)
			enough()
		default:
			shown := show(m, c.query.shownBytes)
			found.Items, bytes = append(found.Items, shown), bytes+shown.bytes()
		}
		return nil
	})
	mu.Lock()
	defer mu.Unlock()
	if err != nil && found.Next == "" {
		return err
	}
	c.answer(http.StatusOK, found)
	return nil
}
