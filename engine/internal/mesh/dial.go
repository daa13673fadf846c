package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
)

// The pause between attempts to reach a peer doubles from the first to the longest.
const (
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// Dial opens a connection to a peer. The caller closes it.
func (m *Mesh) Dial(ctx context.Context, to ID, purpose string) (*Conn, error) {
	m.mu.Lock()
	p := m.peers[to]
	if p == nil {
		m.mu.Unlock()
		return nil, codec.Errorf(codec.CodeNotFound, "there is no node %d", to)
	}
	address, contact := p.address, p.contact
	hello := greeting{Purpose: purpose, Cluster: m.cluster, From: m.self, To: to, Address: m.address, Run: m.run}
	m.mu.Unlock()
	return m.open(ctx, contact, address, hello)
}

// open returns a connection that ends with contact.
func (m *Mesh) open(ctx, contact context.Context, address string, hello greeting) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTime)
	defer cancel()
	defer context.AfterFunc(contact, cancel)()
	raw, err := m.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c := m.newConn(contact, raw, tls.Client)
	c.Peer, hello.Version = hello.To, version
	run, err := exchange(ctx, c, &hello, maxGreetingBytes)
	if err == nil {
		err = json.Unmarshal(run, &c.run)
	}
	if err != nil {
		if _ = c.Close(); m.config.TLS == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
			err = fmt.Errorf("it has hung up, as a node with certificates does on one without: %w", err)
		}
		return nil, fmt.Errorf("greeting the node at %s: %w", address, err)
	}
	return c, nil
}

// exchange sends a document and returns the value of its answer. It closes the connection if it gets none.
func exchange[T greeting | call](ctx context.Context, c *Conn, document *T, maxBytes int) ([]byte, error) {
	var reply answer
	stop := context.AfterFunc(ctx, c.end)
	err := writeDocument(c, document)
	if err == nil {
		err = readDocument(c, &reply, maxBytes)
	}
	if !stop() || err != nil {
		c.end()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return reply.Value, reply.err()
}

// keep has a peer dialled for as long as it is one. The caller holds the lock.
func (m *Mesh) keep(p *peer, purpose string, serve func(*Conn)) {
	if m.life.Err() != nil {
		return
	}
	m.workers.Go(func() {
		var reported string
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			c, err := m.Dial(p.life, p.id, purpose)
			if err == nil {
				serve(c)
				_ = c.Close()
				pause, reported = firstPause, ""
			} else if purpose == pulsePurpose && pause == longestPause && gist(err) != reported && p.life.Err() == nil {
				reported = gist(err)
				m.config.Logger.Warn("cannot reach a node; still trying", "node", p.id, "error", err)
			}
			if !dial.Pause(p.life, pause) {
				return
			}
		}
	})
}

// gist returns what stays the same in an error from one attempt to the next.
func gist(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
