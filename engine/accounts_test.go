package engine_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/wal"
)

func TestAWrongPasswordAndAnUnknownUserGetTheSameError(t *testing.T) {
	rig.Alone(t, "it compares errors, which name the node")
	g := newGuarded(t, engine.Config{})
	wrong, unknown := g.login("root", "hunter2", ""), g.login("nobody", "hunter2", "")
	wantRefusal(t, wrong, client.ErrLogin, "unknown user or wrong password")
	wantEqual(t, "for an unknown user", unknown.Error(), wrong.Error())
	wantEqual(t, "without a password", g.login("root", "", "").Error(), wrong.Error())
	wantRefusal(t, g.login("", "", ""), client.ErrLogin, "this broker has users")
	g.awaitLog(`wrong password, for \"root\"`)
	g.awaitLog(`unknown user, for \"nobody\"`)

	g.add(client.User{Name: "u"})
	g.Stop()
	rig.Check(t, filepath.WalkDir(g.Config.Store.Dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("pass:w")) {
			t.Errorf("%s holds a password", path)
		}
		return err
	}))
	if g.log.has("hunter2") || g.log.has("pass:w") {
		t.Error("the log holds a password")
	}
}

func TestTheFirstUserTakesOver(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("old", "orders")
	s.store("orders", 0, 3, 8)
	bystander := s.connect(client.NoReconnect())
	rig.Check(t, s.c.AddUser(s.ctx, client.User{Name: "first", Read: allow(">")}, "pw"))
	for _, c := range []*client.Conn{s.c, bystander} {
		<-c.Done()
		wantRefusal(t, c.Err(), client.ErrLogin, "this broker has users")
	}

	s.Restart()
	s.c = rig.Connect(t, "gannet://first:pw@"+s.Addr())
	wantEqual(t, "the owner", s.durable("old").Owner, "first")
	wantAll(t, rig.Subscribe(t, s.c, "orders", client.Durable("old")), rig.Span(0, 3))
	wantRefusal(t, s.c.RemoveUser(s.ctx, "first"), client.ErrConflict, "last administrator")
	wantRefusal(t, s.c.SetUser(s.ctx, client.User{Name: "first"}, ""), client.ErrConflict, "last administrator")
	wantRefusal(t, s.c.AddUser(s.ctx, client.User{Name: "first"}, "x"), client.ErrConflict, "already")
	wantRefusal(t, s.c.AddUser(s.ctx, client.User{Name: "open"}, ""), client.ErrOutOfRange, "needs a password")
	wantRefusal(t, s.c.SetUser(s.ctx, client.User{Name: "first", Admin: true, Revision: 99}, ""), client.ErrConflict, "changed meanwhile")
	rig.Check(t, s.c.AddUser(s.ctx, client.User{Name: "second", Admin: true}, "pw"))
	rig.Check(t, s.c.RemoveUser(s.ctx, "first")) // is answered before its connection ends
}

func TestAnAddressBeyondLoopbackNeedsUsersOrLeave(t *testing.T) {
	rig.Alone(t, "it opens the data directory")
	ctx, config := rig.Context(t), engine.Config{Listen: ":0", Store: engine.StoreConfig{Dir: t.TempDir()}}
	offline := func(change func(*engine.Accounts) error) {
		accounts, err := engine.OpenAccounts(config.Store.Dir)
		rig.Check(t, err)
		rig.Check(t, change(accounts))
		rig.Check(t, accounts.Close())
	}
	wantError(t, "without a catalog", errorOf(engine.Start(config)), engine.ErrNotLoopback)
	offline(func(a *engine.Accounts) error {
		wantRefusal(t, a.SetUser(ctx, client.User{Name: codec.Anonymous, Admin: true}, ""), client.ErrOutOfRange, "never an administrator")
		return a.SetUser(ctx, client.User{Name: codec.Anonymous, Write: allow("md.>")}, "")
	})
	wantError(t, "without a user", errorOf(engine.Start(config)), engine.ErrNotLoopback)

	config.AllowAnonymous = true
	b := rig.Broker(t, config)
	c := rig.Connect(t, loopbackOf(b))
	rig.Check(t, c.Publish(ctx, "md.a", nil, client.Confirm()))
	wantRefusal(t, c.Publish(ctx, "fx.a", nil), client.ErrForbidden, `"anonymous" may not write`)
	wantRefusal(t, c.AddUser(ctx, client.User{Name: "me"}, "pw"), client.ErrForbidden, "loopback")
	wantError(t, "offline beside a broker", errorOf(engine.OpenAccounts(config.Store.Dir)), wal.ErrLocked)
	rig.Check(t, b.Close())

	offline(func(a *engine.Accounts) error { return a.AddUser(ctx, client.User{Name: "me"}, "pw") })
	for _, config.AllowAnonymous = range []bool{true, false} {
		b = rig.Broker(t, config)
		wantError(t, "anonymous", errorOf(rig.TryConnect(t, loopbackOf(b))), client.ErrLogin)
		rig.Check(t, errorOf(rig.Connect(t, "gannet://me:pw@"+loopbackOf(b)).Users(ctx)))
		rig.Check(t, b.Close())
	}
}

