package engine_test

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func TestPersistentMessagesOnManyPartitions(t *testing.T) {
	rig.OwnTransport(t)
	t.Parallel()
	config := engine.Config{MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}, Cluster: engine.ClusterConfig{Partitions: 3}}
	n := &nodes{rig.NewNetwork(t, 1).NewCluster(3, config), t}
	for _, part := range []struct {
		name string
		test func(*testing.T, *nodes)
	}{
		{"share records", testScatteredMessagesShareRecords},
		{"are each stored once, in order, under their IDs", testScatteredMessagesKeepTheirIDs},
		{"keep their order on each of several subjects", testPartsKeepTheirOrder},
		{"have their own IDs in failure notices", testNoticesOfPartsHaveTheMessagesID},
		{"get a new ID where their key is new", testAPartWithANewKeyHasANewID},
		{"stay acknowledged when all nodes stop", testAcknowledgedBeforeAllStop},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, &nodes{n.Cluster, t}) })
	}
}

func testScatteredMessagesShareRecords(t *testing.T, n *nodes) {
	const count, mostBytes = 20_000, 40 // with a record each, they take 68
	ctx, p := rig.Context(t), n.connect(0)
	for i := range count {
		_, err := p.PublishAsync(ctx, "r."+strconv.Itoa(i%10), rig.Numbered(i, 8), client.Persistent())
		rig.Check(t, err)
	}
	rig.Check(t, p.Flush(ctx))
	if bytes := n.broker(0).Status().Store.Bytes / count; bytes > mostBytes {
		t.Errorf("each takes %d bytes", bytes)
	}
}

func testPartsKeepTheirOrder(t *testing.T, n *nodes) {
	var (
		ctx, p, random = rig.Context(t), n.connect(0), rand.New(rand.NewPCG(3, 4))
		in             = n.subscribe(1, "o.*")
		want, got      = map[string][]int{}, map[string][]int{}
		count          int
	)
	for i := range 400 {
		var subjects []string
		options := []client.PublishOption{client.Persistent()}
		for place, k := range random.Perm(40)[:min(1+random.IntN(20), 3)] {
			subject := "o." + strconv.Itoa(k)
			if subjects, want[subject] = append(subjects, subject), append(want[subject], i); place > 0 {
				options = append(options, client.AlsoTo(subject))
			}
		}
		rig.Check(t, errorOf(p.PublishAsync(ctx, subjects[0], rig.Numbered(i, 8), options...)))
		count += len(subjects)
	}
	rig.Check(t, p.Flush(ctx))
	for _, m := range in.Await(count) {
		got[m.Subject()] = append(got[m.Subject()], rig.Numbers([]*client.Message{m})...)
	}
	wantEqual(t, "the numbers", got, want)
}

func testAPartWithANewKeyHasANewID(t *testing.T, n *nodes) {
	const subjects = 8
	ctx, p, in := rig.Context(t), n.connect(0), n.subscribe(1, "new.*")
	send := func(options ...client.PublishOption) *client.Confirmation {
		confirmation, err := p.PublishAsync(ctx, "old", nil, append(options, client.Key("k"))...)
		rig.Check(t, err)
		rig.Check(t, confirmation.Wait(ctx))
		return confirmation
	}
	var options []client.PublishOption
	for i := 0; len(options) < subjects; i++ {
		if subject := "new." + strconv.Itoa(i); store.Home([]byte(subject), 3) != store.Home([]byte("old"), 3) {
			options = append(options, client.AlsoTo(subject))
		}
	}
	first, second := send(), send(options...)
	if second.Duplicate() || second.ID() == first.ID() {
		t.Errorf("duplicate: %v, with the IDs %d and %d", second.Duplicate(), first.ID(), second.ID())
	}
	for _, m := range in.Await(subjects) {
		wantEqual(t, "the ID on "+m.Subject(), m.ID(), second.ID())
	}
	wantEqual(t, "a repeat is a duplicate", send(options...).Duplicate(), true)
}

