package engine_test

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// These tests link "md.secret.*" and "fx.*" to "md.open.*". A reader with the rules noSecrets
// is denied the first source. It is not allowed the second, which does not keep a copy from it.

func linkToTheOpen(x *crossing) {
	x.link("md.secret.*", "md.open.*", 0)
	x.link("fx.*", "md.open.*", 0)
}

func (s *site) letAnonymous(read, write client.Rules) {
	s.t.Helper()
	rig.Check(s.t, s.Accounts().SetUser(s.ctx, client.User{Name: codec.Anonymous, Read: read, Write: write}, ""))
}

func TestNoLinkBringsAReaderWhatItIsDenied(t *testing.T) {
	t.Parallel()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := f.start(t, engine.Config{Store: engine.StoreConfig{MaxDeliveries: 1, LimitBytes: smallStore / 2}})
			g := s.guard()
			u := g.add(client.User{Name: "u", Read: noSecrets})
			linkToTheOpen(&crossing{t, s, s})
			rig.Check(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.open.owed"}}))
			rig.Check(t, u.Close())
			s.declare("keeper", "md.open.owed")
			sendBoth(g, "owed", persistent)
			sendBoth(g, "jobs", persistent, queued)
			sendBoth(g, "held", client.Hold())
			sendBoth(g, "dead", persistent, queued)
			worker, err := g.root.Subscribe(g.ctx, "md.open.dead", failing)
			rig.Check(t, err)
			rig.Until(t, "they are dead letters", func() bool { return s.queue("md.open.dead").DeadLetters == 4 })
			rig.Check(t, worker.Drain(g.ctx))
			if s.turnOver(); f.restarted {
				s.restartGuarded(g)
			}

			u = g.as("u")
			wantEqual(t, "owed to its durable", s.durable("d").Owed, 2)
			wantStoredSecretsKept(g, u)
			wantLiveSecretsKept(g, u)
		})
	}
}

// sendBoth publishes a small and a split message on each source, those on the denied one first.
func sendBoth(g *guarded, name string, options ...client.PublishOption) {
	g.t.Helper()
	for _, padding := range []int{0, 5000} {
		g.send([]string{"md.secret." + name, "fx." + name}, padding, options...)
	}
}

// wantTwice checks that a subscription gets the two messages of sendBoth from one source, and no other.
func wantTwice(t *testing.T, in *rig.Inbox, source string) {
	t.Helper()
	in.Await(2)
	wantEqual(t, in.Pattern(), payloads(in.All()), []string{source, source})
}

func wantStoredSecretsKept(g *guarded, u *client.Conn) {
	t := g.t
	wantTwice(t, rig.Subscribe(t, u, "md.open.owed", client.Durable("d")), "fx.owed")
	wantTwice(t, rig.Subscribe(t, u, "md.open.owed", client.Durable("late"), client.FromStart()), "fx.owed")
	wantTwice(t, rig.Subscribe(t, u, "*.*.owed", client.FromStart()), "fx.owed")
	for name, pattern := range map[string]string{"jobs": "md.*.jobs", "held": "md.open.held", "dead": client.DeadLetters("md.open.>")} {
		peeked := rig.NewInbox(t)
		rig.Check(t, u.Peek(g.ctx, pattern, peeked.Handle))
		wantEqual(t, "a peek at "+pattern, payloads(peeked.Await(0)), []string{"fx." + name, "fx." + name})
		denied := rig.Subscribe(t, u, pattern)
		denied.Await(2)
		if name == "dead" {
			rig.Until(t, "the others are sent back", func() bool {
				queues, err := g.root.Queues(g.ctx)
				return err == nil && find(queues, func(q client.QueueInfo) bool { return q.Subject == "md.open.dead" }).DeadLetters == 2
			})
			rig.Check(t, errorOf(g.root.Resend(g.ctx, "md.open.dead")))
			wantJourneys(t, rig.Subscribe(t, u, "md.open.dead"))
		}
		wantTwice(t, rig.Subscribe(t, g.root, "md.open."+name), "md.secret."+name)
		wantTwice(t, denied, "fx."+name)
	}
}

func wantLiveSecretsKept(g *guarded, u *client.Conn) {
	t := g.t
	inEachMode(t, func(mode client.PublishOption) {
		inboxes := []*rig.Inbox{
			rig.Subscribe(t, u, "md.open.live"), rig.Subscribe(t, u, ">"), rig.Subscribe(t, u, "*.open.*", client.Durable("live")),
			rig.Subscribe(t, u, "md.open.live", client.Ordered()), rig.Subscribe(t, u, "md.open.live", client.RetryCount(1)),
		}
		allowed := rig.Subscribe(t, g.root, "md.open.live")
		sendBoth(g, "live", mode)
		for _, in := range inboxes {
			wantTwice(t, in, "fx.live")
			wantEqual(t, "reported as lost", in.Lost(), 0)
		}
		wantEqual(t, "what another reader got", len(allowed.All()), 4)

		denied, other := rig.Subscribe(t, u, "md.open.any"), rig.Subscribe(t, g.root, "md.open.any")
		g.send(slices.Repeat([]string{"md.secret.any"}, 4), 0, mode, client.Any())
		wantJourneys(t, other, slices.Repeat([]string{"md.secret.any to md.open.any"}, 4)...)
		wantJourneys(t, denied)
	})
}

func TestANewDenialCoversTheCopiesThatWait(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	g := s.guard()
	linkToTheOpen(&crossing{t, s, s})
	u := g.add(client.User{Name: "u", Read: allow(">")})
	rig.Check(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.open.owed"}}))
	jammed := rig.Subscribe(t, u, "md.open.live")
	jammed.Pause()
	for rig.Stats(s.Broker).Waiting == 0 {
		g.send([]string{"fx.live"}, 3000)
	}
	sendBoth(g, "live")
	sendBoth(g, "owed", persistent)
	g.set(func(u *client.User) { u.Read = noSecrets })
	if slices.Contains(payloads(jammed.All()), "md.secret.live") || jammed.Lost() != 2 {
		t.Errorf("a denied copy came, or %d were reported as lost", jammed.Lost())
	}
	wantTwice(t, rig.Subscribe(t, u, "md.open.owed", client.Durable("d")), "fx.owed")
}

func TestADenialAtTheFarBrokerCoversTheOriginalSubject(t *testing.T) {
	overRemoteLinks(t, afterRestart, func(x *crossing) {
		x.link("*.*.x", "md.open.x", 0)
		x.far.letAnonymous(noSecrets, codec.AllowAll())
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in := x.far.subscribe(">")
			x.near.emit(mode, "md.secret.x", 0, 1, 8)
			x.near.emit(mode, "fx.eur.x", 1, 2, 8)
			wantAll(x.t, in, []int{1})
		})
		wantMessages(x.t, "a replay", x.far.history(">"), []int{1})
		x.far.letAnonymous(codec.AllowAll(), codec.AllowAll())
		wantMessages(x.t, "one without the denial", x.far.history(">"), []int{0, 1})
	})
}
