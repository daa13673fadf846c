package engine_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// subjectsApart is enough for each of three partitions to have some.
const subjectsApart = 12

func newTrio(t *testing.T, config engine.Config) (_ *rig.Cluster, at func(node int) *client.Conn) {
	rig.OwnTransport(t)
	t.Parallel()
	config.Cluster.Partitions, config.Loops = 3, 2
	c := rig.NewNetwork(t, 1).NewCluster(3, config)
	return c, func(node int) *client.Conn { return rig.Connect(t, c.Addr(node), client.NoDiscovery()) }
}

// spread stores the Numbered messages from first up to end, on the subjects under a prefix in turn.
func spread(t *testing.T, c *client.Conn, prefix string, first, end int, options ...client.PublishOption) {
	t.Helper()
	ctx := rig.Context(t)
	for n := first; n < end; n++ {
		_, err := c.PublishAsync(ctx, fmt.Sprintf("%s.%d", prefix, n%subjectsApart), rig.Numbered(n, 64), append(options, client.Persistent())...)
		rig.Check(t, err)
	}
}

// wantSpread wants what spread has stored from 0 on: each message once, and in order on its subject.
func wantSpread(t *testing.T, what string, got []*client.Message, end int) {
	t.Helper()
	numbers := rig.Numbers(got)
	slices.SortStableFunc(numbers, func(a, b int) int { return a%subjectsApart - b%subjectsApart })
	want := rig.Span(0, end)
	slices.SortStableFunc(want, func(a, b int) int { return a%subjectsApart - b%subjectsApart })
	wantNumbers(t, what, numbers, want)
}

func TestClientsOfOneNodeDoNotNoticeTheLossOfAnother(t *testing.T) {
	c, at := newTrio(t, engine.Config{})
	publisher, far := at(0), rig.Broker(t, engine.Config{})
	_, err := publisher.AddLink(rig.Context(t), client.Link{From: "a.*", To: "b.*", Remote: far.Addr()})
	rig.Check(t, err)
	inboxes := map[string]*rig.Inbox{
		"plain":   rig.Subscribe(t, at(0), "a.*"),
		"frozen":  rig.Subscribe(t, at(0), "a.*"),
		"durable": rig.Subscribe(t, at(0), "a.*", client.Durable("d")),
		"retried": rig.Subscribe(t, at(0), "a.*", client.RetryCount(-1)),
		"replay":  rig.Subscribe(t, at(0), "a.*", client.FromStart()),
		"queue":   rig.Subscribe(t, at(0), "jobs.*"),
		"link":    rig.Subscribe(t, rig.Connect(t, far.Addr()), "b.*", client.Durable("d")),
	}
	inboxes["frozen"].Pause()

	const step = 3000
	end := 0
	for _, fault := range []func(){
		func() { c.Network.Reset(0, 1) },
		func() { c.Network.Cut(0, 2); c.Network.Cut(1, 2) },
		func() { c.Network.Heal(); c.Settle(); c.Stop(1) },
	} {
		spread(t, publisher, "a", end, end+step)
		spread(t, publisher, "jobs", end, end+step, client.Any())
		end += step
		fault()
	}
	rig.Check(t, publisher.Flush(rig.Context(t)))
	for name, in := range inboxes {
		in.Resume()
		in.Await(end)
		if got := in.All(); name == "queue" { // whose messages come later if they were on their way to a node that was lost
			wantNumbers(t, name, slices.Sorted(slices.Values(rig.Numbers(got))), rig.Span(0, end))
		} else {
			wantSpread(t, name, got, end)
		}
	}
}

