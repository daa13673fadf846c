package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	noSecrets = client.Rules{Allow: []string{"md.>"}, Deny: []string{"md.secret.>"}}
	// mixed has forbidden subjects first, last and between the others, so that they share runs.
	mixed    = []string{"md.secret.x", "md.a.x", "md.secret.x", "md.secret.x", "md.b.x", "md.b.x", "fx.a.x", "md.secrets.x", "md.secret.y"}
	readable = []string{"md.a.x", "md.b.x", "md.b.x", "md.secrets.x"}
	// wildcards all match what is readable of mixed, and more.
	wildcards = []string{">", "md.>", "*.>", "*.*.*", "md.*.x", "*.*.>"}
)

// Fault A1.
func TestNoWildcardOrFeatureGetsRoundADenial(t *testing.T) {
	for name, way := range map[string]struct {
		padding int
		options []client.PublishOption
	}{
		"plain":            {},
		"with options":     {0, []client.PublishOption{client.Header("k", "v"), client.TTL(time.Hour), client.ReplyTo("md.r")}},
		"fire-and-forget":  {0, []client.PublishOption{client.FireAndForget(), client.Priority(9), client.QoS(0)}},
		"smaller packets":  {2000, nil},
		"split":            {20_000, nil},
		"compressed":       {20_000, []client.PublishOption{client.Compress(client.S2)}},
		"persistent":       {0, []client.PublishOption{persistent}},
		"persistent split": {20_000, []client.PublishOption{persistent}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t, engine.Config{})
			g.add(client.User{Name: "u", Read: noSecrets})
			var inboxes []*rig.Inbox
			for _, pattern := range wildcards {
				inboxes = append(inboxes,
					rig.Subscribe(t, g.as("u", client.PacketSize(1000)), pattern),
					rig.Subscribe(t, g.as("u"), pattern, client.Durable(pattern)),
					rig.Subscribe(t, g.as("u"), pattern, client.Durable("shared"+pattern), client.Shared()))
			}
			g.send(mixed, way.padding, way.options...)
			for _, in := range inboxes {
				in.Await(len(readable))
				wantEqual(t, in.Pattern(), sortedIfApart(t, in.All()), readable)
				wantEqual(t, "lost", in.Lost(), 0)
			}
			rig.Settled(t, g.Broker)
		})
	}
}

func TestStoredMessagesDoNotGetRoundADenial(t *testing.T) {
	g := newGuarded(t, engine.Config{Store: engine.StoreConfig{MaxDeliveries: 1}})
	u := g.add(client.User{Name: "u", Read: noSecrets})
	rig.Check(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "away", Filters: []string{">", "*.*.*"}}))
	g.send(mixed, 0, persistent)
	for _, pattern := range wildcards {
		wantEqual(t, "a replay", sortedIfApart(t, rig.Subscribe(t, u, pattern, client.FromStart()).All()), readable)
		wantEqual(t, "a new durable", sortedIfApart(t, rig.Subscribe(t, u, pattern, client.FromStart(), client.Durable(pattern)).All()), readable)
	}
	wantEqual(t, "a backlog", sortedIfApart(t, rig.Subscribe(t, u, ">", client.Durable("away")).All()), readable)
	rig.Until(t, "what was passed over is not owed", func() bool {
		durables, err := u.Durables(g.ctx)
		return err == nil && !slices.ContainsFunc(durables, func(d client.DurableInfo) bool { return d.Owed > 0 })
	})

	peek := func(c *client.Conn, pattern string) []string {
		in := rig.NewInbox(t)
		rig.Check(t, c.Peek(g.ctx, pattern, in.Handle))
		return sortedIfApart(t, in.Await(0))
	}
	g.send(mixed, 0, persistent, queued)
	queues, err := u.Queues(g.ctx)
	rig.Check(t, err)
	wantEqual(t, "queues", len(queues), 3)
	wantEqual(t, "a peek", peek(u, ">"), readable)

	worker, err := g.root.Subscribe(g.ctx, ">", failing)
	rig.Check(t, err)
	rig.Until(t, "all are dead letters", func() bool { return len(peek(g.as("root"), client.DeadLetters(">"))) == len(mixed) })
	rig.Check(t, worker.Unsubscribe(g.ctx))
	for _, pattern := range wildcards {
		wantEqual(t, "a peek at dead letters", peek(u, client.DeadLetters(pattern)), readable)
	}
	taker := rig.Subscribe(t, u, client.DeadLetters(">"))
	taker.Await(len(readable))
	wantEqual(t, "dead letters", sortedIfApart(t, taker.All()), readable)
	wantEqual(t, "left for others", len(peek(g.root, client.DeadLetters("md.secret.>"))), 4)
}

