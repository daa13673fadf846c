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
	retain       = client.Retain()
	withRetained = client.WithRetained()
)

// subjectValues is the number of each subject's retained value.
type subjectValues map[string]int

// setValue makes a Numbered message the retained value.
func (s *site) setValue(subject string, n int, options ...client.PublishOption) (id uint64) {
	s.t.Helper()
	return s.store(subject, n, n+1, 8, append(options, retain)...)[0]
}

func (s *site) removeValue(subject string) {
	s.t.Helper()
	rig.Check(s.t, s.c.Publish(s.ctx, subject, nil, retain))
}

func retainedValues(t *testing.T, c *client.Conn, pattern string) []*client.Message {
	t.Helper()
	messages, err := c.Retained(rig.Context(t), pattern)
	rig.Check(t, err)
	return messages
}

func valuesIn(t *testing.T, messages []*client.Message) subjectValues {
	t.Helper()
	values := subjectValues{}
	for _, m := range messages {
		if _, again := values[m.Subject()]; again || !m.Retained() || len(m.Data) == 0 {
			t.Fatalf("%s: %d bytes, retained %v, a second value %v", m.Subject(), len(m.Data), m.Retained(), again)
		}
		values[m.Subject()] = rig.Number(m.Data)
	}
	wantMessages(t, "the values", messages, rig.Numbers(messages))
	return values
}

// wantValues checks both ways to get retained values.
func (s *site) wantValues(pattern string, want subjectValues) {
	s.t.Helper()
	wantEqual(s.t, "the values of "+pattern, valuesIn(s.t, retainedValues(s.t, s.c, pattern)), want)
	wantEqual(s.t, "a subscription to "+pattern, valuesIn(s.t, s.subscribe(pattern, withRetained).All()), want)
}

func (s *site) awaitValues(pattern string, want subjectValues) {
	s.t.Helper()
	rig.Until(s.t, fmt.Sprint("the values are ", want), func() bool {
		return fmt.Sprint(valuesIn(s.t, retainedValues(s.t, s.c, pattern))) == fmt.Sprint(want)
	})
}

func TestARetainedValueIsSetReplacedAndRemoved(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.store("replaced", 0, 100, 8, retain)
		s.setValue("kept", 1)
		s.store("kept", 2, 3, 8)
		publish(s.t, s.c, "kept", 3, 4, 8)
		rig.Check(s.t, s.c.Publish(s.ctx, "kept", nil, persistent))
		s.setValue("removed", 4)
		s.removeValue("removed")
		s.removeValue("never")
		s.setValue("again", 5)
		s.removeValue("again")
		s.setValue("again", 6)
		s.setValue("outranked", 7, client.Priority(15))
		s.setValue("outranked", 8)
	}, func(s *site) {
		s.wantValues(">", subjectValues{"replaced": 99, "kept": 1, "again": 6, "outranked": 8})
		s.removeValue("kept")
		s.setValue("replaced", 100)
		s.wantValues(">", subjectValues{"replaced": 100, "again": 6, "outranked": 8})
	})
}

func TestAPatternGetsTheRetainedValuesThatItMatches(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for n, subject := range []string{"a", "a.b", "a.b.c", "x.b"} {
		s.setValue(subject, n)
	}
	s.store("a.jobs", 0, 1, 8, queued)
	wantEqual(t, "beside a queue", valuesIn(t, retainedValues(t, s.c, "a.>")), subjectValues{"a.b": 1, "a.b.c": 2})
	wantEqual(t, "the queue", each(s.peek(">"), (*client.Message).Subject), []string{"a.jobs"})
	s.wantValues("a", subjectValues{"a": 0})
	s.wantValues("*.b", subjectValues{"a.b": 1, "x.b": 3})
	s.wantValues("a.b.>", subjectValues{"a.b.c": 2})
	s.wantValues("none.>", subjectValues{})
	s.wantValues("_dead.>", subjectValues{})
}

func TestARetainedValueIsTheMessageThatWasPublished(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	id := s.setValue("a", 1, client.Priority(9), client.QoS(1), client.Header("k", "v"), client.ReplyTo("r"), client.AlsoTo("b"))
	s.restart()
	s.wantValues("*", subjectValues{"a": 1, "b": 1})
	for _, m := range retainedValues(t, s.c, "*") {
		wantEqual(t, m.Subject(), fmt.Sprintln(m.ID(), m.Priority(), m.QoS(), m.Header("k"), m.ReplyTo(), m.Deliveries()), fmt.Sprintln(id, 9, 1, "v", "r", 1))
	}
	s.removeValue("a")
	s.wantValues("*", subjectValues{"b": 1})
}

