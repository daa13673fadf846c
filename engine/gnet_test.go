package engine_test

import (
	"context"
	"net"
	"testing"

	"github.com/panjf2000/gnet/v2"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// These tests hold gnet to what the engine assumes of it.

type closeCounter struct {
	gnet.BuiltinEventEngine
	closes int
}

func (c *closeCounter) OnClose(gnet.Conn, error) gnet.Action {
	c.closes++
	return gnet.None
}

// onLoop calls f on a gnet loop, with an enrolled socket and that socket's peer.
func onLoop(t *testing.T, f func(socket gnet.Conn, peer *net.TCPConn, events *closeCounter)) {
	rig.OwnTransport(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer func() { rig.Check(t, listener.Close()) }()
	peer := rig.Dial(t, listener.Addr().String())
	accepted, err := listener.Accept()
	rig.Check(t, err)

	events := new(closeCounter)
	poller, err := gnet.NewClient(events)
	rig.Check(t, err)
	rig.Check(t, poller.Start())
	defer func() { rig.Check(t, poller.Stop()) }()
	socket, err := poller.Enroll(accepted)
	rig.Check(t, err)
	done := make(chan struct{})
	rig.Check(t, socket.EventLoop().Execute(t.Context(), gnet.RunnableFunc(func(context.Context) error {
		defer close(done)
		f(socket, peer.Conn.(*net.TCPConn), events)
		return nil
	})))
	<-done
}

func TestGnetClosesInsideAFailedWrite(t *testing.T) {
	onLoop(t, func(socket gnet.Conn, peer *net.TCPConn, events *closeCounter) {
		_, _ = peer.SetLinger(0), peer.Close()
		var err error
		for err == nil {
			_, err = socket.Write([]byte("x"))
		}
		if events.closes != 1 {
			t.Errorf("OnClose was called %d times by the Write that returned %v", events.closes, err)
		}
	})
}

func TestGnetClosesInsideTheLoopsClose(t *testing.T) {
	onLoop(t, func(socket gnet.Conn, _ *net.TCPConn, events *closeCounter) {
		if err := socket.EventLoop().Close(socket); err != nil || events.closes != 1 {
			t.Errorf("OnClose was called %d times by the Close that returned %v", events.closes, err)
		}
	})
}

func TestGnetKeepsWhatAFullSocketDoesNotTake(t *testing.T) {
	onLoop(t, func(socket gnet.Conn, _ *net.TCPConn, _ *closeCounter) {
		const size = 64 << 20
		if n, err := socket.Write(make([]byte, size)); n != size || err != nil || socket.OutboundBuffered() == 0 {
			t.Errorf("Write returned %d, %v, and kept %d", n, err, socket.OutboundBuffered())
		}
	})
}
