package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/internal/dial"
)

// The defaults of the options of the same names.
const (
	defaultKeepalive    = 10 * time.Second
	defaultBufferSize   = 16 << 20
	defaultDatagramSize = datagram.DefaultBytes
)

// ConnectOption is an option of Connect.
type ConnectOption func(*settings)

type settings struct {
	name          string
	instance      codec.Instance
	packetBytes   int
	bufferBytes   int
	datagramBytes int
	keepalive     time.Duration
	noReconnect   bool
	noDiscovery   bool
	tls           *tls.Config
	dialer        func(context.Context) (net.Conn, error)

	onIdle       func()
	onLoss       func(Loss)
	onError      func(error)
	onDisconnect func(error)
	onReconnect  func()
}

func newSettings(options []ConnectOption) settings {
	s := settings{packetBytes: codec.DefaultPacketBytes, bufferBytes: defaultBufferSize, datagramBytes: defaultDatagramSize, keepalive: defaultKeepalive}
	_, _ = rand.Read(s.instance[:]) // it never fails
	for _, option := range options {
		option(&s)
	}
	return s
}

func (s *settings) check(servers []dial.Server) error {
	err := cmp.Or(codec.CheckRange("the buffer size", s.bufferBytes, 1, math.MaxInt32), datagram.CheckSize(s.datagramBytes))
	for _, server := range servers {
		err = cmp.Or(err, s.hello(server).Check())
		if s.tls != nil && server.Scheme != dial.TLS {
			return fmt.Errorf("%w: TLS settings are given, but %s would be reached without TLS; start its URL with %s://", ErrInvalidURL, server.Address, dial.TLS)
		}
	}
	return err
}

func (s *settings) hello(to dial.Server) codec.Hello {
	return to.Login(codec.Hello{PacketBytes: s.packetBytes, Keepalive: s.keepalive, Name: s.name, Instance: s.instance})
}

// certificateHolder returns the common name of the client's certificate, or "".
func (s *settings) certificateHolder() string {
	if s.tls == nil || len(s.tls.Certificates) == 0 || s.tls.Certificates[0].Leaf == nil {
		return ""
	}
	return s.tls.Certificates[0].Leaf.Subject.CommonName
}

// TLS sets whom to trust, and which certificate to show. Each URL must then start
// with gannet+tls://. Without it, such a URL trusts the system's authorities.
func TLS(config *tls.Config) ConnectOption { return func(s *settings) { s.tls = config } }

// Dialer opens each socket in place of TCP to the URL's address, as through a tunnel. It is not for UDP,
// and implies NoDiscovery.
func Dialer(open func(context.Context) (net.Conn, error)) ConnectOption {
	return func(s *settings) { s.dialer = open }
}

// Name labels the connection in the broker's log.
func Name(name string) ConnectOption { return func(s *settings) { s.name = name } }

// PacketSize sets the size, 1 to 7,168 bytes, above which messages are split in
// both directions. The default is 3,072.
func PacketSize(bytes int) ConnectOption { return func(s *settings) { s.packetBytes = bytes } }

// DatagramSize sets the largest datagram of a gannet+udp:// connection, 512 to
// 8,952 bytes. The default is 1,200. The broker has a limit too, and the smaller counts.
func DatagramSize(bytes int) ConnectOption { return func(s *settings) { s.datagramBytes = bytes } }

// BufferSize bounds what is buffered while the broker is away or not taking
// more. A message of any size fits into an empty buffer.
func BufferSize(bytes int) ConnectOption { return func(s *settings) { s.bufferBytes = bytes } }

// Keepalive sets how often the connection is probed, from 50 ms to an hour.
// Either end gives it up after three silent intervals.
func Keepalive(interval time.Duration) ConnectOption {
	return func(s *settings) { s.keepalive = interval }
}

// NoReconnect makes a broken connection close the Conn, once the messages that
// had arrived are handled.
func NoReconnect() ConnectOption { return func(s *settings) { s.noReconnect = true } }

// NoDiscovery keeps to the addresses in the URL. Without it a Conn also reconnects to the nodes that
// a cluster tells of, which is wrong where they are reached only through a proxy or NAT.
func NoDiscovery() ConnectOption { return func(s *settings) { s.noDiscovery = true } }

// OnIdle is called whenever the handlers have had all that has arrived, and before
// a drain ends. It is the moment to flush what they have gathered, with no need
// for a timer. It does not wait for the handlers that run under Concurrency.
func OnIdle(f func()) ConnectOption { return func(s *settings) { s.onIdle = f } }

// OnLoss is told of messages that a subscription did not get.
func OnLoss(f func(Loss)) ConnectOption { return func(s *settings) { s.onLoss = f } }

// OnError is told of failures that no call is waiting for: a message that the
// broker refused, an error from a handler, a subscription that was ended or
// could not be restored, a broker that refuses to take the connection back.
func OnError(f func(error)) ConnectOption { return func(s *settings) { s.onError = f } }

// OnDisconnect is told why the connection broke.
func OnDisconnect(f func(error)) ConnectOption { return func(s *settings) { s.onDisconnect = f } }

// OnReconnect is called when the connection is back and the broker has
// confirmed the restored subscriptions.
func OnReconnect(f func()) ConnectOption { return func(s *settings) { s.onReconnect = f } }
