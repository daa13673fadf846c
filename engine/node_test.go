package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// nodes is a cluster for tests of non-persistent messages. Its clients stay at their nodes.
type nodes struct {
	*rig.Cluster
	t *testing.T
}

func newNodes(t *testing.T, count int, config engine.Config) *nodes {
	t.Helper()
	rig.OwnTransport(t)
	t.Parallel()
	config.Cluster.Topology = codec.Replicated // which has the fewest groups to start
	return &nodes{rig.NewNetwork(t, 1).NewCluster(count, config), t}
}

// run runs a part of the test, whose clients are gone when it ends.
func (n *nodes) run(name string, part func(*testing.T, *nodes)) {
	n.t.Run(name, func(t *testing.T) { part(t, &nodes{n.Cluster, t}) })
	rig.Until(n.t, "the subscriptions have ended", func() bool { return n.settled().Subscriptions == 0 })
	for node := range n.Nodes { // a new one is answered behind the news of that
		c := n.connect(node)
		rig.Check(n.t, rig.Subscribe(n.t, c, "sync").Drain(rig.Context(n.t)))
		rig.Check(n.t, c.Close())
	}
}

func (n *nodes) connect(node int, options ...client.ConnectOption) *client.Conn {
	n.t.Helper()
	return rig.Connect(n.t, n.Addr(node), append(options, client.NoDiscovery())...)
}

func (n *nodes) subscribe(node int, pattern string, options ...client.SubscribeOption) *rig.Inbox {
	n.t.Helper()
	return rig.Subscribe(n.t, n.connect(node), pattern, options...)
}

func (n *nodes) stuck(node int, pattern string) *rig.Inbox {
	n.t.Helper()
	in := n.subscribe(node, pattern)
	in.Pause()
	return in
}

// settled is rig.Settled for each node, and adds up some of their figures.
func (n *nodes) settled() (sum engine.Stats) {
	n.t.Helper()
	for i := range n.Nodes {
		s := rig.Settled(n.t, n.broker(i))
		sum.Subscriptions, sum.Forwarded, sum.Delivered = sum.Subscriptions+s.Subscriptions, sum.Forwarded+s.Forwarded, sum.Delivered+s.Delivered
		sum.Dropped, sum.Expired = sum.Dropped+s.Dropped, sum.Expired+s.Expired
	}
	return sum
}

func (n *nodes) broker(node int) *engine.Broker { return n.Nodes[node].Broker }

func TestNodesAreOneBroker(t *testing.T) {
	n := newNodes(t, 3, engine.Config{MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}})
	n.run("once for each node with a subscriber", testOncePerNode)
	n.run("every form of message", testFormsAcrossNodes)
	n.run("any", testAnyAcrossNodes)
	n.run("a shared durable", testTeamAcrossNodes)
	n.run("requests", testRequestsAcrossNodes)
	n.run("private addresses", testPrivateAcrossNodes)
	n.run("namespaces and channels", testNamespacesAcrossNodes)
	n.run("tails", testTailAcrossNodes)
	n.run("links", testLinkAcrossNodes)
	n.run("MQTT", testMQTTAcrossNodes)
	n.run("a client that moves", testMovingPrivateAddress)
	n.run("a quick reply", testReplyBeforeTheNews)
	n.run("a lost reply", testLostReply)
	n.run("any and a jam", testAnyPassesOverAJamAfar)
	n.run("persistent messages to one subject and to several", testScatteredMessagesKeepTheirIDs)
	testRulesAcrossNodes(t, n) // last, as it makes users
}

