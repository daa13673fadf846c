package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/licence"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// withLimits runs a test of the user "u", once with its own limits and once with those of its namespace.
func withLimits(t *testing.T, limits client.Limits, test func(t *testing.T, g *guarded, usage func() client.Limits, whose string)) {
	for _, whose := range []string{"user", "namespace"} {
		t.Run(whose, func(t *testing.T) {
			g, home := newGuarded(t, engine.Config{}), client.Namespace{Group: "home"}
			u := client.User{Name: "u", Namespaces: []client.Namespace{home}, Read: codec.AllowAll(), Write: codec.AllowAll()}
			if whose == "user" {
				u.Limits = limits
			} else {
				rig.Check(t, g.root.SetNamespace(g.ctx, home, limits))
			}
			rig.Check(t, g.root.AddUser(g.ctx, u, "pw"))
			test(t, g, func() client.Limits {
				info, err := g.Accounts().User(g.ctx, "u")
				rig.Check(t, err)
				all, err := g.Accounts().Namespaces(g.ctx)
				rig.Check(t, err)
				if whose == "user" {
					return info.Usage
				}
				return find(all, func(n client.NamespaceInfo) bool { return n.Namespace == home }).Usage
			}, whose)
		})
	}
}

func TestTheLimitOnConnections(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	withLimits(t, client.Limits{Connections: 2}, func(t *testing.T, g *guarded, usage func() client.Limits, whose string) {
		first, _ := rig.Connect(t, g.url("u", "pw", "home")), rig.Connect(t, g.url("u", "pw", "home"))
		wantRefusal(t, g.login("u", "pw", "home"), client.ErrTooManyConnections, whose)
		rig.Check(t, first.Close())
		rig.Until(t, "one has left", func() bool { return usage().Connections == 1 })
		rig.Check(t, g.login("u", "pw", "home"))
	})
}

func TestTheLimitOnSubscriptions(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	withLimits(t, client.Limits{Subscriptions: 2}, func(t *testing.T, g *guarded, usage func() client.Limits, whose string) {
		a, b := rig.Connect(t, g.url("u", "pw", "home")), rig.Connect(t, g.url("u", "pw", "home"))
		rig.Subscribe(t, a, "x", client.Durable("1"))
		second := rig.Subscribe(t, b, "x", client.Durable("2"))
		wantRefusal(t, errorOf(b.Subscribe(g.ctx, "x", ignore)), client.ErrTooManySubscriptions, whose)
		rig.Check(t, second.Unsubscribe(g.ctx))
		wantRefusal(t, errorOf(b.Subscribe(g.ctx, "x", ignore, client.Durable("3"))), client.ErrTooManySubscriptions, "durable ones is 2")
		rig.Subscribe(t, b, "x")
		rig.Check(t, a.Close())
		rig.Until(t, "one is left", func() bool { return usage().Subscriptions == 1 })
	})
}

func TestTheLimitOnStoredBytes(t *testing.T) {
	const limit = 200_000
	withLimits(t, client.Limits{StoredBytes: limit}, func(t *testing.T, g *guarded, usage func() client.Limits, whose string) {
		c, stored := rig.Connect(t, g.url("u", "pw", "home")), 0
		wantRefusal(t, c.Publish(g.ctx, "jobs", make([]byte, 2*limit), persistent), client.ErrTooLarge, whose)
		for _, r := range storeAsync(t, c, "jobs", 0, 1000, 1000, queued) {
			if err := r.Wait(g.ctx); err == nil {
				stored++
			} else {
				wantRefusal(t, err, client.ErrStoreFull, whose)
			}
		}
		used := usage().StoredBytes
		if used < limit || used > limit+16<<10 || int(used)/stored > 1020 {
			t.Fatalf("%d messages take %d bytes", stored, used)
		}
		g.send([]string{"jobs"}, 0, persistent, queued) // others go on
		_ = c.Close()                                   // which repeats a refusal

		g.Restart()
		wantEqual(t, "after a restart", usage().StoredBytes, used)
		c = rig.Connect(t, g.url("u", "pw", "home"))
		wantRefusal(t, c.Publish(g.ctx, "jobs", nil, persistent), client.ErrStoreFull, whose)
		rig.Subscribe(t, c, "jobs").Await(stored)
		rig.Until(t, "nothing is owed", func() bool { return usage().StoredBytes == 0 })
		rig.Check(t, c.Publish(g.ctx, "jobs", nil, persistent))
	})
}

