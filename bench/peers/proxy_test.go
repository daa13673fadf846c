package main

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"
)

func TestProxyDelaysAndKeepsTheBytes(t *testing.T) {
	echo, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	closeWith(t.Context(), echo)
	go func() {
		if conn, err := echo.Accept(); err == nil {
			closeWith(t.Context(), conn)
			_, _ = io.Copy(conn, conn)
		}
	}()
	const roundTrip = 20 * time.Millisecond
	proxy, err := startProxy(t.Context(), echo.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.stop()
	conn, err := net.Dial("tcp", proxy.address())
	if err != nil {
		t.Fatal(err)
	}
	closeWith(t.Context(), conn)

	// The first exchange is too small to be slow for any reason but the delay. The
	// others span several buffers, and then use them again.
	for _, lines := range []int{1, 50_000, 60_000} {
		sent, began := numberedLines(lines, 20), time.Now()
		if _, err := conn.Write(sent); err != nil {
			t.Fatal(err)
		}
		received := make([]byte, len(sent))
		if _, err := io.ReadFull(conn, received); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(sent, received) {
			t.Fatal("the bytes changed on the way")
		}
		if took := time.Since(began); took < roundTrip {
			t.Errorf("the echo came after only %v", took)
		}
	}
}
