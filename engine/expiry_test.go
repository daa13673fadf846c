package engine_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const shortTTL = 100 * time.Millisecond

func TestExpiryOfWhatIsOwedIsLoggedAndReported(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	s.store("a", 0, 1, 8, client.TTL(time.Hour))
	s.store("a", 1, 4, 8, client.TTL(5*shortTTL)) // behind a long one
	s.store("a", 4, 5, 8)
	s.awaitOwed(2)
	s.awaitLog("expired")
	s.restart()
	wantEqual(t, "expired", s.durable("d").Expired, 3)

	losses := make(chan client.Loss, 10)
	in := rig.Subscribe(t, s.connect(client.OnLoss(func(l client.Loss) { losses <- l })), "a", client.Durable("d"))
	wantAll(t, in, []int{0, 4})
	if wantEqual(t, "lost", in.Lost(), 3); len(losses) == 0 || (<-losses).Reason != client.Expired {
		t.Error("OnLoss was not told of the expiry")
	}
	again := s.subscribe("a", client.Durable("d"))
	wantAll(t, again, nil)
	wantEqual(t, "lost, on the next visit", again.Lost(), 0)
}

func TestWhatExpiresBehindASlowReceiverIsCounted(t *testing.T) {
	t.Parallel()
	for name, terms := range map[string][]client.SubscribeOption{"plain": nil, "durable": {client.Durable("d")}} {
		t.Run(name, func(t *testing.T) {
			const count = 300
			s := newSite(t, engine.StoreConfig{TTL: time.Second})
			in := s.subscribe("a", terms...)
			in.Pause()
			s.store("a", 0, count, 3000)
			clock := "clock"
			for store.Home([]byte(clock), rig.Nodes(t)) != store.Home([]byte("a"), rig.Nodes(t)) { // each partition expires by itself
				clock += "k"
			}
			s.store(clock, 0, 1, 8, queued)
			s.awaitEmpty(clock)
			got := len(in.All())
			// One that expires while it is with the receiver is both.
			if lost := int(in.Lost()); got > count/2 || got+lost < count || lost > count {
				t.Errorf("%d came and %d were lost, of %d", got, lost, count)
			}
		})
	}
}

func TestAnExpiredMessageIsNeverSent(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "a")
	s.store("a", 0, 1, 8, client.TTL(5*shortTTL))
	id := s.store("a", 1, 2, 8, client.TTL(5*shortTTL), queued)[0]
	s.Stop()
	time.Sleep(time.Until(codec.IDTime(id).Add(5*shortTTL + time.Millisecond)))
	s.restart()
	wantAll(t, s.subscribe("a", client.Durable("d")), nil)
	wantMessages(t, "the history and the queue", append(s.history("a"), s.peek("a")...), nil)
}

func TestAHeldMessageWaitsForTheFirstSubscriber(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("a", 0, 3, 8, client.Hold())
	s.store("a", 3, 4, 8)
	s.restart()
	wantEqual(t, "held", s.queue("a").Owed, 3)
	wantAll(t, s.subscribe("*"), rig.Span(0, 3))
	wantAll(t, s.subscribe("a"), nil)
}

func TestAMessageThatFindsSubscribersIsNotHeld(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("d", "owed")
	inboxes := []*rig.Inbox{s.subscribe("live"), s.subscribe("live")}
	s.store("live", 0, 2, 8, client.Hold())
	s.store("owed", 2, 3, 8, client.Hold())
	for _, in := range inboxes {
		wantAll(t, in, []int{0, 1})
	}
	wantAll(t, s.subscribe("*"), nil)
	wantAll(t, s.subscribe("owed", client.Durable("d")), []int{2})
}

var notify = client.NotifyFailure("failures")

func (s *site) wantNotices(want ...client.Notice) {
	s.t.Helper()
	in := s.subscribe("failures")
	in.Await(len(want))
	var got []client.Notice
	for _, m := range in.All() {
		notice, err := client.ParseNotice(m)
		rig.Check(s.t, err)
		got = append(got, notice)
	}
	wantEqual(s.t, "the notices", got, want)
}

func TestAPublisherIsToldWhyItsMessageReachedNobody(t *testing.T) {
	t.Parallel()
	soon := client.TTL(5 * shortTTL)
	for name, test := range map[string]struct {
		want    codec.Reason
		owed    bool
		options []client.PublishOption
		then    func(*site)
	}{
		"no receiver":         {want: codec.NoReceiver},
		"expired when owed":   {want: codec.Expired, owed: true, options: []client.PublishOption{soon}},
		"expired when queued": {want: codec.Expired, options: []client.PublishOption{soon, queued}},
		"expired when held":   {want: codec.Expired, options: []client.PublishOption{soon, client.Hold()}},
		"dead-lettered":       {want: codec.DeadLettered, options: []client.PublishOption{queued}, then: func(s *site) { s.handle("a", failing) }},
		"purged":              {want: codec.Purged, owed: true, then: func(s *site) { rig.Check(s.t, errorOf(s.c.Purge(s.ctx, "a"))) }},
		"evicted":             {want: codec.Evicted, owed: true, then: func(s *site) { s.store("a", 1, 1500, 3000) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{MaxDeliveries: 1, LimitBytes: smallStore, Evict: true})
			if test.owed {
				s.declare("d", "a")
			}
			failures := s.subscribe("failures", client.FromStart(), client.Durable("failures"))
			id := s.store("a", 0, 1, 8, append(test.options, notify)...)[0]
			s.restart()
			if test.then != nil {
				test.then(s)
			}
			failures.Await(1)
			notices := failures.All()
			got, err := client.ParseNotice(notices[0])
			if want := (client.Notice{ID: id, Subject: "a", Reason: test.want}); err != nil || got != want || len(notices) != 1 {
				t.Errorf("got %d notices, the first %+v, %v; want %+v", len(notices), got, err, want)
			}
		})
	}
}

func TestAMessageThatReachedSomebodyCausesNoNotice(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.declare("away", "owed")
	inboxes := []*rig.Inbox{s.subscribe("owed", client.Durable("d")), s.subscribe("live"), s.subscribe("jobs")}
	s.store("owed", 0, 1, 8, notify)
	s.store("live", 0, 1, 8, notify)
	s.store("jobs", 0, 1, 8, notify, queued)
	for _, in := range inboxes {
		wantAll(t, in, []int{0})
	}
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "*")))
	id := s.store("nobody", 0, 1, 8, notify)[0]
	s.restart()
	s.wantNotices(client.Notice{ID: id, Subject: "nobody", Reason: codec.NoReceiver}) // which was held
}
