package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestNewWriteRulesReachALiveConnection(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Write: allow("md.>")})
	rig.Check(t, u.Publish(g.ctx, "md.secret.x", nil, client.Confirm()))

	g.set(func(u *client.User) { u.Write = noSecrets })
	wantRefusal(t, u.Publish(g.ctx, "md.secret.x", nil, client.Confirm()), client.ErrForbidden, "md.secret.x")
	_ = u.Flush(g.ctx) // which repeats the refusal if it was the broker's
	wantRefusal(t, u.Publish(g.ctx, "md.secret.x", nil), client.ErrForbidden, "md.secret.x")

	many := codec.AllowAll()
	for n := range codec.MaxRules - len(many.Allow) {
		many.Deny = append(many.Deny, fmt.Sprint("desk.", n, ".", strings.Repeat("x", 100)))
	}
	g.set(func(u *client.User) { u.Write = many })
	for _, c := range []*client.Conn{u, g.as("u")} {
		rig.Check(t, c.Flush(g.ctx))
		rig.Check(t, c.Publish(g.ctx, "md.secret.x", nil, client.Confirm()))
		wantRefusal(t, c.Publish(g.ctx, many.Deny[len(many.Deny)-1], nil), client.ErrForbidden, "desk")
	}
	wantRefusal(t, u.SetUser(g.ctx, client.User{Name: "u", Write: many}, ""), client.ErrForbidden, "administrators")
}

func TestWhatWaitsIsScreenedByTheNewRules(t *testing.T) {
	for name, way := range map[string]struct {
		count, padding int
		publish        []client.PublishOption
		subscribe      []client.SubscribeOption
	}{
		"runs":       {4000, 100, nil, nil},
		"split":      {100, 20_000, nil, nil},
		"persistent": {4000, 100, []client.PublishOption{persistent}, nil},
		"durable":    {4000, 100, []client.PublishOption{persistent}, []client.SubscribeOption{client.Durable("d")}},
		"replay":     {4000, 100, []client.PublishOption{persistent}, []client.SubscribeOption{client.FromStart()}},
		"queue":      {4000, 100, []client.PublishOption{persistent, queued}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t, engine.Config{})
			in := rig.Subscribe(t, g.add(client.User{Name: "u", Read: allow("md.>")}), "md.>", way.subscribe...)
			in.Pause()
			// The first ones use up the credit, so that all the others are still with the broker.
			want := slices.Repeat([]string{"md.first"}, 200)
			g.send(want, 2000, way.publish...)
			for n := range way.count {
				subject := fmt.Sprint([]string{"md.open.", "md.secret.", "md.secret."}[n%3], n%7)
				g.put(subject, way.padding, way.publish...)
				if n%3 == 0 {
					want = append(want, subject)
				}
			}
			flush(t, g.root)
			g.set(func(u *client.User) { u.Read = noSecrets })
			in.Resume()
			in.Await(len(want))
			got := payloads(in.All())
			if name == "queue" || rig.Nodes(t) > 1 { // which keep the order of each subject only
				slices.Sort(got)
				slices.Sort(want)
			}
			wantEqual(t, "what came", got, want)
			if way.publish == nil {
				wantEqual(t, "dropped", int(in.Lost()), way.count+200-len(want))
			}
			rig.Settled(t, g.Broker)
		})
	}
}

func TestAWorkerGetsTheQueuesThatItIsAllowed(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	in := rig.Subscribe(t, g.add(client.User{Name: "u", Read: noSecrets}), "md.>")
	g.send([]string{"md.secret.x", "md.a"}, 0, persistent, queued)
	in.Await(1)
	g.set(func(u *client.User) { u.Read = allow("md.>") })
	wantEqual(t, "what came", payloads(in.Await(2)), []string{"md.a", "md.secret.x"})
}

func TestASubscriptionThatMayReadNothingMoreIsEnded(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Read: allow("md.>", "fx.>")})
	plain, durable, other := rig.Subscribe(t, u, "md.>"), rig.Subscribe(t, u, "md.>", client.Durable("d")), rig.Subscribe(t, u, "fx.>")
	g.set(func(u *client.User) { u.Read = allow("fx.>") })
	g.send([]string{"md.a", "fx.a"}, 0, persistent)
	other.Await(1)
	for _, in := range []*rig.Inbox{plain, durable} {
		<-in.Done()
		wantRefusal(t, in.Err(), client.ErrForbidden, "may not read md.>")
		wantEqual(t, "what came", in.Len(), 0)
	}
}

func TestAConnectionEndsWithItsLogin(t *testing.T) {
	for reason, change := range map[string]func(*guarded) error{
		"removed": func(g *guarded) error { return g.root.RemoveUser(g.ctx, "u") },
		"changed": func(g *guarded) error { return g.root.SetUser(g.ctx, client.User{Name: "u"}, "new") },
		"may not use": func(g *guarded) error {
			return g.root.SetUser(g.ctx, client.User{Name: "u", Namespaces: []client.Namespace{{Group: "other"}}}, "")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			g := newGuarded(t, engine.Config{})
			patient, impatient := g.add(client.User{Name: "u"}), g.as("u", client.NoReconnect())
			rig.Check(t, change(g))
			<-impatient.Done()
			wantRefusal(t, impatient.Err(), client.ErrLogin, reason)
			<-patient.Done()
			wantError(t, "after trying again", patient.Err(), client.ErrLogin)
		})
	}
}

func TestTheRequestsOfARemovedAdministratorEndWithIt(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	g.add(client.User{Name: "u", Admin: true})
	u := g.as("u", client.NoReconnect())
	var requests sync.WaitGroup
	for n := range 20 { // which wait for their hashes
		requests.Go(func() { _ = u.AddUser(g.ctx, client.User{Name: fmt.Sprint(n), Admin: true}, "pw") })
	}
	users := func() int {
		all, err := g.Accounts().Users(g.ctx)
		rig.Check(t, err)
		return len(all)
	}
	rig.Until(t, "the first is made", func() bool { return users() > 2 })
	rig.Check(t, g.Accounts().RemoveUser(g.ctx, "u"))
	atRemoval := users()
	<-u.Done()
	requests.Wait()
	rig.Check(t, g.Accounts().AddUser(g.ctx, client.User{Name: "last in line"}, "pw"))
	wantEqual(t, "users", users(), atRemoval+1)
}
