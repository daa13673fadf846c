package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
	"github.com/gannetmq/gannet/internal/udp"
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
		if dial.Pause(ctx, longestPause) {
			l, err = c.dialAny(ctx)
		}
		if err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%w: %w", busy, ctx.Err())
		}
	}
	return l, err
}

// dialFailures has an error for each server.
type dialFailures []error

func (f dialFailures) Error() string   { return errors.Join(f...).Error() }
func (f dialFailures) Unwrap() []error { return f }

// attempt is how dialling one of the servers has ended.
type attempt struct {
	index int
	link  *link
	err   error
}

// dialAny returns a link to the first server that takes it, or else dialFailures.
// Each is tried once the one before has failed, or has had its head start. A node that is cut off is the last choice.
func (c *Conn) dialAny(ctx context.Context) (first *link, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	all, headStart := c.servers.inOrder()
	failures, ended := make(dialFailures, len(all)), make(chan attempt)
	var spare *link
	for next, running := 0, 0; running > 0 || first == nil && next < len(all); {
		var overdue <-chan time.Time
		if index := next; first == nil && index < len(all) {
			go func() {
				l, err := c.dial(ctx, all[index])
				ended <- attempt{index, l, err}
			}()
			next, running, overdue = next+1, running+1, time.After(headStart)
		} else if spare != nil {
			defer time.AfterFunc(nodeHeadStart, cancel).Stop()
		}
		select {
		case <-overdue:
		case a := <-ended:
			switch running--; {
			case a.err != nil:
				failures[a.index] = fmt.Errorf("%w at %s: %w", ErrNoBroker, all[a.index].Address, dial.Cause(a.err))
			case first != nil || spare != nil && a.link.nodes.IsCutOff():
				_ = a.link.socket.Close()
			case a.link.nodes.IsCutOff():
				spare, headStart = a.link, nodeHeadStart
			default:
				first = a.link
				cancel()
			}
		}
	}
	if first != nil && spare != nil {
		_ = spare.socket.Close()
	}
	if first = cmp.Or(first, spare); first == nil {
		return nil, failures
	}
	return first, nil
}

func (c *Conn) dial(ctx context.Context, s dial.Server) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := c.openSocket(ctx, s)
	if err != nil {
		return nil, err
	}
	l := &link{socket: socket, server: s, peer: fmt.Sprint(socket.RemoteAddr()), partitions: 1, user: cmp.Or(s.User, c.settings.certificateHolder(), codec.Anonymous), wakeWriter: make(chan struct{}, 1)}
	l.lossy = s.Scheme == dial.UDP
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	began := c.now()
	welcome, err := dial.Greet(socket, c.settings.hello(s))
	if !stop() {
		return nil, fmt.Errorf("no answer to the greeting: %w", ctx.Err())
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	l.maxPayloadBytes, l.nodes = welcome.MaxPayloadBytes, welcome.Nodes
	l.id, l.firstRules, l.window = welcome.Connection, welcome.Writes, queue.NewWindow(c.now())
	l.replyWindow = l.window
	if s.Password == "" { // or else the time is that of its hash
		l.window.MeasureRoundTrip(c.now() - began)
	}
	return l, nil
}

func (c *Conn) openSocket(ctx context.Context, s dial.Server) (net.Conn, error) {
	if s.Scheme == dial.UDP {
		return udp.Dial(ctx, s.Address, c.settings.datagramBytes)
	}
	open := s.Open
	if c.settings.dialer != nil {
		open = c.settings.dialer
	}
	socket, err := open(ctx)
	if err != nil || s.Scheme == dial.TCP {
		return socket, err
	}
	return secure(ctx, socket, s, c.settings.tls)
}
