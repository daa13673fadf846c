package engine_test

import (
	"context"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func allBut(patterns ...string) client.Rules {
	return client.Rules{Allow: []string{">"}, Deny: patterns}
}

func TestAskingNeedsOnlyTheRightToWriteAndReplyingNone(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	echo(t, g.add(client.User{Name: "service", Read: allow("price.*")}), "price.*")
	u := g.add(client.User{Name: "u", Write: allow("price.SAP")})
	for n, size := range []int{8, 50_000} {
		rig.Check(t, askEcho(g.ctx, u, "price.SAP", n, size))
		wantError(t, "another subject", askEcho(g.ctx, u, "price.IBM", n, size), client.ErrForbidden)
	}
}

func TestAListenerThatMayNotReadARequestIsNone(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	listener := echo(t, g.add(client.User{Name: "service", Read: allBut("secret")}), ">")
	for _, option := range []client.PublishOption{{}, client.Any()} {
		wantError(t, "the request", askEcho(g.ctx, g.root, "secret", 0, 8, option), client.ErrNoListener)
	}
	wantAll(t, listener, nil)
}

func TestAUserWhoIsDeniedTheReplyCannotAsk(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	listener, u := echo(t, g.root, "secret.a"), g.add(client.User{Name: "u", Write: allow(">")})
	for _, denied := range []string{"secret.>", "_private.>"} {
		g.set(func(u *client.User) { u.Read = allBut(denied) })
		for _, size := range []int{8, 50_000} {
			wantError(t, "denied "+denied, askEcho(g.ctx, u, "secret.a", 0, size), client.ErrForbidden)
		}
	}
	wantAll(t, listener, nil)
}

func TestADenialThatComesBeforeTheReplyStopsIt(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	requests := rig.Subscribe(t, g.root, "a")
	u := g.add(client.User{Name: "u", Read: allow(">"), Write: allow(">")})
	ctx, cancel := context.WithCancel(g.ctx)
	done := aside(func() error { return askEcho(ctx, u, "a", 0, 8) })
	request := requests.Await(1)[0]
	g.set(func(u *client.User) { u.Read = allBut("a") })
	later := rig.Subscribe(t, u, "later")
	rig.Check(t, g.root.Reply(g.ctx, request, request.Data))
	publish(t, g.root, "later", 0, 1, 8)
	wantAll(t, later, []int{0}) // which the reply would have come before
	cancel()
	wantError(t, "the request", <-done, context.Canceled)
}

func TestAUserWhoIsDeniedPrivateAddressesOrHasNoRuleCannotReply(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Read: allow(">"), Write: allBut("_private.>")})
	requests := rig.Subscribe(t, u, "a")
	done := aside(func() error { return askEcho(g.ctx, g.root, "a", 0, 8) })
	request := requests.Await(1)[0]
	wantError(t, "the reply", u.Reply(g.ctx, request, []byte("denied")), client.ErrForbidden)
	g.set(func(u *client.User) { u.Read, u.Write = client.Rules{}, client.Rules{} })
	wantError(t, "without rules", u.Reply(g.ctx, request, []byte("denied"), client.Confirm()), client.ErrForbidden)
	rig.Check(t, g.root.Reply(g.ctx, request, request.Data))
	rig.Check(t, <-done)
}

func TestAPrivateAddressNeedsTheRightToWriteUnderItsPattern(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	in, u := echo(t, g.root, "md.*"), g.add(client.User{Name: "u", Write: allow("md.>")})
	publish(t, u, in.Address(), 0, 1, 8)
	rig.Check(t, askEcho(g.ctx, u, in.Address(), 1, 8))
	for name, rules := range map[string]client.Rules{
		"none": {}, "elsewhere": allow("orders.>"), "denied": allBut("md.>"), "shut out": allBut("_private.>"),
	} {
		g.set(func(u *client.User) { u.Write = rules })
		wantError(t, name, u.Publish(g.ctx, in.Address(), rig.Numbered(9, 8), client.Confirm()), client.ErrForbidden)
		wantError(t, name+", asking", askEcho(g.ctx, u, in.Address(), 9, 50_000), client.ErrForbidden)
	}
	wantAll(t, in, []int{0, 1})
}

func TestAUserWhoIsDeniedPrivateAddressesGetsNothingOnItsOwn(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	in := rig.Subscribe(t, g.add(client.User{Name: "u", Read: allBut("_private.>")}), "a")
	for _, size := range []int{8, 50_000} {
		wantError(t, "the message", g.root.Publish(g.ctx, in.Address(), rig.Numbered(9, size), client.Confirm()), client.ErrNoListener)
	}
	publish(t, g.as("root"), "a", 0, 1, 8)
	wantAll(t, in, []int{0})
}

func TestAUserWhoIsDeniedASubjectGetsNoReplyFromItByAnotherWay(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	one, all, partly := echo(t, g.root, "secret.a"), echo(t, g.root, "secret.>"), echo(t, g.root, "*.b")
	u := g.add(client.User{Name: "u", Read: allBut("secret.>"), Write: allow(">")})
	for n, size := range []int{8, 50_000} {
		wantError(t, "with AlsoTo", askEcho(g.ctx, u, "open.b", 9, size, client.AlsoTo("secret.a")), client.ErrForbidden)
		for _, in := range []*rig.Inbox{one, all} {
			wantError(t, "by the address of "+in.Pattern(), askEcho(g.ctx, u, in.Address(), 9, size), client.ErrForbidden)
		}
		rig.Check(t, askEcho(g.ctx, u, partly.Address(), n, size))
	}
	publish(t, u, one.Address(), 0, 1, 8) // which asks for nothing
	wantAll(t, one, []int{0})
	wantAll(t, all, nil)
	wantAll(t, partly, []int{0, 1})
}

func TestARequestsNumberDoesNotFollowFromEarlierOnes(t *testing.T) {
	const count = 20
	s := newSite(t, engine.StoreConfig{})
	in := echo(t, s.connect(), "a")
	for n := range count {
		rig.Check(t, askEcho(s.ctx, s.c, "a", n, 8))
	}
	steps, last := map[uint64]bool{}, uint64(0)
	for _, m := range in.Await(count) {
		_, number, _ := codec.ParsePrivate([]byte(m.ReplyTo()))
		steps[number-last], last = true, number
	}
	wantEqual(t, "different steps from one number to the next", len(steps), count)
}