func TestPartitionsActAsOneStore(t *testing.T) {
	_, at := newTrio(t, engine.Config{})
	ctx := rig.Context(t)

	t.Run("a message to several subjects has one ID, and keeps its place on each", func(t *testing.T) {
		in, publisher := rig.Subscribe(t, at(1), "many.*"), at(0)
		var options []client.PublishOption
		for n := 1; n < subjectsApart; n++ {
			options = append(options, client.AlsoTo(fmt.Sprint("many.", n)))
		}
		confirm, err := publisher.PublishAsync(ctx, "many.0", rig.Numbered(-1, 5000), append(options, client.Persistent())...)
		rig.Check(t, err)
		spread(t, publisher, "many", 0, subjectsApart)
		rig.Check(t, publisher.Flush(ctx))
		got := in.All()
		for n := range subjectsApart {
			wantNumbers(t, "a subject", on(fmt.Sprint("many.", n), got), []int{-1, n})
		}
		for _, m := range got {
			if (m.ID() == confirm.ID()) != (rig.Number(m.Data) == -1) {
				t.Errorf("message %d on %s has the ID %d, and the first was confirmed as %d", rig.Number(m.Data), m.Subject(), m.ID(), confirm.ID())
			}
		}
	})

	t.Run("an exclusive durable has one member, and one backlog", func(t *testing.T) {
		first, other := rig.Subscribe(t, at(0), "one.*", client.Durable("one")), at(1)
		_, err := other.Subscribe(ctx, "one.*", first.Handle, client.Durable("one"))
		wantError(t, "a second member", err, client.ErrInUse)
		first.All()
		spread(t, other, "one", 0, 100)
		rig.Check(t, other.Flush(ctx))
		durables, err := at(2).Durables(ctx)
		if rig.Check(t, err); len(durables) != 1 || durables[0].Owed != 100 {
			t.Errorf("the durables are %+v", durables)
		}
		wantSpread(t, "the next member", rig.Subscribe(t, other, "one.*", client.Durable("one")).All(), 100)
	})

	t.Run("a prefetch counts for all together", func(t *testing.T) {
		publisher := at(0)
		spread(t, publisher, "slow", 0, 60, client.Any())
		rig.Check(t, publisher.Flush(ctx))
		var open, done atomic.Int32
		_, err := at(1).Subscribe(ctx, "slow.*", func(m *client.Message) error {
			if open.Add(1) > 2 {
				t.Error("more than 2 messages are unacknowledged")
			}
			receipt := m.Receipt()
			time.AfterFunc(time.Millisecond, func() {
				open.Add(-1)
				_ = receipt.Ack()
				done.Add(1)
			})
			return nil
		}, client.ManualAck(), client.Prefetch(2))
		rig.Check(t, err)
		rig.Until(t, "all are handled", func() bool { return done.Load() == 60 })
	})

	t.Run("failures in a row count in all together", func(t *testing.T) {
		publisher := at(0)
		s, err := at(1).Subscribe(ctx, "bad.*", func(m *client.Message) error { return m.Refuse(time.Hour) }, client.RetryCount(0))
		rig.Check(t, err)
		rig.Check(t, s.Unsubscribe(ctx))
		var calls atomic.Int32
		s, err = at(2).Subscribe(ctx, "bad.*", func(*client.Message) error { return fmt.Errorf("failure %d", calls.Add(1)) }, client.RetryCount(subjectsApart-1))
		rig.Check(t, err)
		spread(t, publisher, "bad", 0, subjectsApart)
		<-s.Done()
		wantError(t, "the subscription", s.Err(), client.ErrRetriesExhausted)
		rig.Until(t, "no partition has either subscription", func() bool {
			durables, err := publisher.Durables(ctx)
			return err == nil && !slices.ContainsFunc(durables, func(d client.DurableInfo) bool { return d.RetryCount != nil })
		})
	})
}

func TestWhatOnlySomePartitionsCanDoIsUndoneOrSaidToBeUnknown(t *testing.T) {
	c, at := newTrio(t, engine.Config{Cluster: engine.ClusterConfig{Topology: codec.Partitioned}})
	ctx, publisher := rig.Context(t), at(0)
	c.Stop(2)
	var (
		confirms           []*client.Confirmation
		working, abandoned string
	)
	for n := range subjectsApart {
		confirm, err := publisher.PublishAsync(ctx, fmt.Sprint("a.", n), nil, client.Persistent())
		rig.Check(t, err)
		confirms = append(confirms, confirm)
	}
	for n, confirm := range confirms {
		if confirm.Wait(ctx) == nil {
			working = fmt.Sprint("a.", n)
		} else {
			abandoned = fmt.Sprint("a.", n)
		}
	}
	wantError(t, "the first is stored", publisher.Publish(ctx, working, nil, client.Persistent(), client.AlsoTo(abandoned)), client.ErrUnknownOutcome)
	wantError(t, "neither is stored", publisher.Publish(ctx, abandoned, nil, client.Persistent(), client.AlsoTo(working)), client.ErrNoMajority)

	for n := range subjectsApart {
		wantError(t, "an added durable", publisher.PutDurable(ctx, client.DurableConfig{Name: fmt.Sprint("added", n), Filters: []string{"a.*"}}), client.ErrNoMajority)
		_, err := publisher.Subscribe(ctx, "a.*", rig.NewInbox(t).Handle, client.Durable(fmt.Sprint("joined", n)))
		wantError(t, "a joined durable", err, client.ErrNoMajority)
	}
	c.Start(2)
	rig.Until(t, "no partition has a durable", func() bool {
		durables, err := publisher.Durables(ctx)
		return err == nil && len(durables) == 0
	})
}

func TestALeaderWithOldRulesGetsNothingForbiddenToAClient(t *testing.T) {
	c, at := newTrio(t, engine.Config{Cluster: engine.ClusterConfig{Topology: codec.Partitioned}})
	ctx := rig.Context(t)
	as := func(name string, node int) *client.Conn {
		return rig.Connect(t, "gannet://"+name+":secret@"+c.Addr(node), client.NoDiscovery())
	}
	leader := c.CatalogLeader()
	rig.Check(t, at(0).AddUser(ctx, client.User{Name: "root", Read: allow(">"), Write: allow(">")}, "secret"))
	root := as("root", leader)
	rig.Check(t, root.AddUser(ctx, client.User{Name: "u", Read: allow("md.>")}, "secret"))
	spread(t, root, "md.a", 0, 100)
	spread(t, root, "md.secret", 100, 200)
	rig.Check(t, root.Flush(ctx))

	c.Network.Cut(leader, (leader+1)%3)
	rig.Check(t, root.SetUser(ctx, client.User{Name: "u", Read: noSecrets}, ""))
	wantSpread(t, "a replay", rig.Subscribe(t, as("u", (leader+2)%3), "md.>", client.FromStart()).All(), 100)
}