func testNoticesOfPartsHaveTheMessagesID(t *testing.T, n *nodes) {
	const subjects = 8
	ctx, options := rig.Context(t), []client.PublishOption{client.NotifyFailure("failures")}
	for i := 1; i < subjects; i++ {
		options = append(options, client.AlsoTo("nobody."+strconv.Itoa(i)))
	}
	confirmation, err := n.connect(0).PublishAsync(ctx, "nobody.0", nil, options...)
	rig.Check(t, err)
	rig.Check(t, confirmation.Wait(ctx))
	for _, m := range n.subscribe(1, "failures").Await(subjects) {
		notice, err := client.ParseNotice(m)
		rig.Check(t, err)
		wantEqual(t, "the ID for "+notice.Subject, notice.ID, confirmation.ID())
	}
}

func testScatteredMessagesKeepTheirIDs(t *testing.T, n *nodes) {
	const count = 6000
	var (
		ctx, p, random = rig.Context(t), n.connect(0), rand.New(rand.NewPCG(1, 2))
		in             = n.subscribe(1, "s.*", client.Durable("s"))
		confirmations  []*client.Confirmation
		want, got      = map[string][]int{}, map[string][]int{}
		subject        string
		copies         int
	)
	for i := range count {
		if i == 0 || random.IntN(3) > 0 {
			subject = "s." + strconv.Itoa(random.IntN(9))
		}
		size, options := 8, []client.PublishOption{client.Persistent()}
		switch want[subject] = append(want[subject], i); random.IntN(100) {
		case 0:
			size = 4000
		case 1:
			options = append(options, client.Key(strconv.Itoa(i)))
		case 2:
			if subject != "s.0" {
				want["s.0"], options, copies = append(want["s.0"], i), append(options, client.AlsoTo("s.0")), copies+1
			}
		}
		if i%1000 == 999 { // so that the node sends some again
			n.Network.Reset(0, 1+i/1000%2)
		}
		confirmation, err := p.PublishAsync(ctx, subject, rig.Numbered(i, size), options...)
		rig.Check(t, err)
		confirmations = append(confirmations, confirmation)
	}
	rig.Check(t, p.Flush(ctx))
	in.Await(count + copies)
	for _, m := range in.All() {
		i := rig.Number(m.Data)
		if got[m.Subject()] = append(got[m.Subject()], i); m.ID() != confirmations[i].ID() {
			t.Fatalf("message %d has the ID %d, and was confirmed as %d", i, m.ID(), confirmations[i].ID())
		}
	}
	for subject := range want {
		wantNumbers(t, subject, got[subject], want[subject])
	}
}

func testAcknowledgedBeforeAllStop(t *testing.T, n *nodes) {
	connect := func() *mq.Client {
		return mq.Dialer{Addr: n.broker(0).MQTTAddr(), Version: mq.V311}.Connect(t, mq.Packet{ClientID: "c"})
	}
	c := connect()
	c.Subscribe("m/+", 1)
	var packets []mq.Packet
	for i := range 9 {
		packets = append(packets, mq.Packet{Type: mq.Publish, ID: uint16(1 + i), Topic: "m/" + strconv.Itoa(i), Payload: []byte("x"), QoS: 1})
	}
	p := mq.Dialer{Addr: n.broker(1).MQTTAddr(), Version: mq.V311}.Connect(t, mq.Packet{Clean: true})
	p.Send(packets...)
	var acks []mq.Packet
	for _, sent := range packets {
		wantEqual(t, "the ID of a PUBACK", p.Expect(mq.Puback).ID, sent.ID)
		acks = append(acks, mq.Packet{Type: mq.Puback, ID: c.Expect(mq.Publish).ID})
	}
	c.Send(acks...)
	c.Disconnect()

	var stopping sync.WaitGroup
	for _, node := range n.Nodes {
		stopping.Go(func() { _ = node.Close() }) // Stop has the error
	}
	stopping.Wait()
	for _, act := range []func(int){n.Stop, n.Start} {
		for node := range n.Nodes {
			act(node)
		}
	}
	n.Settle()
	durables, err := n.connect(0).Durables(rig.Context(t))
	rig.Check(t, err)
	wantEqual(t, "the durables", len(durables), 2)
	for _, d := range durables {
		wantEqual(t, "owed to "+d.Name, d.Owed, 0)
	}
}
