package main

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// Reads fill a buffer one after another, so small ones pin little memory.
	proxyBufferBytes = 256 << 10
	// proxyChunks is how many reads may be in flight in one direction. That is more
	// than a core can make during the delay, so the proxy adds no limit of its own.
	proxyChunks = 64 << 10
)

// A proxy forwards connections to a target, and delays the bytes in each direction.
type proxy struct {
	listener net.Listener
	target   string
	delay    time.Duration
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	buffers  sync.Pool
}

// A chunk is the bytes of one read, and when they are due at the other end.
type chunk struct {
	buffer     *[proxyBufferBytes]byte
	start, end int
	due        time.Time
}

func startProxy(ctx context.Context, target string, roundTrip time.Duration) (*proxy, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, target: target, delay: roundTrip / 2}
	p.buffers.New = func() any { return new([proxyBufferBytes]byte) }
	ctx, p.cancel = context.WithCancel(ctx)
	closeWith(ctx, listener)
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) stop() {
	p.cancel()
	p.workers.Wait()
}

// serve ends both sides when either ends, which is how errors reach the client.
func (p *proxy) serve(ctx context.Context, client net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	closeWith(ctx, client)
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	closeWith(ctx, server)
	p.workers.Go(func() {
		defer hangUp()
		p.forward(ctx, client, server)
	})
	p.forward(ctx, server, client)
}

func (p *proxy) forward(ctx context.Context, from, to net.Conn) {
	inFlight := make(chan chunk, proxyChunks)
	p.workers.Go(func() { p.read(ctx, from, inFlight) })
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.buffer[c.start:c.end]); err != nil {
			return
		}
		if c.end == proxyBufferBytes {
			p.buffers.Put(c.buffer)
		}
	}
}

func (p *proxy) read(ctx context.Context, from net.Conn, inFlight chan<- chunk) {
	defer close(inFlight)
	for {
		buffer := p.buffers.Get().(*[proxyBufferBytes]byte)
		for filled := 0; filled < proxyBufferBytes; {
			size, err := from.Read(buffer[filled:])
			if err != nil {
				return
			}
			select {
			case inFlight <- chunk{buffer, filled, filled + size, time.Now().Add(p.delay)}:
				filled += size
			case <-ctx.Done():
				return
			}
		}
	}
}

func closeWith(ctx context.Context, closer io.Closer) {
	context.AfterFunc(ctx, func() { _ = closer.Close() })
}
