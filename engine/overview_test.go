package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// allPages follows a list to its end, a few items at a time.
func allPages[T any](t *testing.T, match string, list func(client.Page) ([]T, error), cursor func(T) string) (all []T) {
	t.Helper()
	for page := (client.Page{Match: match, Limit: 3}); ; page.After = cursor(all[len(all)-1]) {
		items, err := list(page)
		if rig.Check(t, err); len(items) == 0 {
			return all
		} else if len(items) > page.Limit {
			t.Fatalf("a page has %d items", len(items))
		}
		all = append(all, items...)
	}
}

func mapped[T, U any](list []T, f func(T) U) (all []U) {
	for _, item := range list {
		all = append(all, f(item))
	}
	return all
}

func TestAJammedConnectionIsListedFirstAndCanBeDisconnected(t *testing.T) {
	rig.Alone(t, "each node lists its own connections")
	t.Parallel()
	b, ctx := rig.Broker(t, engine.Config{Loops: 3, OutboxBytes: smallOutbox}), rig.Context(t)
	operator, causes := rig.Connect(t, b.Addr()), make(chan error, 1)
	for n := range 7 {
		rig.Subscribe(t, rig.Connect(t, b.Addr(), client.Name(fmt.Sprint("idle ", n))), "other")
	}
	slow := rig.Subscribe(t, rig.Connect(t, b.Addr(), client.Name("slow"), client.NoReconnect(), client.OnDisconnect(func(err error) { causes <- err })), "md")
	slow.Pause()
	publish(t, operator, "md", 0, 3000, 1000, client.QoS(1), client.Priority(4))

	var first client.ConnectionInfo
	rig.Until(t, "the slow one is first", func() bool {
		page, err := operator.Connections(ctx, client.Page{Limit: 1})
		rig.Check(t, err)
		first = page[0]
		return first.Name == "slow" && first.Behind > 0
	})
	if waiting := first.PriorityBytes[4-1]; waiting < smallOutbox/2 || waiting != slices.Max(first.PriorityBytes[:]) || first.OutboxLimit != smallOutbox || first.Dropped == 0 {
		t.Errorf("got %+v", first)
	}
	wantEqual(t, "what it speaks", first.Protocol+" "+first.Transport, "native "+rig.Transport(t))
	idle := allPages(t, "idle", func(p client.Page) ([]client.ConnectionInfo, error) { return operator.Connections(ctx, p) }, func(c client.ConnectionInfo) string { return c.Cursor })
	wantEqual(t, "the idle ones", len(idle), 7)
	only, err := operator.Administer(ctx, codec.Admin{Operation: codec.ListConnections, Connection: idle[3].ID})
	if rig.Check(t, err); len(only) != 1 || only[0].Connection.ID != idle[3].ID {
		t.Errorf("asked for connection %d, and got %d items", idle[3].ID, len(only))
	}

	status, err := operator.Status(ctx)
	rig.Check(t, err)
	wantEqual(t, "the drops", status.Drops, codec.Drops{Overflow: codec.ByQoS{1: first.Dropped}})
	wantEqual(t, "connections, subscriptions and jams", []int{status.Connections, status.Subscriptions, status.Jammed}, []int{9, 8, 1})
	wantEqual(t, "the sum", status.Delivered+status.Waiting+first.Dropped, status.Published)
	wantEqual(t, "the delays", status.Delay.Count(), status.Delivered)

	rig.Check(t, operator.Disconnect(ctx, first.ID))
	wantError(t, "a second time", operator.Disconnect(ctx, first.ID), client.ErrNotFound)
	slow.Resume()
	wantError(t, "the cause", <-causes, client.ErrEjected)
	after, err := operator.Status(ctx)
	rig.Check(t, err)
	wantEqual(t, "what was left", after.Drops.Gone, codec.ByQoS{1: status.Waiting})

	events, err := operator.Events(ctx, client.Page{Match: "name=slow"})
	rig.Check(t, err)
	wantEqual(t, "its events", mapped(events, func(e client.Event) string { return e.Message }), []string{"closing a connection", "a receiver has begun to lose messages"})
}

