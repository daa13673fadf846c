//go:build unix

package udp

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/codec/datagram"
)

func TestDialIsRefusedByAListenerThatStopsAndByAnEmptyPort(t *testing.T) {
	l, stop := serveEchoes(t, "127.0.0.1:0")
	address := l.Addr().String()
	for _, step := range []func(){l.Refuse, func() { stop(true) }} {
		step()
		if _, err := Dial(t.Context(), address, datagram.DefaultBytes); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDialEndsWithItsContext(t *testing.T) {
	broker, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var answering sync.WaitGroup
	answering.Go(func() {
		for request := make([]byte, datagram.MaxBytes); ctx.Err() == nil; {
			n, from, _ := broker.ReadFromUDPAddrPort(request)
			login, _ := datagram.ParseLogin(request[:n])
			if login.Kind++; login.Kind != datagram.KindCookie {
				cancel() // just before ACCEPT
			}
			_, _ = broker.WriteToUDPAddrPort(login.Append(nil), from)
		}
	})
	if _, err := Dial(ctx, broker.LocalAddr().String(), datagram.DefaultBytes); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, broker.Close())
	answering.Wait()
	cancel()
}
