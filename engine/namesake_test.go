package engine_test

import (
	"errors"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var mayDoAll = client.User{Name: "u", Read: codec.AllowAll(), Write: codec.AllowAll()}

func TestANamesakeStartsWithNothing(t *testing.T) {
	replace := func(g *guarded, accounts *engine.Accounts) {
		rig.Check(g.t, errors.Join(accounts.RemoveUser(g.ctx, "u"), accounts.AddUser(g.ctx, mayDoAll, passwordOf("u"))))
	}
	for name, how := range map[string]func(*guarded){
		"at once": func(g *guarded) { replace(g, g.Accounts()) },
		"after a restart": func(g *guarded) {
			replace(g, g.Accounts())
			g.Restart()
		},
		"offline": func(g *guarded) { // which leaves the store as a crash right after the removal does
			rig.Alone(g.t, "it works on the data directory")
			g.Stop()
			accounts, err := engine.OpenAccounts(g.Config.Store.Dir)
			rig.Check(g.t, err)
			replace(g, accounts)
			rig.Check(g.t, accounts.Close())
			g.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t, engine.Config{})
			old := g.add(mayDoAll)
			rig.Check(t, old.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.>"}}))
			rig.Check(t, errorOf(old.AddLink(g.ctx, client.Link{From: "in", To: "out"})))
			rig.Check(t, old.Publish(g.ctx, "jobs", []byte("old"), persistent, queued, client.Key("k")))
			g.send([]string{"md.old"}, 0, persistent)
			how(g)

			g.root = g.as("root")
			u := g.as("u")
			durables, err := u.Durables(g.ctx)
			rig.Check(t, err)
			links, err := u.Links(g.ctx)
			rig.Check(t, err)
			info, err := u.User(g.ctx, "u")
			rig.Check(t, err)
			wantEqual(t, "its durables, links and bytes", []int{len(durables), len(links), int(info.Usage.StoredBytes)}, []int{0, 0, 0})

			in := rig.Subscribe(t, u, "md.>", client.Durable("d"))
			g.send([]string{"md.new"}, 0, persistent)
			wantEqual(t, "what its durable gets", payloads(in.All()), []string{"md.new"})
			rig.Check(t, u.Publish(g.ctx, "jobs", []byte("new"), persistent, queued, client.Key("k")))
			wantEqual(t, "the jobs", payloads(rig.Subscribe(t, g.root, "jobs").Await(2)), []string{"old", "new"})
			links, err = g.root.Links(g.ctx)
			rig.Check(t, err)
			wantEqual(t, "the link", []string{links[0].Owner, string(links[0].State)}, []string{"u (removed)", string(client.LinkForbidden)})
		})
	}
}

func TestADurableGoesWithItsUserAndSaysWhatItWasOwed(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(mayDoAll)
	rig.Check(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.>"}}))
	rig.Check(t, g.root.PutDurable(g.ctx, client.DurableConfig{Name: "stays", Filters: []string{"other"}}))
	notices := rig.Subscribe(t, g.root, "failed")
	g.send([]string{"md.a", "other"}, 0, persistent, client.NotifyFailure("failed"))
	rig.Check(t, g.root.RemoveUser(g.ctx, "u"))

	durables, err := g.root.Durables(g.ctx)
	rig.Check(t, err)
	wantEqual(t, "the durables", len(durables), 1)
	notice, err := client.ParseNotice(notices.Await(1)[0])
	rig.Check(t, err)
	wantEqual(t, "the notice", notice.Subject, "md.a")
	g.awaitLog(`name=d user="u (removed)" owed=1`)
	wantEqual(t, "what the other is owed", g.owed(), 1)
}