func testOncePerNode(t *testing.T, n *nodes) {
	const count = 1000
	inboxes := []*rig.Inbox{n.subscribe(0, "a.b"), n.subscribe(1, "a.b"), n.subscribe(1, "a.b"), n.subscribe(1, "a.*"), n.subscribe(1, ">")}
	other, p, before := n.subscribe(2, "other"), n.connect(0), n.settled()
	publish(t, p, "a.b", 0, count, 100)
	first := inboxes[0].Await(count)
	wantEqual(t, "subscriptions at the publisher's node", n.broker(0).Status().Subscriptions, 1)
	wantEqual(t, "its connections", n.broker(0).Status().Connections, 2)
	for _, in := range inboxes {
		all := in.All()
		wantNumbers(t, in.Pattern(), rig.Numbers(all), rig.Span(0, count))
		if !slices.EqualFunc(all, first, func(m, local *client.Message) bool { return m.ID() == local.ID() && m.Sender() == p.ID() }) {
			t.Error("the IDs or the sender differ from those at the publisher's node")
		}
	}
	wantEqual(t, "at the third node", len(other.All()), 0)
	after := n.settled()
	wantEqual(t, "forwarded", after.Forwarded-before.Forwarded, count)
	wantEqual(t, "delivered", int(after.Delivered-before.Delivered), count*len(inboxes))

	publish(t, p, "a.b", 0, 10, 100)
	wantEqual(t, "forwarded after the drains", n.settled().Forwarded, after.Forwarded)
}

func testFormsAcrossNodes(t *testing.T, n *nodes) {
	in, p := rig.Subscribe(t, n.connect(1, client.PacketSize(500)), "*"), n.connect(0)
	sizes := []int{8, 3000, 20_000, 8, 200_000, 8}
	for _, options := range [][]client.PublishOption{
		nil, {client.Header("k", "v"), client.TTL(time.Hour), client.Priority(3)}, {client.Compress(client.S2)}, {client.FireAndForget(), client.QoS(1)},
	} {
		had := in.Len()
		for i, size := range sizes {
			publish(t, p, "a", i, i+1, size, options...)
		}
		for i, m := range in.Await(had + len(sizes))[had:] {
			if !bytes.Equal(m.Data, rig.Numbered(i, sizes[i])) || (m.Header("k") == "v") != (m.Priority() == 3) {
				t.Errorf("message %d has changed, or is out of order", had+i)
			}
		}
	}
	had := in.Len()
	publish(t, p, "a", 0, 1, 20_000, client.AlsoTo("b"))
	if both := in.All()[had:]; len(both) != 2 || both[0].ID() != both[1].ID() || both[1].Subject() != "b" {
		t.Errorf("a message to two subjects came as %d", len(both))
	}
}

// wantShares wants each number to have come once, and at least so many at each inbox.
func wantShares(t *testing.T, count, least int, inboxes ...*rig.Inbox) {
	t.Helper()
	var all []int
	for i, in := range inboxes {
		own := rig.Numbers(in.All())
		if all = append(all, own...); len(own) < least || !slices.IsSorted(own) {
			t.Errorf("receiver %d got %d of %d, or not in order", i, len(own), count)
		}
	}
	wantNumbers(t, "all together", slices.Sorted(slices.Values(all)), rig.Span(0, count))
}

// takeTurns publishes so slowly that none of the receivers is passed over.
func takeTurns(t *testing.T, p *client.Conn, count int, inboxes []*rig.Inbox, options ...client.PublishOption) {
	t.Helper()
	for i := range count {
		publish(t, p, "jobs", i, i+1, 8, options...)
		rig.Until(t, "it has come", func() bool {
			sum := 0
			for _, in := range inboxes {
				sum += in.Len()
			}
			return sum > i
		})
	}
}

func testAnyAcrossNodes(t *testing.T, n *nodes) {
	workers, p := []*rig.Inbox{n.subscribe(0, "jobs"), n.subscribe(1, "jobs"), n.subscribe(1, "*"), n.subscribe(2, "jobs")}, n.connect(0)
	takeTurns(t, p, 40, workers, client.Any())
	publish(t, p, "jobs", 40, 1000, 8, client.Any())
	wantShares(t, 1000, 10, workers...)
}

func testTeamAcrossNodes(t *testing.T, n *nodes) {
	member := func(node int) *rig.Inbox { return n.subscribe(node, "jobs", client.Durable("team"), client.Shared()) }
	team, plain := []*rig.Inbox{member(0), member(1), member(1), member(2)}, n.subscribe(1, "jobs")
	takeTurns(t, n.connect(0), 40, team)
	wantShares(t, 40, 10, team...)
	wantNumbers(t, "beside the team", rig.Numbers(plain.All()), rig.Span(0, 40))
}

