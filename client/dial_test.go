package client

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestConnectNamesTheAddressThatRefused(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	ended, cancel := context.WithCancel(t.Context())
	go func() { // a server that never answers
		if socket, err := listener.Accept(); err == nil {
			t.Cleanup(func() { _ = socket.Close() })
			cancel()
		}
	}()
	if _, err := Connect(ended, address); !errors.Is(err, context.Canceled) {
		t.Errorf("a silent server: %v", err)
	}

	_ = listener.Close()
	_, err = Connect(t.Context(), "gannet://u:secret@"+address)
	if !errors.Is(err, ErrNoBroker) || !errors.Is(err, syscall.ECONNREFUSED) || !strings.Contains(err.Error(), address) || strings.Contains(err.Error(), "secret") {
		t.Errorf("no server: %v", err)
	}
}
