package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"testing"
)

// Faults is the chances of what a LossyProxy does to a datagram. One that is
// reordered comes after the next.
type Faults struct{ Loss, Duplication, Reordering float64 }

// LossyProxy stands between UDP clients and a broker, as a network that a test controls.
type LossyProxy struct {
	near   *net.UDPConn
	target netip.AddrPort
	relays sync.WaitGroup

	mu      sync.Mutex
	random  *rand.Rand
	faults  Faults
	largest int
}

// NewLossyProxy starts a proxy to a loopback address. It has no faults at first.
func NewLossyProxy(t testing.TB, target string, seed uint64) *LossyProxy {
	t.Helper()
	near, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	p := &LossyProxy{near: near, target: netip.MustParseAddrPort(target), random: rand.New(rand.NewPCG(seed, 0))}
	p.relays.Go(func() { p.serve(t) })
	t.Cleanup(func() {
		_ = near.Close()
		p.relays.Wait()
	})
	return p
}

// URL returns what clients connect to.
func (p *LossyProxy) URL() string { return "gannet+udp://" + p.near.LocalAddr().String() }

// Inflict sets the faults of both directions.
func (p *LossyProxy) Inflict(faults Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults
}

// Largest returns the size of the largest datagram so far.
func (p *LossyProxy) Largest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.largest
}

// serve gives each client a socket of its own to the broker.
func (p *LossyProxy) serve(t testing.TB) {
	toBroker := map[netip.AddrPort]func([]byte){}
	var sockets []*net.UDPConn
	readAll(p.near, func(datagram []byte, client netip.AddrPort) {
		if toBroker[client] == nil {
			far, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(p.target))
			if err != nil {
				t.Error(err)
				return
			}
			sockets = append(sockets, far)
			toBroker[client] = p.lane(func(d []byte) { _, _ = far.Write(d) })
			toClient := p.lane(func(d []byte) { _, _ = p.near.WriteToUDPAddrPort(d, client) })
			p.relays.Go(func() { readAll(far, func(d []byte, _ netip.AddrPort) { toClient(d) }) })
		}
		toBroker[client](datagram)
	})
	for _, far := range sockets {
		_ = far.Close()
	}
}

func readAll(socket *net.UDPConn, each func(datagram []byte, from netip.AddrPort)) {
	_ = socket.SetReadBuffer(4 << 20) // so that it seldom loses any by itself
	buffer := make([]byte, 64<<10)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			each(buffer[:n], from)
		}
	}
}

// lane returns send with the faults.
func (p *LossyProxy) lane(send func([]byte)) func([]byte) {
	var delayed []byte
	return func(datagram []byte) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.largest = max(p.largest, len(datagram))
		switch {
		case p.random.Float64() < p.faults.Loss:
			return
		case p.random.Float64() < p.faults.Reordering && delayed == nil:
			delayed = append(delayed, datagram...)
			return
		case p.random.Float64() < p.faults.Duplication:
			send(datagram)
		}
		if send(datagram); delayed != nil {
			send(delayed)
			delayed = nil
		}
	}
}