func TestSubjectsAndSubscriptionsAreListedByPage(t *testing.T) {
	g := newGuarded(t, engine.Config{Loops: 3})
	rig.Subscribe(t, g.root, "a.*")
	rig.Subscribe(t, g.root, "a.1", client.Durable("d"))
	rig.Check(t, rig.Connect(t, g.url("root", passwordOf("root"), "other/tenant")).Publish(g.ctx, "a.foreign", nil, persistent))
	for n := range 8 {
		rig.Check(t, g.as("root").Publish(g.ctx, fmt.Sprint("a.", n%4), nil, client.Confirm())) // on each loop
	}
	rig.Check(t, g.root.Publish(g.ctx, "a.1", []byte("x"), client.Retain()))
	g.send([]string{"b", "b"}, 0, persistent, client.Any())

	subjects := func(match string) []client.SubjectInfo {
		return allPages(t, match, func(p client.Page) ([]client.SubjectInfo, error) { return g.root.Subjects(g.ctx, p) }, func(s client.SubjectInfo) string { return s.Subject })
	}
	wantEqual(t, "the subjects", fmt.Sprint(subjects("")), "[{a.0 1 0 0 false} {a.1 2 1 0 true} {a.2 1 0 0 false} {a.3 1 0 0 false} {b 0 2 2 false}]")
	wantEqual(t, "those that match", len(subjects(".2")), 1)

	all := allPages(t, "", func(p client.Page) ([]client.SubscriptionInfo, error) { return g.root.Subscriptions(g.ctx, 0, p) }, func(s client.SubscriptionInfo) string { return s.Cursor })
	wantEqual(t, "the subscriptions", mapped(all, func(s client.SubscriptionInfo) string { return s.User + " " + s.Pattern + " " + s.Durable }), []string{"root a.* ", "root a.1 d"})
	none, err := g.root.Subscriptions(g.ctx, all[0].Connection+1, client.Page{})
	rig.Check(t, err)
	wantEqual(t, "those of another connection", len(none), 0)
	wantError(t, "a limit too high", errorOf(g.root.Subjects(g.ctx, client.Page{Limit: 1001})), client.ErrOutOfRange)

	if rig.Nodes(t) > 1 { // of which each tells only of the partitions that it leads
		return
	}
	status, err := g.root.Status(g.ctx)
	if rig.Check(t, err); status.Store.Queued != 2 || status.Store.Durables != 1 || status.Store.Fsync.Count() == 0 || status.Store.Failure != "" {
		t.Errorf("the store has %+v", status.Store)
	}
}

func TestAListOfManySubjectsTakesSeveralTurns(t *testing.T) {
	const count = 10_000
	g := newGuarded(t, engine.Config{})
	var names []string
	for n := range count {
		names = append(names, fmt.Sprintf("s.%05d", n))
	}
	g.send(names[:count/2], 0)
	g.send(names[count/2:], 0, persistent)
	var got []string
	for page := (client.Page{}); len(got) < count; page.After = got[len(got)-1] {
		items, err := g.root.Subjects(g.ctx, page)
		rig.Check(t, err)
		wantEqual(t, "the size of a page", len(items), 1000)
		got = append(got, mapped(items, func(s client.SubjectInfo) string { return s.Subject })...)
	}
	wantEqual(t, "the subjects", got, names)
}

func TestTheDeepestBacklogsComeFirst(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	for n, depth := range []int{2, 300, 1, 2, 5} {
		name := fmt.Sprint("q", n)
		rig.Check(t, g.root.PutDurable(g.ctx, client.DurableConfig{Name: name, Filters: []string{"d." + name}}))
		g.send(slices.Repeat([]string{name}, depth), 0, persistent, client.Any())
		g.send(slices.Repeat([]string{"d." + name}, depth), 0, persistent)
	}
	queues, err := g.root.DeepestQueues(g.ctx, 3)
	rig.Check(t, err)
	wantEqual(t, "the queues", mapped(queues, func(q client.QueueInfo) string { return fmt.Sprint(q.Subject, " ", q.Owed) }), []string{"q1 300", "q4 5", "q0 2"})
	durables, err := g.root.DeepestDurables(g.ctx, 3)
	rig.Check(t, err)
	wantEqual(t, "the durables", mapped(durables, func(d client.DurableInfo) string { return fmt.Sprint(d.Name, " ", d.Owed) }), []string{"q1 300", "q4 5", "q0 2"})
	wantError(t, "a second part", errorOf(g.root.Administer(g.ctx, codec.Admin{Operation: codec.ListQueues, Deepest: true, After: "q0"})), client.ErrOutOfRange)
}

