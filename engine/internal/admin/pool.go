package admin

import (
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// pool keeps connections to the broker between calls. A call has one to itself,
// so a publish that is being paced holds up no other.
type pool struct {
	mu sync.Mutex
	// idle has the last used last.
	idle []*idleConn
	// closing counts them until they are taken or closed.
	closing sync.WaitGroup
}

type connKey struct {
	login     Login
	namespace codec.Namespace
}

type idleConn struct {
	key    connKey
	conn   *client.Conn
	expiry *time.Timer
}

// take returns nil if it has none.
func (p *pool) take(key connKey) *client.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, idle := range slices.Backward(p.idle) {
		if idle.key == key && idle.conn.Err() == nil && idle.expiry.Stop() {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.closing.Done()
			return idle.conn
		}
	}
	return nil
}

func (p *pool) put(key connKey, conn *client.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trim(maxIdleConns - 1)
	idle := &idleConn{key: key, conn: conn}
	p.closing.Add(1)
	idle.expiry = time.AfterFunc(idleTime, func() {
		defer p.closing.Done()
		p.mu.Lock()
		p.idle = slices.DeleteFunc(p.idle, func(other *idleConn) bool { return other == idle })
		p.mu.Unlock()
		_ = conn.Close()
	})
	p.idle = append(p.idle, idle)
}

// trim has all but the last so many expire now.
func (p *pool) trim(keep int) {
	surplus := max(len(p.idle)-keep, 0)
	for _, idle := range p.idle[:surplus] {
		if idle.expiry.Stop() {
			idle.expiry.Reset(0)
		}
	}
	p.idle = slices.Delete(p.idle, 0, surplus)
}

func (p *pool) close() {
	p.mu.Lock()
	p.trim(0)
	p.mu.Unlock()
	p.closing.Wait()
}

// use lends f a connection of the caller's. One that may have work left over is not used again.
func (c *call) use[T any](f func(*client.Conn) (T, error)) (result T, err error) {
	key := connKey{c.login, c.namespace()}
	conn := c.server.pool.take(key)
	if conn == nil {
		if conn, err = c.connect(); err != nil {
			return result, err
		}
	}
	if result, err = f(conn); c.ctx.Err() == nil && conn.Err() == nil {
		c.server.pool.put(key, conn)
	} else {
		_ = conn.Close()
	}
	return result, err
}

func (c *call) connect(options ...client.ConnectOption) (*client.Conn, error) {
	return c.login.Connect(c.ctx, c.namespace(), options...)
}

func (c *call) namespace() (n codec.Namespace) {
	if c.query.namespace != nil {
		return *c.query.namespace
	}
	if c.role == Member {
		if own := c.login.Namespaces(); len(own) > 0 && !slices.Contains(own, n) {
			return own[0]
		}
	}
	return n
}
