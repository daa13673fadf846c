package engine_test

import (
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func (g *guarded) owed() int {
	g.t.Helper()
	durables, err := g.root.Durables(g.ctx)
	rig.Check(g.t, err)
	return durables[0].Owed
}

func TestADurableIsNotOwedWhatItsOwnerMayNotRead(t *testing.T) {
	rig.Alone(t, "it works on the data directory")
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.add(client.User{Name: "u", Read: noSecrets}).PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.>"}}))
	wantOwed := func(when string, want int) {
		t.Helper()
		g.send([]string{"md.a", "md.secret.x"}, 0, persistent)
		wantEqual(t, "owed "+when, g.owed(), want)
	}
	g.send([]string{"md.secret.held"}, 0, client.Hold())
	wantEqual(t, "what was held", payloads(rig.Subscribe(t, g.root, "md.secret.held").Await(1)), []string{"md.secret.held"})
	wantOwed("at first", 1)

	g.Restart()
	g.root = g.as("root")
	wantOwed("after a restart", 2)

	g.Stop()
	accounts, err := engine.OpenAccounts(g.Config.Store.Dir)
	rig.Check(t, err)
	rig.Check(t, accounts.SetUser(g.ctx, client.User{Name: "u", Read: allow(">")}, ""))
	rig.Check(t, accounts.Close())
	g.Start()
	g.root = g.as("root")
	wantOwed("after a change offline", 4)

	g.set(func(u *client.User) { u.Read = noSecrets })
	wantOwed("under the first rules again", 5)

	wantEqual(t, "what came", payloads(rig.Subscribe(t, g.as("u"), "md.>", client.Durable("d")).All()), []string{"md.a", "md.a", "md.a", "md.a"})
	rig.Until(t, "what was passed over is not owed", func() bool { return g.owed() == 0 })
}

func TestWhatARuleTakesFromADurableIsAReportedLoss(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.add(client.User{Name: "u", Read: allow(">")}).PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.>"}}))
	g.send([]string{"md.secret.x", "md.a", "md.secret.x"}, 0, client.NotifyFailure("failures"))
	g.set(func(u *client.User) { u.Read = noSecrets })

	var dropped atomic.Uint64
	u := g.as("u", client.OnLoss(func(loss client.Loss) { dropped.Add(loss.Count) }))
	wantEqual(t, "what came", payloads(rig.Subscribe(t, u, "md.>", client.Durable("d")).Await(1)), []string{"md.a"})
	rig.Until(t, "the member is told", func() bool { return dropped.Load() == 2 })
	rig.Subscribe(t, g.root, "failures").Await(2)
	g.awaitLog("may no longer read")
}

func TestADurableKeepsItsBacklogThroughAJoinThatIsTooLate(t *testing.T) {
	rig.Alone(t, "it holds up a change of rules at one node")
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Read: allow("md.>")})
	rig.Check(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.>"}}))
	g.send(readable, 0, persistent)
	enforce := g.BeginSetUser(client.User{Name: "u", Read: allow("fx.>")})
	late := rig.Subscribe(t, u, "md.>", client.Durable("d"))
	rig.Check(t, enforce())
	<-late.Done()
	rig.Check(t, u.Flush(g.ctx))

	g.set(func(u *client.User) { u.Read = allow("md.>") })
	wantEqual(t, "what was kept", payloads(rig.Subscribe(t, u, "md.>", client.Durable("d")).All()), readable)
}

func TestAWorkerWhoseSubscriptionIsEndedCanFinishItsJob(t *testing.T) {
	g := newGuarded(t, engine.Config{Store: engine.StoreConfig{MaxDeliveries: 1}})
	in := rig.Subscribe(t, g.add(client.User{Name: "u", Read: allow("jobs")}), "jobs")
	in.Pause()
	g.send([]string{"jobs", "jobs", "jobs"}, 0, persistent, queued)
	in.Await(1)
	g.set(func(u *client.User) { u.Read = allow("other") })
	<-in.Done()
	in.Resume()
	other := rig.Subscribe(t, g.root, "jobs")
	rig.Until(t, "there is no job and no dead letter", func() bool {
		queues, err := g.root.Queues(g.ctx)
		return err == nil && len(queues) == 0
	})
	wantEqual(t, "jobs done", in.Len()+other.Len(), 3)
}

func TestAResendOfWhatWasStoredIsNotForbidden(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.root.AddUser(g.ctx, client.User{Name: "u", Write: allow("a")}, "pw"))
	in, proxy := rig.Subscribe(t, g.root, "a"), rig.NewProxy(t, g.Addr())
	u := rig.Connect(t, "gannet://u:pw@"+proxy.Addr())
	rig.Check(t, u.Flush(g.ctx))
	proxy.Deafen()
	stored := storeAsync(t, u, "a", 0, 1, 8)[0]
	in.Await(1)
	proxy.Cut()
	unsent := storeAsync(t, u, "a", 1, 2, 8)[0]
	g.set(func(u *client.User) { u.Write = allow("b") })
	proxy.Mend()
	rig.Check(t, stored.Wait(g.ctx))
	wantError(t, "one that was not stored", unsent.Wait(g.ctx), client.ErrForbidden)
}
