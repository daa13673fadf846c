package engine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/engine/internal/auth"
	"github.com/gannetmq/gannet/engine/internal/catalog"
)

// The HTTP server is a client inside the broker's process. It has a user's password checked
// once, and then gets connections over socket pairs that are logged in from the start.

// backOffice is the broker as that server sees it.
type backOffice Broker

func (b *backOffice) HasUsers() bool { return b.accounts.catalog.HasUsers() }

func (b *backOffice) Alive() { (*Broker)(b).onEachLoop(func(*loop) {}) }

func (b *backOffice) Ready() (err error) {
	if b.life.Err() != nil {
		return errShuttingDown
	}
	if (*Broker)(b).isNode() {
		if err := b.node.Obstacle(); err != nil {
			return err
		}
	}
	(*Broker)(b).withStore(func(c storage) { err = c.Obstacle() })
	return err
}

func (b *backOffice) LogIn(ctx context.Context, peer netip.AddrPort, user, password string) (admin.Login, error) {
	user = cmp.Or(user, codec.Anonymous)
	in := insider{broker: (*Broker)(b), account: b.accounts.catalog.Account(user), peer: peer.Addr().Unmap()}
	if in.account != nil {
		in.hash = in.account.Grant().Hash
	}
	if user == codec.Anonymous && password == "" {
		if in.account == nil {
			return nil, codec.Errorf(codec.CodeLogin, "this broker has users; give a user name and a password")
		}
		return in, nil
	}
	if max(len(user), len(password)) > codec.MaxNameBytes {
		return nil, errWrongLogin
	}
	switch err := b.accounts.gate.Check(ctx, in.peer, user, password, in.hash); {
	case errors.Is(err, auth.ErrWrong):
		b.config.Logger.Warn("refused a login over HTTP", "peer", peer.String(), "error", wrongLogin(user, in.account != nil))
		return nil, errWrongLogin
	case err != nil:
		return nil, errLoginBusy
	}
	return in, nil
}

// insider is a user who has logged in over HTTP.
type insider struct {
	broker  *Broker
	account *catalog.Account
	// hash is that of the password which it has given.
	hash string
	peer netip.Addr
}

func (in insider) User() string { return in.account.Name }

func (in insider) Role() (admin.Role, error) {
	grant, err := in.grant()
	if err != nil {
		return "", err
	}
	return in.broker.roleOf(grant, true), nil
}

func (in insider) Namespaces() []codec.Namespace { return in.account.Grant().Namespaces }

// grant returns the user's newest, as long as the login holds.
func (in insider) grant() (*catalog.Grant, error) {
	grant := in.account.Grant()
	return grant, checkCredentials(grant, grant.Hash == in.hash)
}

func (in insider) Connect(ctx context.Context, namespace codec.Namespace, options ...client.ConnectOption) (*client.Conn, error) {
	if err := namespace.Check(); err != nil {
		return nil, err
	}
	open := func(context.Context) (net.Conn, error) { return in.open(namespace) }
	return client.Connect(ctx, "localhost", append(options, client.Dialer(open), client.NoReconnect(), client.Name("http"))...)
}

// open returns the far end of a socket pair, whose near end is a connection of the user's.
func (in insider) open(namespace codec.Namespace) (net.Conn, error) {
	b := in.broker
	b.running.RLock() // so that the loop takes it
	defer b.running.RUnlock()
	if b.life.Err() != nil {
		return nil, errShutDown
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	a := b.newArrival(native)
	a.conn.inside = &inside{in, namespace}
	if err := a.enroll(near); err != nil {
		return nil, errors.Join(err, far.Close())
	}
	return far, nil
}

// inside is what a connection of the HTTP server's has in place of a login.
type inside struct {
	insider
	namespace codec.Namespace
}

func (c *conn) admitInsider(hello codec.Hello) error {
	grant, err := c.inside.grant()
	if err != nil {
		return err
	}
	hello.Group, hello.Product = c.inside.namespace.Group, c.inside.namespace.Product
	return c.admit(&login{hello, c.inside.account, grant})
}

// dismissLookers ends the HTTP server's tails and peeks. They are owed nothing, so no shutdown waits for their readers.
func (l *loop) dismissLookers() {
	for c := range l.conns {
		if c.inside != nil && len(c.subscriptions) > 0 {
			if c.fail(errShutDown); c.state != closed {
				c.hangUp()
			}
		}
	}
}

// insideStream has the address of the HTTP client as its peer.
type insideStream struct {
	tcpStream
	address netip.Addr
}

func (s insideStream) peer() netip.AddrPort { return netip.AddrPortFrom(s.address, 0) }
