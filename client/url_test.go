package client

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string][]server{
		"example:1":                        {{scheme: tcpScheme, address: "example:1"}},
		" example\r\n":                     {{scheme: tcpScheme, address: "example:7420"}},
		":9, [::1]:10":                     {{scheme: tcpScheme, address: "localhost:9"}, {scheme: tcpScheme, address: "[::1]:10"}},
		"GANNET+TLS://example/":            {{scheme: tlsScheme, address: "example:7420"}},
		"gannet+udp://example":             {{scheme: udpScheme, address: "example:7420"}},
		"gannet://u:p%2C%40@example:1/g/p": {{tcpScheme, "example:1", "g", "p", "u", "p,@"}},
	} {
		if got, err := parseServers(url); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %+v, %v", url, got, err)
		}
	}
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, url := range []string{
		"", "a,,b", "example:0", "example:70000", "example:port", "nats://u:secret@example", "gannet://u:secret@example/a/b/c",
		"gannet://u:secret%zz@example", "gannet://u:1/secret@example", "gannet://u:secret,x@example", "gannet://u:1234,x@example", "gannet://u:1#secret@example",
	} {
		if _, err := parseServers(url); !errors.Is(err, ErrInvalidURL) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}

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
