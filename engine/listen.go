package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/internal/tcp"
	"github.com/gannetmq/gannet/internal/udp"
)

// ErrNotLoopback is why Start refuses an address that other machines can reach,
// unless there are users or Config.AllowAnonymous is set.
var ErrNotLoopback = errors.New("not a loopback address, and the broker has no users to keep strangers out")

// protocol is what is spoken on a port.
type protocol uint8

const (
	native protocol = iota
	mqttOverTCP
	mqttOverWebSocket
	protocols
)

// ports has a listener for each protocol, or nil. gnet's own acceptor is not used, because
// it stops the whole engine when descriptors run out, and does not tell which port 0 became.
type ports [protocols]net.Listener

// addresses returns where to listen for each protocol, or nil, unless it is plain already that strangers would get in.
func (c Config) addresses() (all [protocols]*net.TCPAddr, err error) {
	for i, text := range [protocols]string{c.Listen, c.MQTT.Listen, c.MQTT.WebSocket} {
		if text == "" {
			continue
		}
		all[i], err = net.ResolveTCPAddr("tcp", text)
		if err == nil && !all[i].IP.IsLoopback() && !c.AllowAnonymous && !c.mayHaveUsers() {
			err = ErrNotLoopback
		}
		if err != nil {
			return all, fmt.Errorf("cannot listen on %s: %w", text, err)
		}
	}
	return all, nil
}

// mayHaveUsers tells without opening the data directory, or asking a cluster.
func (c *Config) mayHaveUsers() bool { return c.Cluster.isNode() || catalog.Exists(c.Store.Dir) }

// listen opens all ports, or none.
func listen(config *Config) (p ports, datagrams *udp.Listener, err error) {
	addresses, err := config.addresses()
	for i := mqttOverTCP; i < protocols && err == nil; i++ {
		if addresses[i] != nil { // a client may have no keepalive, so TCP's stays on
			p[i], err = (&net.ListenConfig{Control: tcp.Control}).Listen(context.Background(), "tcp", addresses[i].String())
		}
	}
	if err == nil {
		p[native], datagrams, err = listenNative(config, addresses[native])
	}
	if err != nil {
		p.close()
	}
	return p, datagrams, err
}

// listenNative opens a port for UDP too, if the broker takes that.
func listenNative(config *Config, address *net.TCPAddr) (net.Listener, *udp.Listener, error) {
	for {
		// The protocol has a keepalive of its own.
		streams, err := (&net.ListenConfig{KeepAlive: -1, Control: tcp.Control}).Listen(context.Background(), "tcp", address.String())
		if err != nil || !config.takesUDP() {
			return streams, nil, err
		}
		datagrams, err := udp.Listen(streams.Addr().(*net.TCPAddr).AddrPort(), config.DatagramBytes)
		if err == nil {
			return streams, datagrams, nil
		}
		if _ = streams.Close(); address.Port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

func (p *ports) close() {
	for _, listener := range p {
		if listener != nil {
			_ = listener.Close() // fails only when called again
		}
	}
}

func onLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// exposed returns the address of one that other machines can reach, or "".
func (p *ports) exposed() string {
	for _, listener := range p {
		if listener != nil && !onLoopback(listener) {
			return listener.Addr().String()
		}
	}
	return ""
}

func (p *ports) address(of protocol) string {
	if p[of] == nil {
		return ""
	}
	return p[of].Addr().String()
}

// Addr returns the host and port that the broker listens on.
func (b *Broker) Addr() string { return b.ports.address(native) }

// MQTTAddr returns the same for MQTT over TCP, or "".
func (b *Broker) MQTTAddr() string { return b.ports.address(mqttOverTCP) }

// WebSocketAddr returns the same for MQTT over WebSocket, or "".
func (b *Broker) WebSocketAddr() string { return b.ports.address(mqttOverWebSocket) }
