package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/tcp"
)

// Open opens a TCP socket to the server.
func (s Server) Open(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{KeepAlive: -1, Control: tcp.Control}).DialContext(ctx, "tcp", s.Address)
}

// Pause reports whether ctx has outlasted a pause. Jitter keeps clients from coming all at once.
func Pause(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause/2 + rand.N(pause)):
		return true
	}
}

// Cause takes from an error of the network what does not repeat the address.
func Cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		return op.Err
	}
	return err
}

// ErrNoTLS is Secure's error for a server that speaks something else.
var ErrNoTLS = errors.New("it does not answer in TLS; if it has no certificate, use gannet://")

// Secure shakes hands with the server over a socket. Config may be nil.
func (s Server) Secure(ctx context.Context, socket net.Conn, config *tls.Config) (*tls.Conn, error) {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	if config.DynamicRecordSizingDisabled = true; config.ServerName == "" {
		config.ServerName = s.certificateName()
	}
	session := tls.Client(socket, config)
	err := session.HandshakeContext(ctx)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = ErrNoTLS
	}
	return session, err
}

// Login returns a HELLO frame with the server's namespace and user.
func (s Server) Login(hello codec.Hello) codec.Hello {
	hello.Group, hello.Product, hello.User, hello.Password = s.Group, s.Product, s.User, s.Password
	return hello
}

// Greeting is how a broker has welcomed a client.
type Greeting struct {
	codec.Welcome
	// Writes is nil if the user may publish everything.
	Writes *codec.Filter
	// Nodes has no partitions unless the broker is a node of a cluster.
	Nodes codec.Nodes
}

// Greet sends HELLO and reads up to the answer, and not a byte more.
func Greet(socket io.ReadWriter, hello codec.Hello) (g Greeting, err error) {
	var more codec.More
	for _, err = socket.Write(hello.Append(nil)); err == nil; {
		var frame codec.Frame
		if frame, err = readFrame(socket); err != nil {
			break
		}
		switch frame.Type() {
		case codec.TypeMore:
			err = more.Add(frame)
		case codec.TypeRules:
			g.Writes, err = codec.ParseRules(frame, &more)
		case codec.TypeNodes:
			g.Nodes, err = codec.ParseNodes(frame)
		case codec.TypeError:
			_, refusal, err := codec.ParseError(frame)
			return g, cmp.Or(err, error(refusal))
		default:
			g.Welcome, err = codec.ParseWelcome(frame)
			return g, err
		}
	}
	return g, fmt.Errorf("no answer to the greeting: %w", err)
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
