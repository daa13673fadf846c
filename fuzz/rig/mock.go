package rig

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// Mock is a broker that a test plays, frame by frame, for one client over TCP.
type Mock struct {
	// Raw is the present connection.
	*Raw
	Client *client.Conn
	// Window is the credit that Accept grants.
	Window   uint32
	listener *net.TCPListener
}

// NewMock returns a Mock whose client has connected, and has all the credit it can use.
func NewMock(t testing.TB, options ...client.ConnectOption) *Mock {
	t.Helper()
	OwnTransport(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	m, ctx, connected := &Mock{Raw: &Raw{t: t}, Window: 1 << 30, listener: listener}, Context(t), make(chan error, 1)
	go func() {
		var err error
		m.Client, err = client.Connect(ctx, listener.Addr().String(), options...)
		connected <- err
	}()
	m.Accept()
	Check(t, <-connected)
	t.Cleanup(func() {
		_, _ = listener.Close(), m.Close()
		// Close would wait for answers. Without the time for any, Drain only closes.
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		_ = m.Client.Drain(ctx)
	})
	return m
}

// Accept takes and greets the client's next connection.
func (m *Mock) Accept() {
	m.t.Helper()
	Check(m.t, m.listener.SetDeadline(time.Now().Add(Patience)))
	socket, err := m.listener.Accept()
	Check(m.t, err)
	m.Raw = &Raw{Conn: socket, t: m.t}
	m.Await(codec.TypeHello)
	m.Send(codec.Credit{Window: m.Window}.Append(codec.Welcome{Connection: 1, MaxPayloadBytes: codec.MaxPayloadBytes}.Append(nil)))
}

// Reconnect closes the connection, and accepts the next.
func (m *Mock) Reconnect() {
	m.t.Helper()
	Check(m.t, m.Close())
	m.Accept()
}