func TestAMessageForOneGoesToOneWhoMayReadIt(t *testing.T) {
	for name, options := range map[string][]client.PublishOption{"any": {queued}, "queue": {queued, persistent}, "held": {client.Hold()}} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t, engine.Config{})
			outsider := rig.Subscribe(t, g.add(client.User{Name: "u", Read: noSecrets}), "md.>")
			secrets := slices.Repeat([]string{"md.secret.x"}, 20)
			if name != "any" { // which wait, though somebody subscribes
				g.send(secrets, 0, options...)
			}
			insider := rig.Subscribe(t, g.as("root"), "md.>")
			if name == "any" {
				g.send(secrets, 0, options...)
			}
			wantEqual(t, "the insider's", payloads(insider.Await(len(secrets))), secrets)
			wantEqual(t, "the outsider's", len(outsider.All()), 0)
		})
	}
}

func TestOneUsersLeaveDoesNotServeAnother(t *testing.T) {
	g := newGuarded(t, engine.Config{Loops: 1})
	wants := map[*rig.Inbox][]string{}
	for n, user := range []struct {
		rules client.Rules
		want  []string
	}{
		{client.Rules{Allow: []string{"md.>"}, Deny: []string{"md.c"}}, []string{"md.a", "md.b"}},
		{client.Rules{Allow: []string{"md.a", "md.x"}, Deny: []string{"md.c"}}, []string{"md.a"}},
		{client.Rules{Allow: []string{"md.>"}, Deny: []string{"md.a"}}, []string{"md.b"}},
		{client.Rules{Allow: []string{">"}, Deny: []string{"md.a"}}, []string{"md.b"}},
	} {
		wants[rig.Subscribe(t, g.add(client.User{Name: fmt.Sprint(n), Read: user.rules}), "md.>")] = user.want
	}
	g.send([]string{"md.a", "md.b"}, 0)
	for in, want := range wants {
		wantEqual(t, "what came", payloads(in.All()), want)
	}
}

func TestEachSubjectOfAMessageHasItsOwnRule(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	in := rig.Subscribe(t, g.add(client.User{Name: "u", Read: noSecrets}), ">")
	g.send([]string{"md.secret.x"}, 0, client.AlsoTo("md.secret.y"), client.AlsoTo("md.open"))
	g.send([]string{"md.secret.x"}, 0, client.AlsoTo("md.open"), persistent)
	in.Await(2)
	wantEqual(t, "subjects", each(in.All(), (*client.Message).Subject), []string{"md.open", "md.open"})
}

func TestASubscriptionThatCouldGetNothingIsRefused(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Read: client.Rules{Allow: []string{"md.>", "channel:open"}, Deny: noSecrets.Deny}})
	for _, pattern := range []string{"md.secret.x", "md.secret.>", "*.secret.*", "fx.>", "*", "_dead.md.secret.>"} {
		wantRefusal(t, errorOf(u.Subscribe(g.ctx, pattern, ignore)), client.ErrForbidden, `"u" may not read `+pattern)
		g.awaitLog("may not read " + pattern)
	}
	wantRefusal(t, u.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"md.a", "fx.>"}}), client.ErrForbidden, "fx.>")
	open, _ := client.ParseChannel("open")
	wantRefusal(t, errorOf(u.SubscribeChannel(g.ctx, open+1, ignore)), client.ErrForbidden, "the channel opeo")
	rig.Check(t, errorOf(u.SubscribeChannel(g.ctx, open, ignore)))
	wantRefusal(t, errorOf(g.add(client.User{Name: "no rules"}).Subscribe(g.ctx, ">", ignore)), client.ErrForbidden, ">")
}