// echo answers each request with its payload.
func (n *nodes) echo(node int, pattern string) *client.Subscription {
	c := n.connect(node)
	s, err := c.Subscribe(rig.Context(n.t), pattern, func(m *client.Message) error { return c.Reply(n.t.Context(), m, m.Data) })
	rig.Check(n.t, err)
	return s
}

func testRequestsAcrossNodes(t *testing.T, n *nodes) {
	service, ctx := n.echo(1, "echo"), rig.Context(t)
	for i, size := range []int{8, 200_000} {
		reply, err := n.connect(0).Request(ctx, "echo", rig.Numbered(i, size))
		if rig.Check(t, err); !bytes.Equal(reply.Data, rig.Numbered(i, size)) {
			t.Errorf("the reply of %d bytes has changed", size)
		}
	}
	rig.Check(t, service.Drain(ctx))
	if _, err := n.connect(0).Request(ctx, "echo", nil); !errors.Is(err, client.ErrNoListener) {
		t.Errorf("a request that nobody listens to ended with %v", err)
	}
}

func testPrivateAcrossNodes(t *testing.T, n *nodes) {
	in, beside, p := n.subscribe(1, "a"), n.subscribe(1, ">"), n.connect(0)
	publish(t, p, in.Address(), 0, 3, 8, client.Confirm())
	wantNumbers(t, "at the address", rig.Numbers(in.All()), rig.Span(0, 3))
	wantEqual(t, "beside it", len(beside.All()), 0)
	if err := p.Publish(rig.Context(t), in.Address(), nil, client.Confirm()); !errors.Is(err, client.ErrNoListener) {
		t.Errorf("a message to a subscription that has ended got %v", err)
	}
}

func testNamespacesAcrossNodes(t *testing.T, n *nodes) {
	in := func(node int) *client.Conn {
		return rig.Connect(t, fmt.Sprintf("gannet://%s/fx/eu", n.Addr(node)), client.NoDiscovery())
	}
	ctx, outside, inside, channel := rig.Context(t), n.subscribe(1, ">"), rig.Subscribe(t, in(1), ">"), rig.NewInbox(t)
	var err error
	channel.Subscription, err = in(2).SubscribeChannel(ctx, 7, channel.Handle)
	rig.Check(t, err)
	p := in(0)
	rig.Check(t, p.PublishChannel(ctx, 7, rig.Numbered(9, 8)))
	publish(t, p, "a", 0, 2, 8)
	publish(t, n.connect(0), "a", 2, 3, 8)
	wantNumbers(t, "in the namespace", rig.Numbers(inside.All()), []int{0, 1})
	wantNumbers(t, "outside it", rig.Numbers(outside.All()), []int{2})
	wantNumbers(t, "on the channel", rig.Numbers(channel.All()), []int{9})
}

func testTailAcrossNodes(t *testing.T, n *nodes) {
	const count = 5000
	tail, p := n.subscribe(1, ">", client.Tail()), n.connect(0)
	if _, err := p.Request(rig.Context(t), "a", nil); !errors.Is(err, client.ErrNoListener) {
		t.Errorf("a request that only a tail sees ended with %v", err)
	}
	worker := n.subscribe(1, "a")
	publish(t, p, "a", 0, 1, 8)
	publish(t, p, "a", 1, 2, 8, client.Any())
	wantNumbers(t, "beside the tail", rig.Numbers(worker.All()), rig.Span(0, 2))
	before := n.settled().Forwarded
	publish(t, p, "a", 2, count, 8)
	seen := rig.Numbers(tail.All())
	wantNumbers(t, "the start of the sample", seen[:3], rig.Span(0, 3))
	if forwarded := n.settled().Forwarded - before; forwarded > count/2 {
		t.Errorf("%d of %d were forwarded for a sample", forwarded, count)
	}
}

