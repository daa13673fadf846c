// Package mqtttest is an MQTT 3.1.1 and 5 client for tests. It sends exactly what it is told, however wrong, and
// does nothing by itself: it neither pings, acknowledges nor reads. It shares no code with the broker, and holds
// each packet that it reads to the specification. Statements are named by their numbers in MQTT 5.
//
//	c := mqtttest.Dialer{Addr: b.MQTTAddr(), Version: mqtttest.V5}.Connect(t, mqtttest.Packet{ClientID: "a", Clean: true})
//	c.Subscribe("a/#", 1)
//	c.Publish(mqtttest.Packet{Topic: "a/b", Payload: []byte("x"), QoS: 0})
//	m := c.Receive()
//
// Methods without an error stop the test when they fail. One goroutine may read while another writes.
package mqtttest

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// Client is one connection.
type Client struct {
	Version Version
	// Conn is the TCP or TLS connection, and WebSocket what runs over it, if anything.
	Conn      net.Conn
	WebSocket *websocket.Conn
	// Connack is the answer to Connect.
	Connack Packet

	t      testing.TB
	socket net.Conn
	stream io.ReadWriter
	in     *bufio.Reader
	lastID uint16
}

// Close closes the socket, without a word to the broker.
func (c *Client) Close() { _ = c.socket.Close() } // it may be closed already

// Write sends bytes in one write, or in one WebSocket message.
func (c *Client) Write(b []byte) (int, error) {
	if err := c.Conn.SetWriteDeadline(time.Now().Add(rig.Patience)); err != nil {
		return 0, err
	}
	return c.stream.Write(b)
}

// SendBytes is a Write that must succeed.
func (c *Client) SendBytes(b []byte) {
	c.t.Helper()
	_, err := c.Write(b)
	rig.Check(c.t, err)
}

// Send sends packets in one Write.
func (c *Client) Send(packets ...Packet) {
	c.t.Helper()
	var b []byte
	for _, p := range packets {
		b = append(b, p.Encode(c.Version)...)
	}
	c.SendBytes(b)
}

// Read returns the next packet, waiting up to rig.Patience.
func (c *Client) Read() (Packet, error) { return c.ReadWithin(rig.Patience) }

// ReadWithin fails with os.ErrDeadlineExceeded if no packet begins in time. Over WebSocket that ends all reading.
func (c *Client) ReadWithin(wait time.Duration) (Packet, error) {
	if err := c.Conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return Packet{}, err
	}
	_, err := c.in.Peek(1)
	var frame []byte
	if err == nil {
		frame, err = c.readFrame()
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return Packet{}, os.ErrDeadlineExceeded // the WebSocket library hides it
	} else if err != nil {
		return Packet{}, err
	}
	return decode(c.Version, frame)
}

func (c *Client) readFrame() ([]byte, error) {
	if err := c.Conn.SetReadDeadline(time.Now().Add(rig.Patience)); err != nil {
		return nil, err
	}
	for headBytes := 2; headBytes <= 5; headBytes++ {
		head, err := c.in.Peek(headBytes)
		if err != nil {
			return nil, err
		}
		if bodyBytes, n := binary.Uvarint(head[1:]); n > 0 {
			frame := make([]byte, headBytes+int(bodyBytes))
			_, err = io.ReadFull(c.in, frame)
			return frame, err
		}
	}
	return nil, fmt.Errorf("%w: a Remaining Length of five bytes", ErrMalformed)
}

// Expect returns the next packet, which must be of a type.
func (c *Client) Expect(want Type) Packet {
	c.t.Helper()
	p, err := c.Read()
	if err != nil {
		c.t.Fatalf("waiting for %v: %v", want, err)
	}
	if p.Type != want {
		c.t.Fatalf("got %v, want %v", p, want)
	}
	return p
}

// UntilClosed returns the packets that come before the broker closes the connection.
func (c *Client) UntilClosed() (packets []Packet) {
	c.t.Helper()
	for {
		p, err := c.Read()
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, ErrMalformed) {
			c.t.Fatalf("waiting for the broker to close, after %v: %v", packets, err)
		} else if err != nil {
			return packets
		}
		packets = append(packets, p)
	}
}
