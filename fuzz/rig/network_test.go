package rig

import (
	"io"
	"net"
	"testing"
	"time"
)

// echoing returns a network on which node 1 sends back what it gets, and a way for node 0 to call it.
func echoing(t *testing.T) (*Network, func() (net.Conn, error)) {
	n := NewNetwork(t, 1)
	address := listenTCP(t, func(socket io.ReadWriteCloser) { go func() { _, _ = io.Copy(socket, socket) }() })
	n.Name(0, "unused")
	n.Name(1, address)
	return n, func() (net.Conn, error) {
		c, err := n.Dialer(0)(Context(t), address)
		if err == nil {
			t.Cleanup(func() { _ = c.Close() })
			_, _ = c.Write([]byte("x"))
		}
		return c, err
	}
}

func echoes(c net.Conn, within time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(within))
	_, err := c.Read(make([]byte, 1))
	return err == nil
}

func TestTheNetworkKeepsBackWhatIsStalledOrLate(t *testing.T) {
	for name, disturb := range map[string]func(*Network){
		"there":    func(n *Network) { n.Stall(0, 1) },
		"back":     func(n *Network) { n.Stall(1, 0) },
		"isolated": func(n *Network) { n.Isolate(1) },
		"late":     func(n *Network) { n.Delay(1, 0, 400*time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, call := echoing(t)
			disturb(n)
			began := time.Now()
			c, err := call()
			if Check(t, err); echoes(c, 20*time.Millisecond) && time.Since(began) < 200*time.Millisecond {
				t.Fatal("it came through")
			}
			n.Heal()
			if _, err = c.Write([]byte("x")); !echoes(c, Patience) {
				t.Fatalf("it was lost: %v", err)
			}
		})
	}
}

func TestACutEndsConnectionsAndRefusesNewOnes(t *testing.T) {
	n, call := echoing(t)
	c, err := call()
	if Check(t, err); !echoes(c, Patience) {
		t.Fatal("no echo")
	}
	n.Cut(1, 0)
	if _, err := call(); err == nil || echoes(c, Patience) {
		t.Fatal("it is not cut")
	}
	n.Heal()
	if c, err = call(); err != nil || !echoes(c, Patience) {
		t.Fatalf("it has not healed: %v", err)
	}
}
