package mqtttest

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"
	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// Dialer says where and how to connect.
type Dialer struct {
	// Addr is a host and port.
	Addr    string
	Version Version
	// TLS, if set, is used under MQTT or under WebSocket.
	TLS       *tls.Config
	WebSocket bool
	// Path is that of the request for a WebSocket, by default "/mqtt", and Header is added to it.
	Path   string
	Header http.Header
	// ReceiveBufferBytes, unless 0, is the socket's SO_RCVBUF from before it connects.
	ReceiveBufferBytes int
}

// StatusError is the HTTP status with which a WebSocket was refused.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("HTTP status %d", int(e)) }

// Dial opens a connection, which is closed when the test ends. It sends no packet.
func (d Dialer) Dial(t testing.TB) *Client {
	t.Helper()
	c, err := d.TryDial(t)
	rig.Check(t, err)
	return c
}

// Connect dials, sends a CONNECT, and stops the test unless that is accepted.
func (d Dialer) Connect(t testing.TB, connect Packet) *Client {
	t.Helper()
	c := d.Dial(t)
	if ack := c.Connect(connect); ack.Code != 0 {
		t.Fatalf("CONNECT was refused: %v", ack)
	}
	return c
}

// TryDial is Dial for a connection that may be refused.
func (d Dialer) TryDial(t testing.TB) (*Client, error) {
	conn, err := (&net.Dialer{Control: d.control}).DialContext(rig.Context(t), "tcp", rig.Next(d.Addr))
	if err != nil {
		return nil, err
	}
	c := &Client{Version: d.Version, Conn: conn, t: t, socket: conn}
	t.Cleanup(c.Close)
	if d.TLS != nil {
		config := d.TLS.Clone()
		config.ServerName = "localhost"
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(rig.Context(t)); err != nil {
			return nil, err
		}
		c.Conn = secure
	}
	if c.stream = c.Conn; d.WebSocket {
		if c.WebSocket, err = d.upgrade(rig.Context(t), c.Conn); err != nil {
			return nil, err
		}
		c.stream = &messageStream{conn: c.WebSocket, message: http.NoBody}
	}
	c.in = bufio.NewReader(c.stream)
	return c, nil
}

func (d Dialer) control(_, _ string, raw syscall.RawConn) (err error) {
	if d.ReceiveBufferBytes == 0 {
		return nil
	}
	unusable := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, d.ReceiveBufferBytes)
	})
	return errors.Join(unusable, err)
}

func (d Dialer) upgrade(ctx context.Context, conn net.Conn) (*websocket.Conn, error) {
	dialer := websocket.Dialer{
		Subprotocols:   []string{"mqtt"},
		NetDialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	ws, response, err := dialer.DialContext(ctx, "ws://"+d.Addr+cmp.Or(d.Path, "/mqtt"), d.Header)
	if err != nil && response != nil {
		return nil, StatusError(response.StatusCode)
	}
	return ws, err
}

// messageStream writes a binary message for each Write, and reads messages as one stream.
type messageStream struct {
	conn    *websocket.Conn
	message io.Reader
}

func (s *messageStream) Write(b []byte) (int, error) {
	return len(b), s.conn.WriteMessage(websocket.BinaryMessage, b)
}

func (s *messageStream) Read(b []byte) (int, error) {
	for {
		if n, err := s.message.Read(b); n > 0 {
			return n, nil
		} else if !errors.Is(err, io.EOF) {
			return 0, err
		}
		kind, message, err := s.conn.NextReader()
		if err != nil {
			return 0, err
		}
		if s.message = message; kind != websocket.BinaryMessage {
			return 0, fmt.Errorf("%w: a text message [MQTT-6.0.0-1]", ErrMalformed)
		}
	}
}