func testLinkAcrossNodes(t *testing.T, n *nodes) {
	rig.Check(t, errorOf(n.connect(0).AddLink(rig.Context(t), client.Link{From: "from", To: "to"})))
	source, target := n.subscribe(1, "from"), n.subscribe(1, "to")
	publish(t, n.connect(0), "from", 0, 100, 8)
	wantNumbers(t, "the source", rig.Numbers(source.All()), rig.Span(0, 100))
	copies := target.All()
	wantNumbers(t, "the target", rig.Numbers(copies), rig.Span(0, 100))
	wantEqual(t, "the original subject", copies[0].OriginalSubject(), "from")
}

func testMQTTAcrossNodes(t *testing.T, n *nodes) {
	connect := func(node int, id string) *mqtttest.Client {
		return mqtttest.Dialer{Addr: n.broker(node).MQTTAddr(), Version: mqtttest.V5}.Connect(t, mqtttest.Packet{ClientID: id, Clean: true})
	}
	here, there := connect(0, "here"), connect(1, "there")
	for _, c := range []*mqtttest.Client{here, there} {
		wantEqual(t, "SUBACK", c.TrySubscribe(mqtttest.Filter{Topic: "#", NoLocal: true}), 0)
	}
	before := n.settled().Forwarded
	here.Publish(mqtttest.Packet{Topic: "$hidden/a"})
	here.Publish(mqtttest.Packet{Topic: "from/here"})
	wantEqual(t, "at the other node", there.Receive().Topic, "from/here")
	there.Publish(mqtttest.Packet{Topic: "from/there"})
	wantEqual(t, "in return", here.Receive().Topic, "from/there")
	wantEqual(t, "forwarded", n.settled().Forwarded-before, 2)

	sharers, p := []*mqtttest.Client{connect(0, "s0"), connect(1, "s1"), connect(2, "s2")}, n.connect(0)
	for _, c := range sharers {
		c.Subscribe("$share/g/shared", 0)
	}
	publish(t, p, "shared", 0, len(sharers), 8)
	var got []int
	for _, c := range sharers {
		got = append(got, rig.Number(c.Receive().Payload))
	}
	wantNumbers(t, "shared", slices.Sorted(slices.Values(got)), rig.Span(0, len(sharers)))
}

func testRulesAcrossNodes(t *testing.T, n *nodes) {
	ctx, everything := rig.Context(t), codec.AllowAll()
	as := func(node int, user string) *client.Conn {
		return rig.Connect(t, "gannet://"+user+":secret@"+n.Addr(node), client.NoDiscovery())
	}
	u := client.User{Name: "u", Read: noSecrets, Write: everything}
	rig.Check(t, n.broker(0).Accounts().AddUser(ctx, client.User{Name: "root", Read: everything, Write: everything}, "secret"))
	rig.Check(t, n.broker(0).Accounts().AddUser(ctx, u, "secret"))
	root, in := as(0, "root"), rig.Subscribe(t, as(1, "u"), "md.>")
	isHeard := func(subject string) bool {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		return !errors.Is(errorOf(root.Request(ctx, subject, rig.Numbered(0, 8))), client.ErrNoListener)
	}
	rig.Until(t, "a request for a secret fails at once", func() bool { return !isHeard("md.secret.r") })

	cleared := rig.Subscribe(t, as(2, "root"), "md.secret.x")
	for _, subject := range mixed {
		rig.Check(t, root.Publish(ctx, subject, []byte(subject)))
	}
	publish(t, root, "md.secret.x", 0, 10, 8, client.Any())
	wantEqual(t, "what it may read", payloads(in.Await(len(readable))), readable)
	wantEqual(t, "what went to one who may", len(cleared.All()), 3+10)

	u.Read = allow("md.>")
	rig.Check(t, root.SetUser(ctx, u, ""))
	publish(t, root, "md.secret.y", 0, 10, 8, client.Any())
	all := in.All()
	wantEqual(t, "secrets before the change", len(on("md.secret.x", all))+len(on("md.secret.r", all)), 0)
	wantNumbers(t, "after it", on("md.secret.y", all), rig.Span(0, 10))
}

