package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/engine/internal/auth"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

var (
	errWrongLogin  = codec.Errorf(codec.CodeLogin, "unknown user or wrong password")
	errNoAnonymous = codec.Errorf(codec.CodeLogin, "this broker has users; log in as one, with gannet://user:password@host")
	errLoginBusy   = codec.Errorf(codec.CodeLoginBusy, "the password was not checked, as too many logins wait or have failed; try again")
	errNeedsTLS    = codec.Errorf(codec.CodeNeedsTLS, "this broker takes only gannet+tls://")
)

// login is a HELLO frame on its way to an answer.
type login struct {
	codec.Hello
	// account is nil for an unknown user. Grant is its own at the time of the frame.
	account *catalog.Account
	grant   *catalog.Grant
}

func (c *conn) hello(frame codec.Frame) error {
	hello, err := codec.ParseHello(frame)
	if err != nil {
		return err
	}
	return c.logIn(hello)
}

func (c *conn) logIn(hello codec.Hello) error {
	l := c.loop
	if c.name = hello.Name; c.inside != nil {
		return c.admitInsider(hello)
	}
	if s, isStream := c.socket.(stream); isStream && s.secured() == nil && l.config.TLS.required() {
		return errNeedsTLS
	}
	holder, accounts := c.certificateHolder(), l.broker.accounts.catalog
	if a := accounts.Account(holder); a != nil && hello.Password == "" && cmp.Or(hello.User, holder) == holder {
		if grant := a.Grant(); grant.Certificate {
			c.byCertificate = true
			return c.admit(&login{hello, a, grant})
		}
	}
	hello.User = cmp.Or(hello.User, codec.Anonymous)
	in := &login{Hello: hello, account: accounts.Account(hello.User)}
	if in.account != nil {
		in.grant = in.account.Grant()
	}
	switch {
	case l.refusing:
		return errShutDown
	case hello.User != codec.Anonymous || hello.Password != "":
		c.checkPassword(in)
		return nil
	case in.account == nil && holder != "":
		return codec.Errorf(codec.CodeLogin, "no password was given, and there is no user %.255q who logs in by certificate", holder)
	case in.account == nil:
		return errNoAnonymous
	}
	return c.admit(in)
}

// certificateHolder returns the common name of a verified client certificate, or "".
func (c *conn) certificateHolder() string {
	if s, ok := c.socket.(stream); ok && s.secured() != nil {
		if chains := s.secured().ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0].Subject.CommonName
		}
	}
	return ""
}

func (c *conn) checkPassword(in *login) {
	source, hash := c.socket.peer().Addr(), ""
	if in.account != nil {
		hash = in.grant.Hash
	}
	c.state = checking
	c.aside(func(ctx context.Context) func() {
		err := c.loop.broker.accounts.gate.Check(ctx, source, in.User, in.Password, hash)
		return func() {
			if err := c.checked(in, err); err != nil {
				c.fail(err)
			}
		}
	})
}

// wrongLogin is errWrongLogin for the log, which alone tells an unknown user from a wrong password.
func wrongLogin(user string, known bool) error {
	cause := auth.ErrWrong
	if !known {
		cause = errors.New("unknown user")
	}
	return fmt.Errorf("%w (%w, for %q)", errWrongLogin, cause, user)
}

// checked takes the verdict on a password.
func (c *conn) checked(in *login, verdict error) error {
	switch l := c.loop; {
	case errors.Is(verdict, auth.ErrWrong):
		refusal := wrongLogin(in.User, in.account != nil)
		if c.state != checking {
			c.log().Warn("a client has left before its refusal", "error", refusal)
		}
		return refusal
	case c.state != checking:
		return nil
	case l.broker.life.Err() != nil:
		return errShutDown
	case verdict != nil:
		if l.now >= l.nextBusyWarning {
			l.nextBusyWarning = l.now + denialPeriod
			c.log().Warn("putting logins off, as too many wait or have failed", "user", in.User)
		}
		return errLoginBusy
	}
	return c.admit(in)
}

// admit opens the connection of a user who has proved who it is.
func (c *conn) admit(in *login) (err error) {
	l, b := c.loop, c.loop.broker
	if l.refusing {
		return errShutDown
	}
	namespace, grant := codec.Namespace{Group: in.Group, Product: in.Product}, in.account.Grant()
	if err := c.checkLogin(in.grant, grant, namespace); err != nil {
		return err
	}
	if c.session, err = c.enter(in.account, namespace); err != nil {
		return err
	}
	c.state, c.grant, c.keepalive, c.packetBytes, c.instance = open, grant, in.Keepalive, in.PacketBytes, in.Instance
	l.unlockRoutes()
	if c.namespace = b.table.Open(namespace); c.mqtt != nil {
		return c.mqtt.admitted()
	}
	c.window, c.welcomedAt, c.lastRead, c.lastHeard = queue.NewWindow(l.now), l.now, l.now, l.now
	if !grant.Writes.AllowsAll() {
		c.sendRules()
	}
	c.sendNodes()
	c.put(codec.Welcome{Connection: c.id, MaxPayloadBytes: l.config.MaxPayloadBytes}.Append(c.reserveControl()))
	c.sendOrdered()
	c.sendCredit()
	return nil
}

// enter counts the connection towards its limits. One of the HTTP server's counts for none, so that
// an operator gets in when they are reached, and an expired licence keeps out only members.
func (c *conn) enter(account *catalog.Account, namespace codec.Namespace) (catalog.Session, error) {
	b := c.loop.broker
	licensed, err := b.trust.Load().licences.Admits(namespace, time.Now())
	switch {
	case err != nil && (c.inside == nil || b.roleOf(account.Grant(), true) == admin.Member):
		return catalog.Session{}, codec.Errorf(codec.CodeLicence, "%v", err)
	case c.inside != nil:
		return b.accounts.catalog.Visit(account, namespace), nil
	}
	return b.accounts.catalog.Enter(account, namespace, licensed)
}

// checkLogin reports why a login that was proved under one grant does not hold under another.
func (c *conn) checkLogin(then, now *catalog.Grant, namespace codec.Namespace) error {
	err := checkCredentials(now, c.byCertificate && now.Certificate || !c.byCertificate && now.Hash == then.Hash)
	if err == nil && (!now.Admits(namespace) || route.IsLinkSpace(namespace)) {
		return codec.Errorf(codec.CodeLogin, "the user %q may not use the namespace %q", now.Name, namespace)
	}
	return err
}

func checkCredentials(now *catalog.Grant, unchanged bool) error {
	switch {
	case now.Revoked && now.Name == codec.Anonymous:
		return errNoAnonymous
	case now.Revoked:
		return codec.Errorf(codec.CodeLogin, "the user %q has been removed", now.Name)
	case !unchanged:
		return codec.Errorf(codec.CodeLogin, "the credentials of the user %q have been changed", now.Name)
	}
	return nil
}
