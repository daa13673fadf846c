package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func (s *site) createTopics(topics ...client.Topic) {
	s.t.Helper()
	for _, topic := range topics {
		rig.Check(s.t, s.c.CreateTopic(s.ctx, topic))
	}
}

// withTopics is the first step of a test that runs in each form.
func withTopics(topics ...client.Topic) func(*site) {
	return func(s *site) { s.createTopics(topics...) }
}

func wantTopics(t *testing.T, c *client.Conn, want ...client.Topic) {
	t.Helper()
	got, err := c.Topics(rig.Context(t))
	rig.Check(t, err)
	wantEqual(t, "the topics", got, want)
}

// holds reports whether the topic that counts for a subject makes a new message persistent.
func holds(t *testing.T, publisher, subscriber *client.Conn, subject string) bool {
	t.Helper()
	in := rig.Subscribe(t, subscriber, subject)
	publish(t, publisher, subject, 0, 1, 8)
	return wantAll(t, in, []int{0})[0].Persistent()
}

func TestTopicsAreKeptAndListedByName(t *testing.T) {
	full := client.Topic{Name: "md.>", TTL: 72 * time.Hour, Overflow: client.OverflowBlock, Compression: client.Zstd, Eviction: client.EvictionLow, MaxDeliveries: 5, Hold: true}
	changed, bare := client.Topic{Name: "orders.new", Eviction: client.EvictionHigh}, client.Topic{Name: "*.eu"}
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(client.Topic{Name: changed.Name, TTL: time.Hour, Hold: true}, full, client.Topic{Name: "gone"}, bare)
		rig.Check(s.t, s.c.SetTopic(s.ctx, changed))
		rig.Check(s.t, s.c.DeleteTopic(s.ctx, "gone", false))
	}, func(s *site) {
		wantTopics(s.t, s.c, bare, full, changed)
		got, err := s.c.Topic(s.ctx, full.Name)
		rig.Check(s.t, err)
		wantEqual(s.t, "the topic", got, full)
	})
}

func TestATopicThatExistsOrDoesNotGivesATypedError(t *testing.T) {
	there := client.Topic{Name: "md.>", TTL: time.Hour}
	inEachForm(t, engine.Config{}, withTopics(there), func(s *site) {
		wantError(s.t, "creating it again", s.c.CreateTopic(s.ctx, client.Topic{Name: there.Name}), client.ErrConflict)
		for _, name := range []string{"other", "md.eu", ">"} {
			wantError(s.t, "asking for "+name, errorOf(s.c.Topic(s.ctx, name)), client.ErrNotFound)
			wantError(s.t, "setting "+name, s.c.SetTopic(s.ctx, client.Topic{Name: name}), client.ErrNotFound)
			wantError(s.t, "deleting "+name, s.c.DeleteTopic(s.ctx, name, false), client.ErrNotFound)
			wantError(s.t, "purging "+name, s.c.DeleteTopic(s.ctx, name, true), client.ErrNotFound)
		}
		wantTopics(s.t, s.c, there)
	})
}

func TestAnInvalidTopicIsRefusedByClientAndBroker(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	for topic, want := range map[client.Topic]codec.Code{
		{}:                             client.ErrInvalidSubject,
		{Name: "a.>.b"}:                client.ErrInvalidSubject,
		{Name: "_dead.jobs"}:           client.ErrInvalidSubject,
		{Name: "_private.>"}:           client.ErrInvalidSubject,
		{Name: "a", TTL: -time.Second}: client.ErrOutOfRange,
		{Name: "a", MaxDeliveries: -1}: client.ErrOutOfRange,
	} {
		wantError(t, fmt.Sprintf("%+v", topic), s.c.CreateTopic(s.ctx, topic), want)
		raw := rig.Greet(t, s.Addr())
		raw.Send(codec.Admin{Token: 1, Operation: codec.CreateTopic, Topic: topic}.Append(nil))
		wantError(t, fmt.Sprintf("%+v, unchecked", topic), raw.AwaitError(), want)
	}
	wantTopics(t, s.c)
}

