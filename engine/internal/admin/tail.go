package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/jsonmessage"
)

// pulsePeriod keeps proxies from closing a quiet tail, and finds a reader that has vanished.
const pulsePeriod = 15 * time.Second

func event[T any](name string, data T) []byte {
	return append(appendJSON([]byte("event: "+name+"\ndata: "), data), '\n')
}

// tail sends server-sent events. While it waits for its reader, so does the subscription's handler, and the broker skips messages.
func (c *call) tail() error {
	if err := c.hold(c.server.tails); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(c.r.Context())
	defer stop()
	events := make(chan []byte)
	pass := func(e []byte) {
		select {
		case events <- e:
		case <-ctx.Done():
		}
	}
	conn, err := c.connect(client.OnLoss(func(l client.Loss) {
		if l.Reason != client.Disconnected { // which ends the tail
			pass(event("skipped", count{l.Count}))
		}
	}))
	if err != nil {
		return err
	}
	defer func() {
		stop()
		_ = conn.Close()
	}()
	s, err := conn.Subscribe(c.ctx, c.query.pattern, func(m *client.Message) error {
		pass(event("message", jsonmessage.New(m, c.query.shownBytes)))
		return nil
	}, client.Tail())
	if err != nil {
		return err
	}

	out := c.stream("text/event-stream", stallTime)
	c.w.Header().Set("X-Accel-Buffering", "no") // for nginx
	if cause := c.relay(out, events, conn, s); cause != nil {
		_, _ = out.Write(event("end", errorBody{c.refusalOf(cause)}))
	}
	return nil
}

// relay returns why the tail has ended, or nil if there is nobody to tell.
func (c *call) relay(out stream, events <-chan []byte, conn *client.Conn, s *client.Subscription) error {
	var loggedOut <-chan struct{}
	if c.session != nil {
		loggedOut = c.session.life.Done()
	}
	pulse := time.Tick(pulsePeriod)
	for next := event("ready", struct{}{}); ; {
		if _, err := out.Write(next); err != nil {
			return nil
		}
		select {
		case next = <-events:
		case <-pulse:
			next = []byte(":\n\n")
		case <-s.Done():
			return cmp.Or(s.Err(), conn.Err(), client.ErrDisconnected)
		case <-conn.Done():
			return conn.Err()
		case <-loggedOut:
			return errSessionEnded
		case <-c.r.Context().Done():
			return nil
		}
	}
}
