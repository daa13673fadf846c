// Package mesh connects the nodes of a cluster. It knows who they are and which
// of them answer, and nothing of what they say. Each purpose has TCP connections
// of its own, so that bulk never stands in front of a heartbeat.
//
//	dial.go, accept.go   the two ends of a greeting
//	peer.go              who is up
//	conn.go, line.go     a connection, and messages on it
//	call.go              requests and answers
package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/gannetmq/gannet/internal/tcp"
)

// ID names a node. It is never 0, and each new node has a higher one than any before it.
type ID uint32

// Founder is the first node of each cluster.
const Founder ID = 1

// Config is a mesh's settings.
type Config struct {
	Listen string
	// TLS, unless nil, is for both ends of a connection, and must verify the other.
	TLS *tls.Config
	// Dial, unless nil, opens the sockets.
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	Logger *slog.Logger
}

// Mesh is a node's end of all its connections. It is safe for concurrent use.
type Mesh struct {
	config   Config
	listener net.Listener
	life     context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup
	run      string

	// mu guards the rest, and what peers have.
	mu      sync.Mutex
	cluster string
	self    ID
	// address is this node's as the others know it, and highest the newest ID that has been a member.
	address string
	highest ID
	// caller is the address of the last node that has called before this one knew of any.
	caller   string
	peers    map[ID]*peer
	accepted map[string]func(*Conn)
	kept     map[string]func(*Conn)
	handlers map[string]handler
	watchers []func(ID, bool)
}

// Listen opens the cluster port. Until Identify, only CallAddress gets through, in either direction.
func Listen(config Config) (*Mesh, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Dial == nil {
		config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Control: tcp.Control}).DialContext(ctx, "tcp", address)
		}
	}
	listener, err := (&net.ListenConfig{Control: tcp.Control}).Listen(context.Background(), "tcp", config.Listen)
	if err != nil {
		return nil, err
	}
	m := &Mesh{config: config, listener: listener, run: rand.Text(), peers: map[ID]*peer{}, handlers: map[string]handler{}}
	m.life, m.end = context.WithCancel(context.Background())
	m.accepted = map[string]func(*Conn){pulsePurpose: m.echo, callPurpose: m.answerCalls}
	m.kept = map[string]func(*Conn){pulsePurpose: m.pulse}
	m.workers.Go(m.acceptUntilClosed)
	return m, nil
}

// Close ends all connections, and waits for the functions that serve them.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	_ = m.listener.Close() // fails only when called again
	m.workers.Wait()
}

// Addr returns the host and port that it listens on.
func (m *Mesh) Addr() string { return m.listener.Addr().String() }

// Run returns what tells this process from any other.
func (m *Mesh) Run() string { return m.run }

// Identify says who this node is. It is called once, before SetPeers.
func (m *Mesh) Identify(cluster string, self ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster, m.self = cluster, self
}

// Self returns this node, or 0 before Identify.
func (m *Mesh) Self() ID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self
}

// Caller returns the address of a node that has taken this one for a member before it was told of any, or "".
func (m *Mesh) Caller() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.caller
}

// SetPeers gives the address of each member, this node included. A newer node than any
// of these is taken at its word when it calls, since this one may be the last to hear of it.
func (m *Mesh) SetPeers(addresses map[ID]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, address := range addresses {
		if m.highest = max(m.highest, id); id == m.self {
			m.address = address
		} else {
			m.meet(id, address)
		}
	}
	for id, p := range m.peers {
		if _, stays := addresses[id]; !stays && id <= m.highest {
			p.leave()
			delete(m.peers, id)
		}
	}
}

// Peers returns the other nodes, up or not.
func (m *Mesh) Peers() []ID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.peers))
}

// WithEachUp calls f for this node and all others that are up, side by side, and waits.
func (m *Mesh) WithEachUp(f func(ID)) {
	var calls sync.WaitGroup
	for _, id := range append(m.Peers(), m.Self()) {
		if m.IsUp(id) {
			calls.Go(func() { f(id) })
		}
	}
	calls.Wait()
}

// Accept has serve called, on a goroutine of its own, for each connection that a node
// opens for a purpose. The connection is closed when that returns.
func (m *Mesh) Accept(purpose string, serve func(*Conn)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accepted[purpose] = serve
}

// Keep opens a connection to each peer, now and later, and another whenever serve has returned.
func (m *Mesh) Keep(purpose string, serve func(*Conn)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept[purpose] = serve
	for _, p := range m.peers {
		m.keep(p, purpose, serve)
	}
}

// Watch has f told whenever a peer comes up or goes down, in order for each peer. It must not block.
func (m *Mesh) Watch(f func(id ID, up bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers = append(m.watchers, f)
}

// IsUp reports whether a node answers. This one does.
func (m *Mesh) IsUp(id ID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return id == m.self || m.peers[id] != nil && m.peers[id].up
}
