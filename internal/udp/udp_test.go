//go:build unix

package udp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// echo is an Owner that sends back what it gets.
type echo struct {
	*Peer
	epoch time.Time
}

func (e echo) Receive(frames []byte) { e.Write(frames, time.Since(e.epoch)) }
func (e echo) Drained()              {}
func (e echo) End(error)             { e.Close() }

// serveEchoes starts a listener with one loop, which stop ends with or without a word to the clients.
func serveEchoes(t *testing.T, address string) (l *Listener, stop func(farewell bool)) {
	l, err := Listen(netip.MustParseAddrPort(address), datagram.DefaultBytes)
	check(t, err)
	epoch, bell, done := time.Now(), make(chan struct{}, 1), make(chan struct{})
	station := NewStation(func() {
		select {
		case bell <- struct{}{}:
		default:
		}
	}, func(p *Peer) Owner { return echo{p, epoch} })
	go func() {
		for {
			select {
			case <-bell:
				station.Collect(time.Since(epoch))
				station.Report(time.Since(epoch))
			case done <- struct{}{}:
				return
			}
		}
	}()
	l.Serve(station)
	var once sync.Once
	stop = func(farewell bool) {
		once.Do(func() {
			if <-done; !farewell {
				clear(station.peers)
			}
			check(t, l.Close())
		})
	}
	t.Cleanup(func() { stop(true) })
	return l, stop
}

func connect(t *testing.T, address string) net.Conn {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	c, err := Dial(ctx, address, datagram.MaxBytes)
	check(t, err)
	check(t, c.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

// exchange sends a megabyte of non-persistent messages, and wants them all back.
func exchange(t *testing.T, c net.Conn) {
	frames := bytes.Repeat(codec.AppendBare(nil, codec.DefaultClass, codec.AppendSubject(nil, "a"), make([]byte, 2000)), 500)
	_, err := c.Write(frames)
	got := make([]byte, len(frames))
	if err == nil {
		_, err = io.ReadFull(c, got)
	}
	if err != nil || !bytes.Equal(got, frames) {
		t.Errorf("the echo differs: %v", err)
	}
}

func TestLoopbackLosesNothingOfSeveralClients(t *testing.T) {
	l, _ := serveEchoes(t, "127.0.0.1:0")
	var clients sync.WaitGroup
	for range 6 {
		c := connect(t, l.Addr().String())
		clients.Go(func() { exchange(t, c) })
	}
	clients.Wait()
}

func TestAWildcardListenerAnswersFromTheAddressThatWasAsked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a second loopback address")
	}
	l, _ := serveEchoes(t, "0.0.0.0:0")
	exchange(t, connect(t, netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), l.Addr().Port()).String()))
}

func TestTheEndsTellEachOtherOfAClose(t *testing.T) {
	l, stop := serveEchoes(t, "127.0.0.1:0")
	leaving, staying := connect(t, l.Addr().String()), connect(t, l.Addr().String())
	check(t, leaving.Close())
	exchange(t, staying)
	l.mu.Lock()
	if len(l.peers) != 1 {
		t.Errorf("the listener has %d peers", len(l.peers))
	}
	l.mu.Unlock()
	stop(true)
	if _, err := staying.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

// A broker that is killed tells nobody. One that has taken its place resets the
// session, and without one the system refuses the datagram.
func TestAClientNoticesThatItsBrokerIsGone(t *testing.T) {
	for want, restarted := range map[error]bool{io.EOF: true, syscall.ECONNREFUSED: false} {
		l, stop := serveEchoes(t, "127.0.0.1:0")
		address := l.Addr().String()
		c := connect(t, address)
		exchange(t, c)
		if stop(false); restarted {
			serveEchoes(t, address)
		}
		_, _ = c.Write(codec.Ping{}.Append(nil))
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("got %v, and not %v", err, want)
		}
	}
}

func TestReadMindsItsDeadline(t *testing.T) {
	l, _ := serveEchoes(t, "127.0.0.1:0")
	c := connect(t, l.Addr().String())
	check(t, c.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestARouteRemembersThatABatchWasRefused(t *testing.T) {
	var writes []int
	r := (&socket{segments: true}).newRoute(func(datagrams, _ []byte) error {
		if writes = append(writes, len(datagrams)); len(datagrams) > 10 {
			return syscall.EIO
		}
		return nil
	}, nil)
	check(t, errors.Join(r.send(make([]byte, 25), 10), r.send(make([]byte, 20), 10)))
	if !slices.Equal(writes, []int{25, 10, 10, 5, 10, 10}) {
		t.Errorf("the writes had %v bytes", writes)
	}
}