func TestOnlyWhatCameBeforeASubscriptionThatAsksIsMarkedRetained(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.setValue("a", 0)
	asking, ordered, plain := s.subscribe("a", withRetained), s.subscribe("a", withRetained, client.Ordered()), s.subscribe("a")
	durable, replay := s.subscribe("a", client.Durable("d")), s.subscribe("a", client.FromStart())
	asking.Await(1)
	ordered.Await(1)
	s.setValue("a", 1)
	s.removeValue("a")
	for in, want := range map[*rig.Inbox][]string{
		asking: {"8 true", "8 false", "0 false"}, ordered: {"8 true", "8 false", "0 false"},
		plain: {"8 false", "0 false"}, durable: {"8 false", "0 false"}, replay: {"8 false", "8 false", "0 false"},
	} {
		in.Await(len(want))
		wantEqual(t, "sizes and marks", each(in.All(), func(m *client.Message) string { return fmt.Sprint(len(m.Data), m.Retained()) }), want)
	}
}

func TestARetainedValuePassesIntoLiveWithoutGapOrRepeat(t *testing.T) {
	const rounds, batch = 8, 500
	s := newSite(t, engine.StoreConfig{})
	s.setValue("a", 0)
	var inboxes []*rig.Inbox
	for round := range rounds {
		storeAsync(t, s.c, "a", 1+round*batch, 1+(round+1)*batch, 100, retain)
		inboxes = append(inboxes, s.subscribe("a", withRetained))
	}
	rig.Check(t, s.c.Flush(s.ctx))
	for _, in := range inboxes {
		first := in.Await(1)[0]
		wantAll(t, in, rig.Span(rig.Number(first.Data), 1+rounds*batch))
		wantEqual(t, "a later one is marked", slices.ContainsFunc(in.All()[1:], func(m *client.Message) bool { return m.Retained() }), false)
	}
}

func TestAReplacedValueStaysOwedAndAnAcknowledgedOneStaysRetained(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.declare("d", "a")
		s.store("a", 0, 3, 8, retain)
	}, func(s *site) {
		wantAll(s.t, s.subscribe("a", client.Durable("d")), rig.Span(0, 3))
		s.awaitOwed(0)
		rig.Check(s.t, s.c.RemoveDurable(s.ctx, "d"))
		s.wantValues("a", subjectValues{"a": 2})
	})
}

func TestARetainedValueEndsWithItsOwnTTLAndNoOther(t *testing.T) {
	inEachForm(t, engine.Config{Store: engine.StoreConfig{TTL: shortTTL}}, func(s *site) {
		s.setValue("lasting", 0)
		s.setValue("brief", 1)
		s.setValue("brief", 2, client.TTL(shortTTL)) // whose end does not bring the one before back
		s.setValue("renewed", 3, client.TTL(shortTTL))
		s.setValue("renewed", 4)
		s.setValue("long", 5, client.TTL(time.Hour))
	}, func(s *site) {
		s.store("clock", 0, 1, 8, queued)
		s.awaitEmpty("clock")
		s.wantValues("*", subjectValues{"lasting": 0, "renewed": 4, "long": 5})
		s.setValue("lasting", 6)
		rig.Until(s.t, "the replaced value has expired", func() bool { return len(s.history("lasting")) == 1 })
	})
}

func TestRetainedValuesOutliveTheRewritingOfTheirFiles(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore}, func(_ *testing.T, s *site) {
		s.store("old", 0, 1, 3000, retain)
		s.setValue("removed", 1)
		s.trickle("filler")
		s.removeValue("removed")
		for n := 0; n < overfill; n += 20 { // what is replaced must make room
			s.store("busy", n, n+20, 3000, retain)
		}
		s.wantWithinLimit()
		want := subjectValues{"old": 0, "busy": overfill - 1}
		if s.wantValues("*", want); s.Config.Store.Dir != "" {
			s.restart()
			s.wantValues("*", want)
		}
	})
}

func TestAStoreFullOfRetainedValuesRefusesOrEvicts(t *testing.T) {
	rig.Alone(t, "each partition evicts its own oldest")
	t.Parallel()
	for _, evict := range []bool{false, true} {
		t.Run(fmt.Sprint("evict ", evict), func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{LimitBytes: smallStore, Evict: evict})
			const count = 100
			stored := 0
			for ; stored < count; stored++ {
				if err := s.c.Publish(s.ctx, fmt.Sprint("a.", stored), rig.Numbered(stored, 3*smallStore/count), retain); err != nil {
					wantError(t, "at the limit", err, client.ErrStoreFull)
					break
				}
			}
			left := rig.Numbers(retainedValues(t, s.c, "a.*"))
			slices.Sort(left)
			wantNumbers(t, "the values", left, rig.Span(stored-len(left), stored))
			wantEqual(t, "some are left, all were taken, some are gone", []bool{len(left) > 0, stored == count, len(left) < stored}, []bool{true, evict, evict})
		})
	}
}