func loopbackOf(b *engine.Broker) string {
	address := b.Addr()
	return "127.0.0.1" + address[bytes.LastIndexByte([]byte(address), ':'):]
}

func TestOnlyAnAdministratorManages(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Read: codec.AllowAll(), Write: codec.AllowAll()})
	for _, err := range []error{
		u.AddUser(g.ctx, client.User{Name: "v"}, "pw"), u.SetUser(g.ctx, client.User{Name: "u", Admin: true}, ""), u.RemoveUser(g.ctx, "root"),
		u.SetNamespace(g.ctx, client.Namespace{}, client.Limits{}), errorOf(u.Users(g.ctx)), errorOf(u.User(g.ctx, "root")), errorOf(u.Namespaces(g.ctx)),
		errorOf(u.Purge(g.ctx, ">")), errorOf(u.Resend(g.ctx, ">")), errorOf(u.Store(g.ctx)),
	} {
		wantRefusal(t, err, client.ErrForbidden, "is for administrators")
	}
	rig.Check(t, errorOf(u.User(g.ctx, "u")))
	g.set(func(u *client.User) { u.Admin = true })
	rig.Check(t, errorOf(u.Purge(g.ctx, ">")))
}

func TestADurableBelongsToItsUser(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u, v := g.add(client.User{Name: "u", Read: allow(">")}), g.add(client.User{Name: "v", Read: allow(">")})
	config := client.DurableConfig{Name: "d", Filters: []string{"a"}, Shared: true}
	rig.Check(t, u.PutDurable(g.ctx, config))
	for _, err := range []error{
		v.PutDurable(g.ctx, config), v.RemoveDurable(g.ctx, "d"),
		errorOf(v.Subscribe(g.ctx, "a", ignore, client.Durable("d"), client.Shared())),
		errorOf(g.root.Subscribe(g.ctx, "a", ignore, client.Durable("d"), client.Shared())),
	} {
		wantRefusal(t, err, client.ErrForbidden, "belongs to another user")
	}
	config.Filters = []string{"b"}
	rig.Check(t, g.root.PutDurable(g.ctx, config))
	for c, want := range map[*client.Conn]string{u: "[u [b]]", g.root: "[u [b]]", v: "[]"} {
		durables, err := c.Durables(g.ctx)
		rig.Check(t, err)
		var got []string
		for _, d := range durables {
			got = append(got, fmt.Sprint(d.Owner, " ", d.Filters))
		}
		wantEqual(t, "the list", fmt.Sprint(got), want)
	}
	rig.Check(t, g.root.RemoveDurable(g.ctx, "d"))
}

func TestKeysAreForOneUser(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Write: allow(">")})
	var duplicates []bool
	for _, c := range []*client.Conn{g.root, u, u} {
		r, err := c.PublishAsync(g.ctx, "a", nil, client.Key("k"))
		rig.Check(t, err)
		rig.Check(t, r.Wait(g.ctx))
		duplicates = append(duplicates, r.Duplicate())
	}
	wantEqual(t, "duplicates", duplicates, []bool{false, false, true})
}

func TestAUserStaysInItsNamespaces(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.root.AddUser(g.ctx, client.User{Name: "u", Namespaces: []client.Namespace{{Group: "acme", Product: "feed"}}}, "pw"))
	rig.Check(t, g.login("u", "pw", "acme/feed"))
	for _, namespace := range []string{"", "acme", "acme/other"} {
		wantRefusal(t, g.login("u", "pw", namespace), client.ErrLogin, "may not use the namespace")
	}
	rig.Check(t, g.login("root", passwordOf("root"), "acme/other"))
}

func TestManyUsersAreListedInParts(t *testing.T) {
	g := newGuarded(t, engine.Config{Store: engine.StoreConfig{Transient: true}})
	for n := range 2500 {
		rig.Check(t, g.Accounts().AddUser(g.ctx, client.User{Name: fmt.Sprintf("u%04d", n), Certificate: true, Read: noSecrets}, ""))
	}
	users, err := g.root.Users(g.ctx)
	rig.Check(t, err)
	wantEqual(t, "users, and the last", fmt.Sprint(len(users), " ", users[len(users)-1].Name), "2501 u2499")
}
