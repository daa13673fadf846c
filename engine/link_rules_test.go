package engine_test

import (
	"cmp"
	"fmt"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// guard gives a site the administrator "root", as whom its client then connects.
func (s *site) guard() *guarded {
	s.t.Helper()
	rig.Check(s.t, s.c.Close())
	rig.Check(s.t, s.Accounts().AddUser(s.ctx, client.User{Name: "root", Read: codec.AllowAll(), Write: codec.AllowAll()}, passwordOf("root")))
	g := &guarded{Site: s.Site, t: s.t, ctx: s.ctx, log: s.log}
	g.root = g.as("root")
	s.c = g.root
	return g
}

// restartGuarded is restart for a site that has users.
func (s *site) restartGuarded(g *guarded) {
	s.t.Helper()
	_ = s.c.Close() // which repeats the refusals that the test has seen
	s.Restart()
	g.root = g.as("root")
	s.c = g.root
}

// linker may link "md.>" to "out.>", though not all of either.
var linker = client.User{Name: "u", Read: noSecrets, Write: client.Rules{Allow: []string{"out.>"}, Deny: []string{"out.locked"}}}

func TestMakingALinkNeedsRightsAtBothEnds(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(linker)
	for _, l := range []client.Link{
		{From: "fx.a", To: "out.a"}, {From: "md.secret.>", To: "out.>"}, {From: "out.a", To: "md.a"},
		{From: "md.a", To: "md.b"}, {From: "md.>", To: "out.locked"},
		{From: "md.a", To: "out.a", Remote: g.url("root", passwordOf("root"), "other")},
	} {
		wantError(t, l.From+" to "+l.To, errorOf(u.AddLink(g.ctx, l)), client.ErrForbidden)
	}
	info, err := u.AddLink(g.ctx, client.Link{From: "md.>", To: "out.>"})
	if err != nil || info.Owner != "u" || info.State != client.LinkUp {
		t.Errorf("got %+v, %v", info, err)
	}
	ruleless := g.add(client.User{Name: "admin", Admin: true})
	wantError(t, "an administrator without rules", errorOf(ruleless.AddLink(g.ctx, client.Link{From: "a", To: "b"})), client.ErrForbidden)
}

func TestAUserManagesOnlyItsOwnLinks(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	limited := linker
	limited.Limits.Subscriptions = 2
	u := g.add(limited)
	linkOf := func(name string) client.Link { return client.Link{From: "md." + name, To: "out." + name} }
	sources := func(c *client.Conn) (names []string) {
		all, err := c.Links(g.ctx)
		rig.Check(t, err)
		for _, l := range all {
			names = append(names, l.From)
		}
		return names
	}
	rig.Check(t, errorOf(g.root.AddLink(g.ctx, linkOf("root"))))
	rig.Subscribe(t, u, "md.a") // which counts apart from links
	rig.Check(t, errorOf(u.AddLink(g.ctx, linkOf("1"))))
	rig.Check(t, errorOf(u.AddLink(g.ctx, linkOf("2"))))
	wantError(t, "past the limit", errorOf(u.AddLink(g.ctx, linkOf("3"))), client.ErrTooManySubscriptions)
	rig.Check(t, errorOf(u.SetLink(g.ctx, linkOf("2"))))
	wantError(t, "setting another's", errorOf(u.SetLink(g.ctx, linkOf("root"))), client.ErrForbidden)
	wantError(t, "removing another's", u.RemoveLink(g.ctx, linkOf("root")), client.ErrForbidden)
	wantEqual(t, "the user's list", sources(u), []string{"md.1", "md.2"})
	wantEqual(t, "the administrator's", sources(g.root), []string{"md.1", "md.2", "md.root"})

	rig.Check(t, u.RemoveLink(g.ctx, linkOf("1")))
	rig.Check(t, g.root.RemoveLink(g.ctx, linkOf("2")))
	rig.Check(t, errorOf(u.AddLink(g.ctx, linkOf("3"))))
	wantEqual(t, "what is left", sources(g.root), []string{"md.3", "md.root"})
}

func TestALinkCarriesWhatItsOwnerMayAtTheTime(t *testing.T) {
	t.Parallel()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s, l := f.start(t, engine.Config{}), client.Link{From: "md.>", To: "out.>"}
			g := s.guard()
			u := g.add(linker)
			rig.Check(t, errorOf(u.AddLink(g.ctx, l)))
			rig.Check(t, u.Close())
			wantCrossing := func(state client.LinkState, want ...string) {
				t.Helper()
				inEachMode(t, func(mode client.PublishOption) {
					in := rig.Subscribe(t, g.root, "out.>")
					g.send([]string{"md.secret.x", "md.locked", "md.a"}, 0, mode)
					wantEqual(t, "what crossed", payloads(in.All()), want)
				})
				s.awaitLinkState(state)
			}
			restartIfDue := func() {
				if f.restarted {
					s.restartGuarded(g)
				}
			}
			restartIfDue()
			wantCrossing(client.LinkUp, "md.a")
			g.set(func(u *client.User) { u.Read = allow("fx.>") })
			wantCrossing(client.LinkForbidden)
			g.set(func(u *client.User) { u.Read = allow(">") })
			wantCrossing(client.LinkUp, "md.secret.x", "md.a")
			g.set(func(u *client.User) { u.Write = allow("in.>") })
			wantCrossing(client.LinkForbidden)
			g.set(func(u *client.User) { u.Write = allow("out.locked") })
			wantCrossing(client.LinkUp, "md.locked")
			g.set(func(u *client.User) { u.Namespaces = []client.Namespace{{Group: "other"}} })
			wantCrossing(client.LinkForbidden)
			g.set(func(u *client.User) { u.Namespaces = nil })
			wantCrossing(client.LinkUp, "md.locked")

			rig.Check(t, g.root.RemoveUser(g.ctx, "u"))
			restartIfDue()
			wantCrossing(client.LinkForbidden)
			rig.Check(t, errorOf(g.root.SetLink(g.ctx, l)))
			wantEqual(t, "the owner", s.onlyLink().Owner, "root")
			wantCrossing(client.LinkUp, "md.secret.x", "md.locked", "md.a")
		})
	}
}

func TestTheFirstUserInheritsTheLinks(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.addLink(client.Link{From: "a", To: "b"})
	s.guard()
	s.store("a", 0, 1, 8)
	wantMessages(t, "the copies", s.history("b"), []int{0})
	wantEqual(t, "the owner", s.onlyLink().Owner, "root")
}

func TestOfTwoUsersWhoAddALinkAtOnceOneSucceeds(t *testing.T) {
	g, all := newGuarded(t, engine.Config{}), codec.AllowAll()
	u := g.add(client.User{Name: "u", Read: all, Write: all})
	for n := range 20 {
		var (
			l        = client.Link{From: fmt.Sprint("a.", n), To: "b"}
			byU, err error
			adding   sync.WaitGroup
		)
		adding.Go(func() { _, byU = u.AddLink(g.ctx, l) })
		_, err = g.root.AddLink(g.ctx, l)
		if adding.Wait(); (byU == nil) == (err == nil) {
			t.Fatalf("they got %v and %v", byU, err)
		}
		wantError(t, "the later", cmp.Or(byU, err), client.ErrConflict)
	}
	in := rig.Subscribe(t, g.root, "b")
	for n := range 20 {
		publish(t, g.root, fmt.Sprint("a.", n), n, n+1, 8)
	}
	wantAll(t, in, rig.Span(0, 20))
}
