package rig

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between clients and a broker, as a network that a test controls.
// TLS passes through it. Over UDP it has a session with each side, so that there
// too it acts on the stream of frames; LossyProxy is the one that acts on datagrams.
type Proxy struct {
	address string
	relays  sync.WaitGroup

	bytesPerSecond, relayed atomic.Int64
	// These swallow the bytes of one direction.
	muted, deaf atomic.Bool

	mu      sync.Mutex
	down    bool
	sockets []io.Closer
}

// NewProxy starts a proxy to a loopback address.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p, transport, listen := new(Proxy), TCP, listenTCP
	if Transport(t) == UDP {
		transport, listen = UDP, listenUDP
	}
	t.Cleanup(p.relays.Wait)
	p.address = listen(t, func(near io.ReadWriteCloser) {
		if !p.connect(near, func() (net.Conn, error) { return dial(t, transport, target) }) {
			_ = near.Close()
		}
	})
	t.Cleanup(p.Cut)
	return p
}

// Addr returns the address that clients connect to.
func (p *Proxy) Addr() string { return p.address }

// Relayed returns how many bytes the proxy has passed on.
func (p *Proxy) Relayed() int { return int(p.relayed.Load()) }

// Throttle limits each direction of each connection. 0 is no limit.
func (p *Proxy) Throttle(bytesPerSecond int) { p.bytesPerSecond.Store(int64(bytesPerSecond)) }

// Silence makes the proxy swallow all bytes, and close nothing, until Mend.
func (p *Proxy) Silence() {
	p.Mute()
	p.Deafen()
}

// Mute is Silence for what clients send.
func (p *Proxy) Mute() { p.muted.Store(true) }

// Deafen is Silence for what the broker sends.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Cut closes all connections, and closes new ones at once until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		_ = socket.Close()
	}
	p.down, p.sockets = true, nil
}

// Mend undoes Cut and Silence.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
	p.muted.Store(false)
	p.deaf.Store(false)
}

// listenTCP calls serve for each connection, until the test ends.
func listenTCP(t testing.TB, serve func(io.ReadWriteCloser)) (address string) {
	listener, err := new(net.ListenConfig).Listen(Context(t), "tcp", "127.0.0.1:0")
	Check(t, err)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serve(socket)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
	})
	return listener.Addr().String()
}

func (p *Proxy) connect(near io.ReadWriteCloser, dial func() (net.Conn, error)) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		return false
	}
	far, err := dial()
	if err != nil {
		return false
	}
	p.sockets = append(p.sockets, near, far)
	p.relays.Go(func() { p.relay(far, near, &p.muted) })
	p.relays.Go(func() { p.relay(near, far, &p.deaf) })
	return true
}

func (p *Proxy) relay(to, from io.ReadWriteCloser, silent *atomic.Bool) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if silent.Load() && err == nil {
			continue
		}
		if rate := p.bytesPerSecond.Load(); rate > 0 {
			time.Sleep(time.Duration(int64(n) * int64(time.Second) / rate))
		}
		if err == nil {
			n, err = to.Write(buffer[:n])
			p.relayed.Add(int64(n))
		}
		if err != nil {
			if !silent.Load() {
				_ = to.Close()
			}
			return
		}
	}
}
