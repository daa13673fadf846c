package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// Each password of a link has this word, which no URL spells otherwise.
const relaySecret = "sesame"

// newGuardedCrossing has the user "u" at the far broker, who may write "b".
func newGuardedCrossing(t *testing.T) (x *crossing, far *guarded) {
	t.Helper()
	rig.OwnTransport(t)
	t.Parallel()
	x = &crossing{t: t, far: startSite(t, engine.Config{})}
	x.near = startSite(t, engine.Config{Store: engine.StoreConfig{Dir: filepath.Join(t.TempDir(), "data")}})
	far = x.far.guard()
	rig.Check(t, far.root.AddUser(far.ctx, client.User{Name: "u", Write: allow("b")}, relaySecret+":1@/"))
	return x, far
}

// wantNoSecret checks a broker's list of links and its log, and some further texts.
func (s *site) wantNoSecret(secret string, texts ...string) {
	s.t.Helper()
	for _, l := range s.links() {
		texts = append(texts, fmt.Sprintf("%#v", l))
	}
	if all := strings.Join(texts, "\n"); strings.Contains(all, secret) || s.log.has(secret) {
		s.t.Errorf("%q is in the log, or in:\n%s", secret, all)
	}
}

func TestAWrongLoginIsAnErrorAtOnce(t *testing.T) {
	x, far := newGuardedCrossing(t)
	s, right := x.near, far.url("u", relaySecret+":1@/", "")
	for _, test := range []struct {
		to, remote string
		code       codec.Code
		reason     string
	}{
		{"c", right, client.ErrForbidden, "write"},
		{"b", right + "other", client.ErrForbidden, "may not use the namespace"},
		{"b", "gannet://" + far.Addr(), client.ErrForbidden, "has users"},
		{"b", far.url("u", relaySecret, ""), client.ErrForbidden, "wrong password"},
		{"b", "gannet://u:" + relaySecret + "%zz@" + far.Addr(), client.ErrOutOfRange, "URL"},
	} {
		_, err := s.c.AddLink(s.ctx, client.Link{From: "a", To: test.to, Remote: test.remote})
		wantRefusal(t, err, test.code, test.reason)
		s.wantNoSecret(relaySecret, fmt.Sprint(err))
	}
	wantEqual(t, "links", len(s.links()), 0)
}

func TestANewPasswordKeepsTheBacklog(t *testing.T) {
	x, far := newGuardedCrossing(t)
	s := x.near
	withPassword := func(suffix string) client.Link {
		return client.Link{From: "a", To: "b", Remote: far.url("u", relaySecret+suffix, "")}
	}
	added, err := s.c.AddLink(s.ctx, withPassword(":1@/"))
	rig.Check(t, err)
	s.restart()
	s.store("a", 0, 3, 8)
	x.wantCrossed(rig.Span(0, 3))

	rig.Check(t, far.root.SetUser(far.ctx, client.User{Name: "u", Write: allow("b")}, relaySecret+"2"))
	s.awaitLinkState(client.LinkDown)
	s.store("a", 3, 6, 8)
	wantRefusal(t, errorOf(s.c.SetLink(s.ctx, withPassword("3"))), client.ErrForbidden, "wrong password")
	conflict := errorOf(s.c.AddLink(s.ctx, withPassword("2")))
	wantError(t, "the same ends with another login", conflict, client.ErrConflict)
	s.wantNoSecret(relaySecret, fmt.Sprintf("%#v", added), fmt.Sprint(conflict))
	rig.Check(t, errorOf(s.c.SetLink(s.ctx, withPassword("2"))))
	x.wantCrossed(rig.Span(0, 6))
	s.restart()
	s.awaitLinkState(client.LinkUp)
	s.wantNoSecret(relaySecret)
	x.far.wantNoSecret(relaySecret)

	dir, err := os.Stat(s.Config.Store.Dir)
	rig.Check(t, err)
	wantEqual(t, "the mode of the data directory", dir.Mode().Perm(), 0o700)
	rig.Check(t, s.c.RemoveLink(s.ctx, client.Link{From: "a", To: "b", Remote: "gannet://" + far.Addr()}))
}

func TestALinkUsesItsOwnAuthorityAndCertificate(t *testing.T) {
	rig.OwnTransport(t)
	near := newSite(t, engine.StoreConfig{})
	authority, stranger := rig.NewAuthority(t), rig.NewAuthority(t)
	config := engine.Config{TLS: authority.Broker()}
	config.TLS.ClientCAFile = authority.File
	far := rig.Broker(t, config)
	for _, u := range []client.User{{Name: "reader", Read: allow("b")}, {Name: "relay", Write: allow("b")}} {
		u.Certificate = true
		rig.Check(t, far.Accounts().AddUser(near.ctx, u, ""))
	}
	linkWith := func(trusted, issuer *rig.Authority, name string) client.Link {
		cert, key := issuer.Issue(name)
		return client.Link{From: "a", To: "b", Remote: "gannet+tls://" + far.Addr(), TLS: client.LinkTLS{CA: textOf(t, trusted.File), Cert: textOf(t, cert), Key: textOf(t, key)}}
	}
	good := linkWith(authority, authority, "relay")
	for name, l := range map[string]client.Link{
		"another authority":     linkWith(stranger, authority, "relay"),
		"a stranger's":          linkWith(authority, stranger, "relay"),
		"an unknown user's":     linkWith(authority, authority, "nobody"),
		"no certificate":        {From: "a", To: "b", Remote: good.Remote, TLS: client.LinkTLS{CA: good.TLS.CA}},
		"the system's":          {From: "a", To: "b", Remote: good.Remote},
		"a certificate, no key": {From: "a", To: "b", Remote: good.Remote, TLS: client.LinkTLS{CA: good.TLS.CA, Cert: good.TLS.Cert}},
		"no TLS":                {From: "a", To: "b", Remote: "gannet://" + far.Addr()},
	} {
		if info, err := near.c.AddLink(near.ctx, l); err == nil {
			t.Fatalf("%s: got %+v", name, info)
		}
	}

	near.addLink(good)
	near.restart()
	wantEqual(t, "the listed settings", near.awaitLinkState(client.LinkUp).TLS, client.LinkTLS{})
	reader := rig.Connect(t, good.Remote, client.TLS(authority.Client("reader")))
	inEachMode(t, func(mode client.PublishOption) {
		in := rig.Subscribe(t, reader, "b")
		near.emit(mode, "a", 0, 100, 100)
		near.emit(mode, "a", 100, 102, 100_000)
		wantAll(t, in, rig.Span(0, 102))
	})
	near.wantNoSecret(strings.Split(good.TLS.Key, "\n")[2])
}
