package udp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

// The wait for the answer to a step of the login doubles from the first to the longest.
const (
	firstLoginWait   = 50 * time.Millisecond
	longestLoginWait = 500 * time.Millisecond
)

// Dial logs in to the broker at a host and port. The connection carries the
// same frames as one over TCP, in datagrams of at most datagramBytes.
func Dial(ctx context.Context, address string, datagramBytes int) (net.Conn, error) {
	targets, err := resolve(ctx, address)
	for i, target := range targets {
		attempt, cancel := share(ctx, len(targets)-i)
		c, failure := dial(attempt, target, datagramBytes)
		if cancel(); failure == nil {
			return c, nil
		} else if i == 0 {
			err = failure
		}
	}
	return nil, err
}

// resolve returns all of a host's addresses, since only a login shows which has a broker.
func resolve(ctx context.Context, address string) (targets []netip.AddrPort, err error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		targets = append(targets, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return targets, err
}

// share returns a context with one of so many parts of the time that is left.
func share(ctx context.Context, parts int) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(parts))
	}
	return context.WithCancel(ctx)
}

func dial(ctx context.Context, target netip.AddrPort, datagramBytes int) (*conn, error) {
	connected, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(target))
	if err != nil {
		return nil, err
	}
	s, err := newSocket(connected)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	accept, err := s.logIn(ctx, datagramBytes)
	if !stop() && (err == nil || errors.Is(err, net.ErrClosed)) {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return newConn(s, datagram.Secret(accept.Value), accept.Size), nil
}

// logIn returns the broker's ACCEPT.
func (s *socket) logIn(ctx context.Context, datagramBytes int) (datagram.Login, error) {
	cookie, err := s.ask(ctx, datagram.Knock(datagramBytes))
	if err != nil {
		return cookie, fmt.Errorf("no answer over UDP: %w", cause(err))
	}
	if cookie.Version != codec.Version {
		return cookie, codec.Errorf(codec.CodeVersion, "version %d was offered, and only %d is spoken here", cookie.Version, codec.Version)
	}
	accept, err := s.ask(ctx, cookie.Join())
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, context.Canceled) {
		return accept, cause(err)
	} else if err != nil {
		return accept, fmt.Errorf("datagrams of %d bytes do not get through; try a smaller size: %w", cookie.Size, cause(err))
	}
	return accept, s.SetReadDeadline(time.Time{})
}

// ask sends a step of the login until the next one comes, or the end of ctx closes the socket.
func (s *socket) ask(ctx context.Context, request datagram.Login) (answer datagram.Login, err error) {
	for wait := firstLoginWait; ; wait = min(2*wait, longestLoginWait) {
		if _, err = s.Write(request.Append(nil)); err == nil {
			_ = s.SetReadDeadline(time.Now().Add(wait)) // which fails only on a closed socket
			answer, err = s.awaitAnswer(request)
		}
		if errors.Is(err, net.ErrClosed) {
			return answer, ctx.Err()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return answer, err
		}
	}
}

func (s *socket) awaitAnswer(request datagram.Login) (datagram.Login, error) {
	for {
		b, err := s.read()
		if err != nil {
			return datagram.Login{}, err
		}
		first := b.data[:min(b.size, len(b.data))]
		switch kind, nonce := datagram.Label(first); {
		case nonce != request.Nonce:
		case kind == datagram.KindClose:
			return datagram.Login{}, syscall.ECONNREFUSED
		case kind == request.Kind+1:
			if answer, ok := datagram.ParseLogin(first); ok && answer.Size <= request.Size {
				return answer, nil
			}
		}
	}
}

// cause strips an error of the addresses and the system call.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
