package mesh

import (
	"context"
	"time"
)

const (
	pulsePurpose = "pulse"
	pulseEvery   = 200 * time.Millisecond
	// SilenceLimit is how long a peer may not answer before all connections with it are closed.
	SilenceLimit = 3 * time.Second
)

// peer is another node.
type peer struct {
	id      ID
	address string
	// up says that it answers, and run which of its processes.
	up  bool
	run string
	// life ends when it is no longer a member, and contact each time that it is lost.
	life, contact context.Context
	leave, lose   context.CancelFunc
	// lastEcho is the newest connection on which it sends its pulse.
	lastEcho *Conn
	// idle has connections that wait for a call.
	idle chan *Conn
}

// meet makes a peer, or gives it a new address. The caller holds the lock.
func (m *Mesh) meet(id ID, address string) *peer {
	p := m.peers[id]
	if p != nil {
		p.address = address
		return p
	}
	p = &peer{id: id, address: address, idle: make(chan *Conn, idleCalls)}
	p.life, p.leave = context.WithCancel(m.life)
	p.contact, p.lose = context.WithCancel(p.life)
	m.peers[id] = p
	for purpose, serve := range m.kept {
		m.keep(p, purpose, serve)
	}
	return p
}

// cutOff closes all connections with the peer of one, unless that has been done since it was opened.
// The caller holds the lock.
func (m *Mesh) cutOff(c *Conn) {
	if p := m.peers[c.Peer]; p != nil && p.contact == c.contact {
		p.lose()
		p.contact, p.lose = context.WithCancel(p.life)
	}
}

// pulse counts a peer as up while it sends each byte back.
func (m *Mesh) pulse(c *Conn) {
	m.setUp(c, true)
	defer m.setUp(c, false)
	for beat, ticks := make([]byte, 1), time.Tick(pulseEvery); ; {
		if _, err := c.Write(beat); err != nil || !c.awaitBeat(beat) {
			return
		}
		select {
		case <-ticks:
		case <-c.Done():
			return
		}
	}
}

func (m *Mesh) echo(c *Conn) {
	m.mu.Lock()
	if p := m.peers[c.Peer]; p != nil {
		p.lastEcho = c
	}
	m.mu.Unlock()
	for beat := make([]byte, 1); c.awaitBeat(beat); {
		_, _ = c.Write(beat) // if it fails, so does the next read
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[c.Peer]; p != nil && p.lastEcho == c {
		m.cutOff(c)
	}
}

func (c *Conn) awaitBeat(beat []byte) bool {
	_ = c.SetReadDeadline(time.Now().Add(SilenceLimit)) // if it fails, so does the read
	_, err := c.Read(beat)
	return err == nil
}

func (m *Mesh) setUp(c *Conn, up bool) {
	m.mu.Lock()
	if p := m.peers[c.Peer]; p != nil {
		p.up, p.run = up, c.run
	}
	if !up {
		m.cutOff(c)
	}
	watchers := m.watchers
	m.mu.Unlock()
	for _, tell := range watchers {
		tell(c.Peer, up)
	}
}
