//go:build system

package faults

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestDurableKeepsOneOwnerThroughHalfOpenReconnects(t *testing.T) {
	const reconnects, burst = 200, 100
	_, address := serve(t)
	relay := newForgetfulRelay(t, address)
	var back atomic.Int64
	owner, r := rig.Connect(t, relay.address, client.OnReconnect(func() { back.Add(1) })), new(reader)
	r.subscribe(t, owner, "orders.>", client.Durable("orders"))
	publisher, stranger, orders := connect(t, address), connect(t, address), newFeed("orders.new", kib)

	for i := range reconnects {
		ctx, published := rig.Context(t), make(chan error, 1)
		go func() { published <- orders.try(ctx, publisher, burst) }()
		r.await(t, i*burst+1)
		relay.forget()
		if _, err := stranger.Subscribe(ctx, "orders.>", r.handle, client.Durable("orders")); !errors.Is(err, client.ErrInUse) {
			t.Fatalf("another client that joins gets %v, want %q", err, client.ErrInUse)
		}
		rig.Until(t, "the owner is back", func() bool { return back.Load() > int64(i) })
		if members := durable(t, publisher, "orders").Members; members != 1 {
			t.Fatalf("after reconnect %d the durable has %d members", i+1, members)
		}
		rig.Check(t, <-published)
	}
	awaitSettled(t, publisher, "orders")
	orders.check(t, 0, r.of(orders))
}

// forgetfulRelay is like a NAT that loses its table: the client finds its
// connection broken, and the broker hears nothing of it.
type forgetfulRelay struct {
	address string
	near    atomic.Pointer[net.Conn]
}

func newForgetfulRelay(t *testing.T, target string) *forgetfulRelay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	r := &forgetfulRelay{address: listener.Addr().String()}
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer func() { _ = near.Close() }()
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				return
			}
			defer func() { _ = far.Close() }()
			r.near.Store(&near)
			relays.Go(func() { _, _ = io.Copy(far, near) })
			relays.Go(func() { _, _ = io.Copy(near, far) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return r
}

func (r *forgetfulRelay) forget() { _ = (*r.near.Load()).Close() }
