package rig

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Raw is a client, or a Mock's end of a connection, that sends and reads frames as a test tells it to.
type Raw struct {
	net.Conn
	t       testing.TB
	pending []byte
}

// Dial connects to a broker and sends no frame.
func Dial(t testing.TB, address string) *Raw {
	t.Helper()
	socket, err := dial(t, Transport(t), address)
	Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &Raw{Conn: socket, t: t}
}

// Greet dials and greets a broker, as a new instance. It grants no credit.
func Greet(t testing.TB, address string) *Raw {
	t.Helper()
	return GreetAs(t, address, codec.Instance([]byte(rand.Text())))
}

// GreetAs is Greet for a client that the broker may know.
func GreetAs(t testing.TB, address string, instance codec.Instance) *Raw {
	t.Helper()
	r := Dial(t, address)
	r.Send(codec.Hello{PacketBytes: codec.DefaultPacketBytes, Keepalive: time.Minute, Instance: instance}.Append(nil))
	r.Await(codec.TypeWelcome)
	return r
}

// Send writes bytes.
func (r *Raw) Send(frames []byte) {
	r.t.Helper()
	_, err := r.Write(frames)
	Check(r.t, err)
}

// Subscribe subscribes to a pattern, and waits for the broker's OK.
func (r *Raw) Subscribe(id uint32, pattern string) {
	r.t.Helper()
	r.Send(codec.Subscribe{Token: id, Subscription: id, Pattern: codec.AppendSubject(nil, pattern)}.Append(nil))
	r.Await(codec.TypeOK)
}

// Next returns the next frame, or nil if the broker has closed the connection.
func (r *Raw) Next() codec.Frame {
	r.t.Helper()
	Check(r.t, r.SetReadDeadline(time.Now().Add(Patience)))
	for {
		frame, err := codec.Next(r.pending)
		Check(r.t, err)
		if frame != nil {
			r.pending = r.pending[len(frame):]
			return frame
		}
		var buffer [codec.MaxFrameBytes]byte
		n, err := r.Read(buffer[:])
		if r.pending = append(r.pending, buffer[:n]...); n > 0 {
			continue
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		Check(r.t, err)
	}
}

// Await returns the next frame of a type, and passes over others.
func (r *Raw) Await(want codec.Type) codec.Frame {
	r.t.Helper()
	for {
		frame := r.Next()
		if frame == nil {
			r.t.Fatalf("the connection ended before a frame of type %#x", want)
		}
		if frame.Type() == want {
			return frame
		}
	}
}

// AwaitError returns the next ERROR frame's content.
func (r *Raw) AwaitError() *codec.Error {
	r.t.Helper()
	_, failure, err := codec.ParseError(r.Await(codec.TypeError))
	Check(r.t, err)
	return failure
}

// Expect awaits a frame of a type, and parses it.
func Expect[T any](r *Raw, want codec.Type, parse func(codec.Frame) (T, error)) T {
	r.t.Helper()
	parsed, err := parse(r.Await(want))
	Check(r.t, err)
	return parsed
}
