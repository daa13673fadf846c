// Package rawmqtt is an MQTT client that costs the load generator less than any
// broker spends on the same messages.
//
// A publisher encodes the head of a PUBLISH once for each topic, and writes many
// packets at a time. A subscriber parses packets where they were read, and answers
// all of one read in one write. Neither allocates. The client has only what the
// benchmarks need: no keepalive, no reconnecting, and one subscription a connection.
package rawmqtt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/internal/tcp"
)

// A Driver is the [bench.Driver] for any MQTT broker. With only an Address, it
// speaks MQTT 3.1.1 at QoS 0 over TCP.
type Driver struct {
	Address   string
	WebSocket bool
	Version5  bool
	// QoS is that of messages and subscriptions. Above 0, a publisher may have
	// InFlight messages unacknowledged, and at least one.
	QoS      byte
	InFlight int
	// Persistent asks an MQTT 3.1.1 broker for a session that outlives the connection.
	Persistent bool
	Retain     bool
	// Properties go with each MQTT 5 message, and a subscriber fails if they do not arrive.
	Properties []UserProperty
	// LossReports has each subscriber ask for Gannet's, which other brokers take as an idle subscription.
	LossReports bool
	// ReadBytes, unless 0, is the most that is taken from the socket ahead of the handler.
	ReadBytes int
	// SocketBytes, unless 0, is given to SO_RCVBUF.
	SocketBytes int
}

// A UserProperty is a header of an MQTT 5 message.
type UserProperty struct{ Name, Value string }

// Topic translates a subject or a pattern that needs no escapes.
func Topic(subject string) string { return separators.Replace(subject) }

var separators = strings.NewReplacer(".", "/", "*", "+", ">", "#")

// Connect implements [bench.Driver].
func (d Driver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	c, err := d.Dial(ctx, events)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Dial returns once the broker has accepted the client.
func (d Driver) Dial(ctx context.Context, events bench.Events) (*Conn, error) {
	stream, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	c := newConn(ctx, d, stream, events)
	go c.read()
	const longestClientID = 23 // that every broker must accept
	if err := c.ask(d.connectPacket(rand.Text()[:longestClientID])); err != nil {
		return nil, errors.Join(fmt.Errorf("connect: %w", err), c.Close())
	}
	return c, nil
}

func (d Driver) open(ctx context.Context) (stream, error) {
	dialer := &net.Dialer{Control: d.control}
	if d.WebSocket {
		return dialWebSocket(ctx, dialer, d.Address)
	}
	return dialer.DialContext(ctx, "tcp", d.Address)
}

// control comes before the handshake, in which TCP first offers its window.
func (d Driver) control(network, address string, socket syscall.RawConn) (refused error) {
	err := socket.Control(func(fd uintptr) {
		if d.SocketBytes != 0 {
			refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, d.SocketBytes)
		}
	})
	return errors.Join(err, refused, tcp.Control(network, address, socket))
}
