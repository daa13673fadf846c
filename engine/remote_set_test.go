package engine_test

import (
	"os"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func textOf(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	rig.Check(t, err)
	return string(text)
}

func TestSettingALinkKeepsTheLoginThatIsNotGiven(t *testing.T) {
	x, far := newGuardedCrossing(t)
	s := x.near
	s.addLink(client.Link{From: "a", To: "b", Remote: far.url("u", relaySecret+":1@/", "")})
	listed := s.onlyLink().Remote
	info, err := s.c.SetLink(s.ctx, x.ends("a", "b", 5))
	rig.Check(t, err)
	wantEqual(t, "the link", info.Link, client.Link{From: "a", To: "b", Cost: 5, Remote: listed})
	s.restart()
	s.store("a", 0, 3, 8)
	s.awaitLinkCounts(linkCounts{taken: 3})
	wantAll(t, rig.Subscribe(t, far.root, "b", client.FromStart()), rig.Span(0, 3))
}

func TestSettingALinkKeepsTLSAndTheCertificatesThatAreNotGiven(t *testing.T) {
	rig.OwnTransport(t)
	s, authority := newSite(t, engine.StoreConfig{}), rig.NewAuthority(t)
	config := engine.Config{TLS: authority.Broker()}
	config.TLS.ClientCAFile = authority.File
	far := rig.Broker(t, config)
	rig.Check(t, far.Accounts().AddUser(s.ctx, client.User{Name: "relay", Certificate: true, Write: allow("b")}, ""))
	certFile, keyFile := authority.Issue("relay")
	ca, cert, key := textOf(t, authority.File), textOf(t, certFile), textOf(t, keyFile)
	secure := "gannet+tls://" + far.Addr()
	s.addLink(client.Link{From: "a", To: "b", Remote: secure, TLS: client.LinkTLS{CA: ca, Cert: cert, Key: key}})
	for _, l := range []client.Link{
		{Remote: secure, TLS: client.LinkTLS{CA: ca}},
		{Remote: secure, TLS: client.LinkTLS{Cert: cert, Key: key}},
		{Remote: secure},
		{Remote: "gannet://" + far.Addr()},
		{Remote: far.Addr()},
	} {
		l.From, l.To = "a", "b"
		info, err := s.c.SetLink(s.ctx, l)
		rig.Check(t, err)
		wantEqual(t, "after setting "+l.Remote, []string{string(info.State), info.Remote}, []string{string(client.LinkUp), secure})
	}
	distrusting := client.Link{From: "a", To: "b", Remote: secure, TLS: client.LinkTLS{CA: textOf(t, rig.NewAuthority(t).File)}}
	wantError(t, "another authority", errorOf(s.c.SetLink(s.ctx, distrusting)), client.ErrForbidden)
	s.restart()
	s.store("a", 0, 3, 8)
	s.awaitLinkCounts(linkCounts{taken: 3})
}

func TestSettingALinkAsItIsListedKeepsItsPassword(t *testing.T) {
	x, far := newGuardedCrossing(t)
	s := x.near
	s.addLink(client.Link{From: "a", To: "b", Remote: far.url("u", relaySecret+":1@/", "")})
	info, err := s.c.SetLink(s.ctx, s.onlyLink().Link)
	if rig.Check(t, err); rig.Nodes(t) > 1 { // the answer does not wait for the other nodes to connect
		info = s.awaitLinkState(client.LinkUp)
	}
	wantEqual(t, "the state", info.State, client.LinkUp)
}