func TestAPurgeRemovesRetainedValues(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		for n, subject := range []string{"a.x", "a.y", "b"} {
			s.setValue(subject, n)
		}
		count, err := s.c.Purge(s.ctx, "a.*")
		rig.Check(s.t, err)
		wantEqual(s.t, "purged", count, 2)
		s.setValue("a.y", 3)
	}, func(s *site) { s.wantValues(">", subjectValues{"a.y": 3, "b": 2}) })
}

func TestLargeAndManyRetainedValuesComeWhole(t *testing.T) {
	want := subjectValues{"large": 1, "packed": 2}
	s := newSite(t, engine.StoreConfig{})
	s.store("large", 0, 2, 3<<20, retain)
	s.store("packed", 2, 3, 200_000, retain, client.Compress(client.Zstd))
	for n := range 5000 {
		subject := fmt.Sprint("many.", n)
		storeAsync(t, s.c, subject, n, n+1, 200, retain, client.Priority(1+n%15))
		want[subject] = n
	}
	rig.Check(t, s.c.Flush(s.ctx))
	s.restart()
	s.wantValues(">", want)
	wantEqual(t, "the size", len(retainedValues(t, s.c, "large")[0].Data), 3<<20)
}

func TestASubscriptionGetsTheRetainedValuesAgainAfterAReconnect(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.setValue("a", 0)
	in := s.subscribe("a", withRetained)
	in.Await(1)
	s.restart()
	wantEqual(t, "retained", each(wantAll(t, in, []int{0, 0}), (*client.Message).Retained), []bool{true, true})
}

func TestRetainedValuesGoByTheRulesAndStayInTheirNamespace(t *testing.T) {
	g := newGuarded(t, engine.Config{})
	g.send([]string{"a.open", "a.secret", "b"}, 0, persistent, retain)
	elsewhere := rig.Connect(t, g.url("root", passwordOf("root"), "g/p"))
	rig.Check(t, elsewhere.Publish(g.ctx, "a.open", []byte("elsewhere"), retain))
	u := g.add(client.User{Name: "u", Read: client.Rules{Allow: []string{"a.*"}, Deny: []string{"a.secret"}}})

	wantError(t, "removing", u.Publish(g.ctx, "a.open", nil, retain), client.ErrForbidden)
	wantError(t, "reading", errorOf(u.Retained(g.ctx, "b")), client.ErrForbidden)
	wantEqual(t, "the values", payloads(retainedValues(t, u, ">")), []string{"a.open"})
	in := rig.Subscribe(t, u, ">", withRetained)
	wantEqual(t, "a subscription", payloads(in.All()), []string{"a.open"})
	wantEqual(t, "lost", in.Lost(), 0)
	wantEqual(t, "in the other namespace", payloads(retainedValues(t, elsewhere, ">")), []string{"elsewhere"})
	_ = u.Close() // which repeats the refusal
}

func TestARetainedValueCountsAsItsPublishersUntilItIsReplaced(t *testing.T) {
	const size = 50_000
	g := newGuarded(t, engine.Config{})
	u := g.add(client.User{Name: "u", Write: codec.AllowAll()})
	awaitValues := func(count int64) {
		t.Helper()
		rig.Until(t, fmt.Sprint("it has the bytes of ", count), func() bool {
			info, err := g.Accounts().User(g.ctx, "u")
			rig.Check(t, err)
			return info.Usage.StoredBytes/size == count
		})
	}
	for _, subject := range []string{"a", "a", "a", "b"} {
		rig.Check(t, u.Publish(g.ctx, subject, make([]byte, size), retain))
	}
	awaitValues(2)
	g.Restart()
	awaitValues(2)
	rig.Check(t, g.as("root").Publish(g.ctx, "a", make([]byte, size), retain))
	awaitValues(1)
}

func TestARetainedValueAndItsRemovalCrossALink(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) { x.link("a.*", "b.*", 0) }, func(x *crossing) {
		x.near.store("a.x", 0, 3, 8, retain)
		x.near.store("a.y", 3, 4, 100_000, retain)
		x.far.awaitValues("b.*", subjectValues{"b.x": 2, "b.y": 3})
		x.near.removeValue("a.x")
		x.far.awaitValues("b.*", subjectValues{"b.y": 3})
		x.near.wantValues("a.*", subjectValues{"a.y": 3})
	})
}

func TestWhatCannotHaveRetainedValuesSaysSo(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	for text, option := range map[string]client.SubscribeOption{
		"neither durable": client.Durable("d"), "nor a replay": client.FromStart(), "no retry count": client.RetryCount(1),
	} {
		wantRefusal(t, errorOf(s.c.Subscribe(s.ctx, "a", ignore, withRetained, option)), client.ErrOutOfRange, text)
	}
	wantRefusal(t, errorOf(s.c.SubscribeChannel(s.ctx, 1, ignore, withRetained)), client.ErrUnsupported, "no retained values")
	wantError(t, "a channel", s.c.PublishChannel(s.ctx, 1, []byte("x"), retain), client.ErrUnsupported)
}
