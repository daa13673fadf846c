//go:build system

package faults

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// The clients' own cryptography would starve the feed, which shares their process. So
// they do it before and after the time in which the broker does its part.
// It is not parallel, because other tests starting and ending would change the latency.
func TestACrowdOfTLSHandshakesDelaysNoFeed(t *testing.T) {
	broker, url, trust := serveTLS(t)
	feed := newSteadyFeed(t, url, client.TLS(trust))
	trust = trust.Clone()
	trust.ServerName = "localhost"

	hellos, answers := newBarrier(t), newBarrier(t)
	failures := make(chan error, crowdSize)
	for range crowdSize {
		socket := &heldSocket{Conn: rig.Dial(t, strings.TrimPrefix(url, "gannet+tls://")).Conn, writes: hellos, reads: answers}
		rig.Check(t, socket.SetDeadline(time.Now().Add(rig.Patience)))
		go func() { failures <- greet(tls.Client(socket, trust)) }()
	}
	rig.Until(t, "all are ready", hellos.isFull)
	hellos.lift()
	feed.keepsItsLatencyUntil(t, func() bool { return answers.isFull() || len(failures) > 0 })
	answers.lift()
	for range crowdSize {
		rig.Check(t, <-failures)
	}
	checkPeakMemory(t, broker, crowdBytes)
}

func greet(session *tls.Conn) error {
	if _, err := session.Write(greeting("", "")); err != nil {
		return err
	}
	answer := make([]byte, kib)
	n, err := session.Read(answer)
	if frame, _ := codec.Next(answer[:n]); err == nil && (frame == nil || frame.Type() != codec.TypeWelcome) {
		return fmt.Errorf("the answer to HELLO is %q", answer[:n])
	}
	return err
}

// barrier holds a crowd until it is lifted, or the test ends.
type barrier struct {
	held   atomic.Int64
	lifted <-chan struct{}
	lift   func()
}

func newBarrier(t *testing.T) *barrier {
	ctx, lift := context.WithCancel(t.Context())
	return &barrier{lifted: ctx.Done(), lift: lift}
}

func (b *barrier) isFull() bool { return b.held.Load() == crowdSize }

func (b *barrier) wait() {
	b.held.Add(1)
	<-b.lifted
}

// heldSocket waits before its first write, and after its first read.
type heldSocket struct {
	net.Conn
	writes, reads *barrier
	written, read sync.Once
}

func (s *heldSocket) Write(p []byte) (int, error) {
	s.written.Do(s.writes.wait)
	return s.Conn.Write(p)
}

func (s *heldSocket) Read(p []byte) (int, error) {
	defer s.read.Do(s.reads.wait)
	return s.Conn.Read(p)
}
