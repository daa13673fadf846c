package rig

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between clients and a broker, as a network that a test controls.
type Proxy struct {
	listener net.Listener
	target   string
	relays   sync.WaitGroup

	bytesPerSecond, relayed atomic.Int64
	// These swallow the bytes of one direction.
	muted, deaf atomic.Bool

	mu      sync.Mutex
	down    bool
	sockets []net.Conn
}

// NewProxy starts a proxy to a loopback address.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(Context(t), "tcp", "127.0.0.1:0")
	Check(t, err)
	p := &Proxy{listener: listener, target: target}
	p.relays.Go(p.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.relays.Wait()
	})
	return p
}

// Addr returns the address that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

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

func (p *Proxy) accept() {
	for {
		near, err := p.listener.Accept()
		if err != nil {
			return
		}
		if !p.connect(near) {
			_ = near.Close()
		}
	}
}

func (p *Proxy) connect(near net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		return false
	}
	far, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.target)
	if err != nil {
		return false
	}
	p.sockets = append(p.sockets, near, far)
	p.relays.Go(func() { p.relay(far, near, &p.muted) })
	p.relays.Go(func() { p.relay(near, far, &p.deaf) })
	return true
}

func (p *Proxy) relay(to, from net.Conn, silent *atomic.Bool) {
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
