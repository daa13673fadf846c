package admin

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/jsonmessage"
)

// A source calls a handler with stored messages, and returns after the last, or when ctx ends.
type source func(conn *client.Conn, ctx context.Context, pattern string, handler client.Handler) error

// peeks pages by position, as queues are in no order that a cursor could name.
func peeks(from source) handler {
	return func(c *call) error {
		at, err := parsePosition(c.query.after)
		if err != nil {
			return err
		}
		return c.gather(func(conn *client.Conn, ctx context.Context, pattern string, handler client.Handler) error {
			return from(conn, ctx, pattern, func(m *client.Message) error {
				if at.advance(m.Partition()) {
					return handler(m)
				}
				return nil
			})
		}, at.String)
	}
}

// replay pages by bookmark.
func (c *call) replay() error {
	start := client.FromTime(c.query.since)
	if c.query.after != "" {
		start = client.FromBookmark(c.query.after)
	}
	subscribed := make(chan struct{})
	var s *client.Subscription
	return c.gather(func(conn *client.Conn, ctx context.Context, pattern string, handler client.Handler) (err error) {
		s, err = conn.Subscribe(ctx, pattern, handler, start)
		if close(subscribed); errors.Is(err, client.ErrOutOfRange) {
			return badCursor(c.query.after)
		} else if err != nil {
			return err
		}
		return s.Drain(ctx)
	}, func() string {
		if <-subscribed; s == nil {
			return ""
		}
		return s.Bookmark()
	})
}

// gather answers with a page of messages. It has a connection of its own, as more of them may be on their way when that is full.
// The cursor is taken in the handler of the last message that is shown.
func (c *call) gather(from source, cursor func() string) error {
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
		found page[jsonmessage.Message]
		bytes int
		// next is set once the page is full, and counts if another message comes.
		next string
	)
	err = from(conn, ctx, c.query.pattern, func(m *client.Message) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case next != "":
			found.Next = next
			enough()
		default:
			shown := jsonmessage.New(m, c.query.shownBytes)
			found.Items, bytes = append(found.Items, shown), bytes+shown.Bytes()
			if len(found.Items) == c.query.limit || bytes >= maxPageBytes {
				next = cursor()
			}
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