func TestALicenceLimitsOnlyNewLoginsToItsNamespace(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	dir := t.TempDir()
	config := engine.LicenceConfig{KeyFile: filepath.Join(dir, "public"), Files: []string{filepath.Join(dir, "acme")}}
	public, private, err := licence.NewKeys()
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(config.KeyFile, public, 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(dir, "private"), private, 0o600))
	key, err := licence.ReadPrivateKey(filepath.Join(dir, "private"))
	rig.Check(t, err)
	sign := func(lasts time.Duration) {
		text, err := licence.Sign(licence.Terms{Namespace: codec.Namespace{Group: "acme"}, Connections: 1, Expires: time.Now().Add(lasts)}, key)
		rig.Check(t, err)
		rig.Check(t, os.WriteFile(config.Files[0], text, 0o600))
	}
	sign(48 * time.Hour)
	g := newGuarded(t, engine.Config{Licences: config})
	licensed := rig.Connect(t, g.url("root", passwordOf("root"), "acme"), client.NoReconnect())
	wantRefusal(t, g.login("root", passwordOf("root"), "acme"), client.ErrTooManyConnections, "licence")

	sign(-48 * time.Hour)
	rig.Check(t, g.Reload(g.Config))
	wantRefusal(t, g.login("root", passwordOf("root"), "acme"), client.ErrLicence, "expired")
	rig.Check(t, g.login("root", passwordOf("root"), "other"))
	rig.Check(t, licensed.Publish(g.ctx, "a", nil, persistent))
}

func TestTheLimitOnDurablesHoldsForRequestsAtOnce(t *testing.T) {
	withLimits(t, client.Limits{Subscriptions: 2}, func(t *testing.T, g *guarded, _ func() client.Limits, _ string) {
		c := rig.Connect(t, g.url("u", "pw", "home"))
		var requests sync.WaitGroup
		for n := range 200 {
			requests.Go(func() { _ = c.PutDurable(g.ctx, client.DurableConfig{Name: fmt.Sprint(n), Filters: []string{"a"}}) })
		}
		requests.Wait()
		rig.Check(t, c.Flush(g.ctx))
		durables, err := c.Durables(g.ctx)
		rig.Check(t, err)
		if len(durables) > 2 || len(durables) < 2 && rig.Nodes(t) == 1 { // in a cluster, two that want the last place may both lose it
			t.Errorf("there are %d durables", len(durables))
		}
	})
}

func TestFurtherSubjectsAndNoticesCountAsStoredBytes(t *testing.T) {
	withLimits(t, client.Limits{StoredBytes: 2000}, func(t *testing.T, g *guarded, _ func() client.Limits, whose string) {
		c := rig.Connect(t, g.url("u", "pw", "home"))
		err := c.Publish(g.ctx, "a", make([]byte, 10_000), persistent, client.AlsoTo("b"), client.AlsoTo("c"))
		wantRefusal(t, err, client.ErrTooLarge, whose)
		for err = nil; err == nil; { // each leaves a notice that waits for a subscriber
			err = c.Publish(g.ctx, "a", nil, client.NotifyFailure("n"))
		}
		wantRefusal(t, err, client.ErrStoreFull, whose)
	})
}

func TestAHalfOpenConnectionDoesNotCostASubscriptionAtTheLimit(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.root.AddUser(g.ctx, client.User{Name: "u", Read: allow(">"), Limits: client.Limits{Subscriptions: 1}}, "pw"))
	proxy := rig.NewProxy(t, g.Addr())
	u := rig.Connect(t, "gannet://u:pw@"+proxy.Addr(), client.Keepalive(500*time.Millisecond), client.OnDisconnect(func(error) { proxy.Mend() }))
	in := rig.Subscribe(t, u, "a", client.Durable("d"))
	proxy.Silence()
	g.send([]string{"a"}, 0, persistent)
	in.Await(1)
}
