package mesh

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
)

const (
	// maxGreetings is how many connections may be yet to say who they are.
	maxGreetings = 1024
	// acceptRetry is the pause after a failed accept, as when descriptors run out.
	acceptRetry = 50 * time.Millisecond
	// warnEvery keeps one who is refused again and again from flooding the log.
	warnEvery = 10 * time.Second
)

func (m *Mesh) acceptUntilClosed() {
	greetings, warnings := make(chan struct{}, maxGreetings), make(chan time.Time, 1)
	warnings <- time.Time{}
	for {
		raw, err := m.listener.Accept()
		if err != nil {
			if !dial.Pause(m.life, acceptRetry) {
				return
			}
			continue
		}
		greetings <- struct{}{}
		m.workers.Go(func() {
			c := m.newConn(m.life, raw, tls.Server)
			defer func() { _ = c.Close() }()
			serve, err := m.greet(c)
			if <-greetings; err == nil {
				serve(c)
			} else if isWorthWarning(err) {
				last := <-warnings
				if time.Since(last) >= warnEvery {
					last = time.Now()
					m.config.Logger.Warn("refused a connection to the cluster port", "peer", raw.RemoteAddr().String(), "error", err)
				}
				warnings <- last
			}
		})
	}
}

// isWorthWarning leaves out a probe of the port, and a node that has merely started before this one.
func isWorthWarning(err error) bool {
	return !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) && !errors.Is(err, codec.CodeBusy)
}

// greet returns what is to serve a connection, unless it refuses that.
func (m *Mesh) greet(c *Conn) (serve func(*Conn), refusal error) {
	defer c.within(greetingTime)()
	var hello greeting
	if refusal = readDocument(c, &hello, maxGreetingBytes); refusal == nil {
		serve, refusal = m.admit(c, &hello)
	}
	reply := failed(refusal)
	reply.Value = strconv.AppendQuote(nil, m.run)
	if err := writeDocument(c, &reply); refusal == nil {
		return serve, err
	}
	return nil, refusal
}

func (m *Mesh) admit(c *Conn, hello *greeting) (serve func(*Conn), refusal error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, serve := m.peers[hello.From], m.accepted[hello.Purpose]
	switch {
	case hello.Version != version:
		return nil, codec.Errorf(codec.CodeVersion, "nodes speak version %d here, and version %d was offered", version, hello.Version)
	case hello.From == 0 && hello.Purpose == callPurpose:
		return serve, nil
	case m.highest == 0:
		m.caller = hello.Address
		fallthrough
	case serve == nil:
		return nil, codec.Errorf(codec.CodeBusy, "the node is starting")
	case hello.Cluster != m.cluster:
		return nil, codec.Errorf(codec.CodeConflict, "the two nodes belong to different clusters")
	case hello.To != m.self:
		return nil, codec.Errorf(codec.CodeConflict, "this is node %d, and node %d was asked for", m.self, hello.To)
	case p == nil && (hello.From <= m.highest || hello.Address == ""):
		return nil, codec.Errorf(codec.CodeNotFound, "node %d is no member of the cluster", hello.From)
	case p != nil && p.up && hello.Run != p.run:
		return nil, codec.Errorf(codec.CodeConflict, "another process is up as node %d, at %s; a copy of a node's data directory cannot run beside it", p.id, p.address)
	case p == nil, !p.up && hello.Address != "": // one that has moved may be needed to record that
		p = m.meet(hello.From, hello.Address)
	}
	c.Peer = p.id
	c.endWith(p.contact)
	return serve, nil
}