func TestEventsAreListedNewestFirst(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	for n := range 7 {
		rig.Check(t, g.root.CreateTopic(g.ctx, client.Topic{Name: fmt.Sprint("t", n)}))
	}
	events := allPages(t, "create-topic", func(p client.Page) ([]client.Event, error) { return g.root.Events(g.ctx, p) }, func(e client.Event) string { return strconv.FormatUint(e.ID, 10) })
	wantEqual(t, "their topics", mapped(events, func(e client.Event) string { return e.Fields[len(e.Fields)-1].Value }), []string{"t6", "t5", "t4", "t3", "t2", "t1", "t0"})
	wantError(t, "a bad cursor", errorOf(g.root.Events(g.ctx, client.Page{After: "x"})), client.ErrOutOfRange)
}

func TestAViewerSeesAllAndManagesNothing(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	rig.Check(t, g.root.PutDurable(g.ctx, client.DurableConfig{Name: "d", Filters: []string{"a"}}))
	rig.Check(t, g.root.CreateTopic(g.ctx, client.Topic{Name: "t"}))
	rig.Check(t, errorOf(g.root.AddLink(g.ctx, client.Link{From: "x", To: "y"})))
	g.send([]string{"q"}, 0, persistent, client.Any())
	viewer, member := g.add(client.User{Name: "v", Viewer: true}), g.add(client.User{Name: "m"})
	rig.Check(t, g.login("v", passwordOf("v"), "any/namespace"))

	for _, operation := range []codec.Operation{
		codec.ListDurables, codec.ListQueues, codec.DescribeStore, codec.ListUsers, codec.ListNamespaces, codec.ListTopics, codec.ListLinks,
		codec.DescribeStatus, codec.ListConnections, codec.ListSubjects, codec.ListEvents,
	} {
		items, err := viewer.Administer(g.ctx, codec.Admin{Operation: operation})
		if err != nil || len(items) == 0 {
			t.Errorf("%s gives a viewer %d items, and %v", operation, len(items), err)
		}
		if items, _ = member.Administer(g.ctx, codec.Admin{Operation: operation}); len(items) > 0 {
			t.Errorf("%s gives a member %d items", operation, len(items))
		}
	}
	for _, request := range []codec.Admin{
		{Operation: codec.Disconnect, Connection: 1}, {Operation: codec.Purge, Pattern: "q"}, {Operation: codec.Resend, Pattern: "q"},
		{Operation: codec.RemoveDurable, Durable: client.DurableConfig{Name: "d"}}, {Operation: codec.RemoveUser, User: client.User{Name: "m"}},
		{Operation: codec.SetUser, User: client.User{Name: "v", Admin: true}}, {Operation: codec.DeleteTopic, Topic: client.Topic{Name: "t"}},
		{Operation: codec.RemoveLink, Link: client.Link{From: "x", To: "y"}}, {Operation: codec.SetNamespace},
	} {
		wantError(t, string(request.Operation), errorOf(viewer.Administer(g.ctx, request)), client.ErrForbidden)
	}
	wantError(t, "a peek", viewer.Peek(g.ctx, "q", rig.NewInbox(t).Handle), client.ErrForbidden)
}

func TestABrokerThatServesHTTPKeepsAHistory(t *testing.T) {
	t.Parallel()
	c, ctx := rig.Connect(t, rig.Broker(t, engine.Config{HTTP: engine.HTTPConfig{Listen: "127.0.0.1:0"}}).Addr()), rig.Context(t)
	publish(t, c, "a", 0, 5, 8)
	published := time.Now()
	rig.Until(t, "there is a later sample", func() bool {
		later, err := c.History(ctx, published)
		rig.Check(t, err)
		return len(later) > 0 && later[0].Published == 5
	})
}

func TestHTTPBeyondLoopbackNeedsUsers(t *testing.T) {
	t.Parallel()
	_, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", AllowAnonymous: true, HTTP: engine.HTTPConfig{Listen: ":0"}})
	wantEqual(t, "the refusal", fmt.Sprint(err), "cannot listen on :0: without users, HTTP is served on loopback only; make the first user, or give a loopback address")
}

func TestAnHTTPPortThatIsTakenStopsTheStartUnlessItIsOnlyWantedIfFree(t *testing.T) {
	t.Parallel()
	taken := rig.Broker(t, engine.Config{HTTP: engine.HTTPConfig{Listen: "127.0.0.1:0"}}).HTTPAddr()
	if _, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", HTTP: engine.HTTPConfig{Listen: taken}}); err == nil {
		t.Error("it has started")
	}
	wantEqual(t, "the address", rig.Broker(t, engine.Config{HTTP: engine.HTTPConfig{Listen: taken, IfFree: true}}).HTTPAddr(), "")
}
