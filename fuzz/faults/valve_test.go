//go:build system

package faults

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// valve relays one connection, and holds it at an exact byte until it is opened.
type valve struct {
	address string
	// held is done once either direction has carried its bytes.
	held context.Context
	open context.CancelFunc
}

func newValve(t *testing.T, target string, bytes int64) *valve {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	far := rig.Dial(t, target)
	held, hold := context.WithCancel(t.Context())
	opened, open := context.WithCancel(t.Context())

	relay := func(to, from net.Conn) {
		if _, err := io.CopyN(to, from, bytes); err == nil {
			hold()
			<-opened.Done()
			_, _ = io.Copy(to, from)
		}
		_ = to.Close()
	}
	var relays sync.WaitGroup
	relays.Go(func() {
		if near, err := listener.Accept(); err == nil {
			relays.Go(func() { relay(near, far.Conn) })
			relay(far.Conn, near)
		}
	})
	t.Cleanup(func() {
		hold()
		_, _ = listener.Close(), far.Close()
		relays.Wait()
	})
	return &valve{address: listener.Addr().String(), held: held, open: open}
}

func (v *valve) awaitHeld(t *testing.T) {
	t.Helper()
	rig.Until(t, "the valve holds the connection", func() bool { return v.held.Err() != nil })
}