func TestHopsSpeakTLS(t *testing.T) {
	authority, dir := rig.NewAuthority(t), t.TempDir()
	cert, key := authority.Issue("node")
	for name, file := range map[string]string{engine.ClusterCAFile: authority.File, engine.ClusterCertFile: cert, engine.ClusterKeyFile: key} {
		rig.Check(t, os.Symlink(file, filepath.Join(dir, name)))
	}
	n := newNodes(t, 2, engine.Config{Cluster: engine.ClusterConfig{CertDir: dir}})
	testRequestsAcrossNodes(t, n)
}

func TestManySubscriptionsReachANodeThatStartsLater(t *testing.T) {
	const count = 3000 // more than one write of news
	n := newNodes(t, 2, engine.Config{})
	raw := rig.Greet(t, n.Addr(0))
	var frames []byte
	for id := range uint32(count) {
		frames = codec.Subscribe{Token: id + 1, Subscription: id + 1, Pattern: codec.AppendSubject(nil, fmt.Sprint("s.", id))}.Append(frames)
	}
	raw.Send(codec.Credit{Window: 1 << 20}.Append(frames))
	for range count {
		raw.Await(codec.TypeOK)
	}
	n.Restart(1)
	p := n.connect(1)
	for id := range count {
		rig.Check(t, p.Publish(rig.Context(t), fmt.Sprint("s.", id), nil))
	}
	for range count {
		raw.Await(codec.TypeMessage)
	}
}

// The answering node has not heard of the requester yet.
func testReplyBeforeTheNews(t *testing.T, n *nodes) {
	requests, answering := n.subscribe(1, "echo"), n.connect(2)
	n.Network.StallHops(0, 2)
	ctx, requester, done := rig.Context(t), n.connect(0), make(chan error, 1)
	go func() { done <- errorOf(requester.Request(ctx, "echo", nil)) }()
	rig.Check(t, answering.Publish(ctx, requests.Await(1)[0].ReplyTo(), nil))
	rig.Check(t, answering.Flush(ctx))
	n.Network.Heal()
	rig.Check(t, <-done)
}

func testMovingPrivateAddress(t *testing.T, n *nodes) {
	instance := codec.Instance{1}
	old := rig.GreetAs(t, n.Addr(2), instance)
	old.Subscribe(1, "a")
	moved := rig.GreetAs(t, n.Addr(0), instance)
	moved.Subscribe(1, "a")
	moved.Send(codec.Credit{Window: 1 << 20}.Append(nil))
	for _, node := range []int{1, 2} {
		publish(t, n.connect(node), string(instance.SubscriptionKey(1).Append(nil)), 0, 1, 8)
		moved.Await(codec.TypeMessage)
	}
}

// The stalled hop keeps from the publisher's node that the user's subscription has ended.
func TestARemovedUserTakesNoTurnsAtAnotherNode(t *testing.T) {
	const count = 100
	n, ctx := newNodes(t, 2, engine.Config{}), rig.Context(t)
	as := func(user string, node int) *client.Conn {
		return rig.Connect(t, fmt.Sprintf("gannet://%s:secret@%s", user, n.Addr(node)), client.NoDiscovery())
	}
	rig.Check(t, n.connect(1).AddUser(ctx, client.User{Name: "root", Read: codec.AllowAll(), Write: codec.AllowAll()}, "secret"))
	rig.Check(t, as("root", 1).AddUser(ctx, client.User{Name: "desk", Read: client.Rules{Allow: []string{"desk.>"}}}, "secret"))
	rig.Until(t, "the other node knows the users", func() bool {
		_, err := n.broker(0).Accounts().User(ctx, "desk")
		return err == nil
	})
	rig.Subscribe(t, as("desk", 1), ">")
	root := as("root", 0)
	in := rig.Subscribe(t, root, "jobs")
	n.Network.StallHops(1, 0)
	rig.Check(t, root.RemoveUser(ctx, "desk"))
	publish(t, root, "jobs", 0, count, 100, client.Any())
	n.Network.Heal()
	wantNumbers(t, "jobs", rig.Numbers(in.All()), rig.Span(0, count))
}
