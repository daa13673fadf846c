package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gannetmq/gannet/client/tcp"
	"github.com/gannetmq/gannet/client/udp"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	dialTimeout = 10 * time.Second
	// busyPatience is how long Connect tries again while a broker puts its login off.
	busyPatience = 5 * time.Minute
)

// dialPatiently is dialAny, again and again while a broker is busy with other logins.
func (c *Conn) dialPatiently(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, busyPatience)
	defer cancel()
	l, err := c.dialAny(ctx)
	for errors.Is(err, ErrLoginBusy) {
		busy := err
		if sleep(ctx, longestPause) {
			l, err = c.dialAny(ctx)
		}
		if err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%w: %w", busy, ctx.Err())
		}
	}
	return l, err
}

// sleep reports whether ctx has outlasted a pause. Jitter keeps clients from coming all at once.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause/2 + rand.N(pause)):
		return true
	}
}

// dialFailures has an error for each server.
type dialFailures []error

func (f dialFailures) Error() string   { return errors.Join(f...).Error() }
func (f dialFailures) Unwrap() []error { return f }

// dialAny returns a link to the first server that takes it, or else dialFailures.
func (c *Conn) dialAny(ctx context.Context) (*link, error) {
	var failures dialFailures
	for _, s := range c.servers {
		l, err := c.dial(ctx, s)
		if err == nil {
			return l, nil
		}
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
			err = op.Err // the rest repeats the address
		}
		failures = append(failures, fmt.Errorf("%w at %s: %w", ErrNoBroker, s.address, err))
	}
	return nil, failures
}

func (c *Conn) dial(ctx context.Context, s server) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := c.openSocket(ctx, s)
	if err != nil {
		return nil, err
	}
	l := &link{socket: socket, address: s.address, user: cmp.Or(s.user, c.settings.certificateHolder(), codec.Anonymous), wakeWriter: make(chan struct{}, 1)}
	l.lossy = s.scheme == udpScheme
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	began := c.now()
	welcome, err := l.greet(c.settings.hello(s))
	if !stop() {
		return nil, fmt.Errorf("no answer to the greeting: %w", ctx.Err())
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	c.maxPayloadBytes.Store(int64(welcome.MaxPayloadBytes))
	l.id, l.window = welcome.Connection, queue.NewWindow(c.now())
	if s.password == "" { // or else the time is that of its hash
		l.window.MeasureRoundTrip(c.now() - began)
	}
	return l, nil
}

func (c *Conn) openSocket(ctx context.Context, s server) (net.Conn, error) {
	if s.scheme == udpScheme {
		return udp.Dial(ctx, s.address, c.settings.datagramBytes)
	}
	socket, err := (&net.Dialer{KeepAlive: -1, Control: tcp.Control}).DialContext(ctx, "tcp", s.address)
	if err != nil || s.scheme == tcpScheme {
		return socket, err
	}
	return secure(ctx, socket, s, c.settings.tls)
}

// greet sends HELLO and reads up to the answer, and not a byte more.
func (l *link) greet(hello codec.Hello) (codec.Welcome, error) {
	_, err := l.socket.Write(hello.Append(nil))
	for err == nil {
		var frame codec.Frame
		if frame, err = readFrame(l.socket); err != nil {
			break
		}
		switch frame.Type() {
		case codec.TypeMore:
			err = l.more.Add(frame)
		case codec.TypeRules:
			l.firstRules, err = codec.ParseRules(frame, &l.more)
		case codec.TypeError:
			_, refusal, err := codec.ParseError(frame)
			return codec.Welcome{}, cmp.Or(err, error(refusal))
		default:
			return codec.ParseWelcome(frame)
		}
	}
	return codec.Welcome{}, fmt.Errorf("no answer to the greeting: %w", err)
}

func readFrame(socket io.Reader) (frame codec.Frame, err error) {
	for start := []byte(nil); frame == nil && err == nil; {
		missing := make([]byte, codec.Missing(start))
		if _, err = io.ReadFull(socket, missing); err == nil {
			start = append(start, missing...)
			frame, err = codec.Next(start)
		}
	}
	return frame, err
}