// Each topic in its turn is the only one not to hold, then holds, and is then deleted.
func TestTheTopicThatIsFirstToBeNarrowerCounts(t *testing.T) {
	const subject = "md.eu.SAP"
	order := []string{subject, "md.eu.*", "md.eu.>", "md.*.SAP", "md.>", "*.eu.SAP", ">"}
	inEachForm(t, engine.Config{}, func(s *site) {
		for _, i := range []int{4, 0, 6, 2, 5, 1, 3} {
			s.createTopics(client.Topic{Name: order[i], Hold: true})
		}
		for _, beside := range []string{"md.eu", "md.eu.SAP.>", "md.eu.sap", "md.*"} {
			s.createTopics(client.Topic{Name: beside, Hold: true})
		}
	}, func(s *site) {
		publisher := s.connect()
		for _, name := range order {
			for _, hold := range []bool{false, true} {
				rig.Check(s.t, s.c.SetTopic(s.ctx, client.Topic{Name: name, Hold: hold}))
				wantEqual(s.t, "held under "+name, holds(s.t, publisher, s.c, subject), hold)
			}
			rig.Check(s.t, s.c.DeleteTopic(s.ctx, name, false))
		}
		wantEqual(s.t, "held under no topic", holds(s.t, publisher, s.c, subject), false)
	})
}

func TestAChangeOfTopicsIsInForceOnEachLoopWhenItReturns(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in, publishers := s.subscribe("a"), []*client.Conn{s.connect(), s.connect(), s.connect()}
	wantHeld := func(want bool) {
		t.Helper()
		for _, p := range publishers {
			n := in.Len()
			publish(t, p, "a", n, n+1, 8)
			wantEqual(t, fmt.Sprint("message ", n, " is held"), in.Await(n + 1)[n].Persistent(), want)
		}
	}
	for range 3 {
		wantHeld(false)
		s.createTopics(client.Topic{Name: "*", Hold: true})
		wantHeld(true)
		rig.Check(t, s.c.DeleteTopic(s.ctx, "*", false))
	}
}

func TestATopicStaysInItsNamespace(t *testing.T) {
	home, abroad := client.Topic{Name: "a", Hold: true}, client.Topic{Name: "b", Hold: true}
	elsewhere := func(s *site) *client.Conn { return rig.Connect(s.t, "gannet://"+s.Addr()+"/group/product") }
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(home)
		rig.Check(s.t, elsewhere(s).CreateTopic(s.ctx, abroad))
	}, func(s *site) {
		c := elsewhere(s)
		wantTopics(s.t, s.c, home)
		wantTopics(s.t, c, abroad)
		wantEqual(s.t, "held at home", []bool{holds(s.t, s.c, s.c, "a"), holds(s.t, s.c, s.c, "b")}, []bool{true, false})
		wantEqual(s.t, "held abroad", []bool{holds(s.t, c, c, "a"), holds(s.t, c, c, "b")}, []bool{false, true})
		wantError(s.t, "deleting it from abroad", c.DeleteTopic(s.ctx, home.Name, true), client.ErrNotFound)
		rig.Check(s.t, c.CreateTopic(s.ctx, home))
	})
}

func TestAUserSeesItsTopicsAndChangesNone(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	all := []client.Topic{{Name: ">"}, {Name: "hr.pay"}, {Name: "md.eu.*"}, {Name: "md.secret.>"}, {Name: "orders.new"}}
	for _, topic := range all {
		rig.Check(t, g.root.CreateTopic(g.ctx, topic))
	}
	u := g.add(client.User{Name: "u", Read: client.Rules{Allow: []string{"md.>"}, Deny: []string{"md.secret.>"}}, Write: allow("orders.*")})
	wantTopics(t, u, all[0], all[2], all[4])
	rig.Check(t, errorOf(u.Topic(g.ctx, "orders.new")))
	if _, err := u.Topic(g.ctx, "hr.pay"); err == nil {
		t.Error("it was shown a topic under which it may do nothing")
	}
	wantError(t, "creating", u.CreateTopic(g.ctx, client.Topic{Name: "orders.old"}), client.ErrForbidden)
	wantError(t, "setting", u.SetTopic(g.ctx, client.Topic{Name: "orders.new", Hold: true}), client.ErrForbidden)
	wantError(t, "deleting", u.DeleteTopic(g.ctx, "orders.new", false), client.ErrForbidden)
	wantTopics(t, g.add(client.User{Name: "boss", Admin: true}), all...)
}