func TestADeniedPublishReturnsItsError(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	all := rig.Subscribe(t, g.root, ">")
	u := g.add(client.User{Name: "u", Write: noSecrets})
	for _, options := range [][]client.PublishOption{nil, {client.FireAndForget()}, {client.Confirm()}, {persistent}} {
		wantRefusal(t, u.Publish(g.ctx, "md.secret.x", nil, options...), client.ErrForbidden, `"u" may not write md.secret.x`)
		wantRefusal(t, u.Publish(g.ctx, "md.a", nil, append(options, client.AlsoTo("fx"))...), client.ErrForbidden, "write fx")
	}
	wantRefusal(t, u.Publish(g.ctx, "md.a", nil, client.NotifyFailure("alarms")), client.ErrForbidden, "write alarms")
	wantRefusal(t, u.PublishChannel(g.ctx, 0x31323334, nil), client.ErrForbidden, "the channel 1234")
	rig.Check(t, u.Publish(g.ctx, "md.a", []byte("fine")))
	rig.Check(t, u.Close())
	g.awaitLog("may not write md.secret.x")
	wantEqual(t, "what came", payloads(all.All()), []string{"fine"})
}

func TestTheBrokerEnforcesWriteRulesItself(t *testing.T) {
	g := newGuarded(t, engine.Config{Loops: 1})
	all := rig.Subscribe(t, g.root, ">")
	g.add(client.User{Name: "u", Write: noSecrets})
	g.send([]string{"md.secret.x"}, 0) // so that the route is cached, as one that was allowed
	raw := rig.Dial(t, g.Addr())
	raw.Send(codec.Hello{PacketBytes: 100, Keepalive: time.Minute, User: "u", Password: passwordOf("u")}.Append(nil))
	raw.Await(codec.TypeWelcome)

	secret, open := codec.AppendSubject(nil, "md.secret.x"), codec.AppendSubject(nil, "md.a")
	stored := codec.NewClass(codec.Persistent, codec.MaxQoS, 1)
	for _, m := range []struct {
		codec.Envelope
		body []byte
	}{
		{codec.Envelope{Address: secret}, nil},
		{codec.Envelope{Address: secret, Any: true}, nil},
		{codec.Envelope{Address: codec.AppendChannel(nil, 1)}, nil},
		{codec.Envelope{Address: open, AlsoBytes: len(secret)}, secret},
		{codec.Envelope{Address: secret, Split: true}, []byte("x")},
		{codec.Envelope{Address: open, Split: true, AlsoBytes: len(secret)}, append(secret, 'x')},
		{codec.Envelope{Address: secret, Class: stored}, nil},
		{codec.Envelope{Address: open, Class: stored, Notify: secret.Subject()}, nil},
	} {
		m.BodyBytes, m.Class = len(m.body), max(m.Class, codec.DefaultClass)
		if m.Split {
			raw.Send(codec.AppendPackets(m.Append(nil), 0, 0, m.body, 100))
		} else {
			raw.Send(append(m.Append(nil), m.body...))
		}
		if m.Class == stored {
			wantRefusal(t, rig.Expect(raw, codec.TypeRefuse, codec.ParseRefuse).Failure, codec.CodeForbidden, "may not write")
		} else {
			wantRefusal(t, raw.AwaitError(), codec.CodeForbidden, "may not write")
		}
	}
	wantEqual(t, "what came", len(all.All()), 1)
}

// sortedIfApart returns the payloads, sorted if partitions let one subject overtake another.
func sortedIfApart(t *testing.T, messages []*client.Message) []string {
	texts := payloads(messages)
	if rig.Nodes(t) > 1 {
		slices.Sort(texts)
	}
	return texts
}
