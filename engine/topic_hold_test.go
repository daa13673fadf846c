package engine_test

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var holding = client.Topic{Name: "held.>", Hold: true}

func TestAHeldTopicsMessagesWaitForTheFirstSubscriber(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(holding)
		publish(s.t, s.c, "held.a", 0, 50, 8)
		publish(s.t, s.c, "held.a", 50, 52, 50_000)
		publish(s.t, s.c, "other", 0, 1, 8)
	}, func(s *site) {
		publish(s.t, s.c, "held.a", 52, 53, 8, client.FireAndForget())
		publish(s.t, s.c, "held.a", 53, 54, 8, client.Any(), client.QoS(0))
		s.store("held.a", 54, 55, 8)
		publish(s.t, s.c, "held.a", 55, 56, 50_000, client.Header("k", "v"), client.Compress(client.S2))
		wantEqual(s.t, "waiting after Flush", s.queue("held.a").Owed, 56)

		messages := wantAll(s.t, s.subscribe(">"), rig.Span(0, 56))
		wantEqual(s.t, "the header", messages[55].Header("k"), "v")
		for n, m := range messages {
			if !m.Persistent() || !m.Queued() {
				s.t.Fatalf("number %d: persistent %v, queued %v", n, m.Persistent(), m.Queued())
			}
		}
		wantAll(s.t, s.subscribe(">"), nil)
	})
}

func TestAHeldTopicsMessagesGoToAllSubscribersThatThereAre(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(holding)
		s.declare("d", "held.*")
	}, func(s *site) {
		first, second := s.subscribe("held.a"), s.subscribe(">")
		for n := range 20 {
			rig.Check(s.t, s.c.Publish(s.ctx, "held.a", rig.Numbered(3*n, 8)))
			rig.Check(s.t, s.c.Publish(s.ctx, "held.a", rig.Numbered(3*n+1, 5000)))
			rig.Check(s.t, s.c.Publish(s.ctx, "held.a", rig.Numbered(3*n+2, 8), client.QoS(1)))
		}
		rig.Check(s.t, s.c.Flush(s.ctx))
		wantEqual(s.t, "in the queue", s.queue("held.a").Owed, 0)
		for _, in := range []*rig.Inbox{first, second, s.subscribe("held.*", client.Durable("d"))} {
			wantAll(s.t, in, rig.Span(0, 60))
		}
	})
}

func TestFlushWaitsForHeldMessagesOnAllSubjects(t *testing.T) {
	const subjects = 16
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(holding)
	other := s.connect()
	for round := range 5 {
		for n := range subjects {
			rig.Check(t, other.Publish(s.ctx, fmt.Sprint("held.", n), rig.Numbered(round, 8)))
		}
		rig.Check(t, other.Flush(s.ctx))
		for n := range subjects {
			wantEqual(t, "waiting after Flush", s.queue(fmt.Sprint("held.", n)).Owed, round+1)
		}
	}
}

func TestEachOfSeveralSubjectsIsHeldAsItsTopicSays(t *testing.T) {
	inEachForm(t, engine.Config{}, withTopics(holding), func(s *site) {
		heard := s.subscribe("held.heard")
		for n, size := range []int{8, 50_000} {
			publish(s.t, s.c, "held.a", 2*n, 2*n+1, size, client.AlsoTo("other"), client.AlsoTo("held.heard"))
			publish(s.t, s.c, "other", 2*n+1, 2*n+2, size, client.AlsoTo("held.heard"), client.AlsoTo("held.a"))
		}
		wantMessages(s.t, "under the topic", s.peek("held.a"), rig.Span(0, 4))
		wantMessages(s.t, "beside it", s.peek("other"), nil)
		wantEqual(s.t, "queued", each(wantAll(s.t, heard, rig.Span(0, 4)), (*client.Message).Queued), make([]bool, 4))

		s.store("held.heard", 4, 5, 8, client.Hold(), client.AlsoTo("other"))
		wantMessages(s.t, "held by its publisher", s.peek("other"), []int{4})
	})
}

func TestNoTopicCoversAChannelOrAPrivateAddress(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(client.Topic{Name: ">", Hold: true})
	channel, err := client.ParseChannel("1234")
	rig.Check(t, err)
	in := rig.NewInbox(t)
	in.Subscription, err = s.connect().SubscribeChannel(s.ctx, channel, in.Handle)
	rig.Check(t, err)
	rig.Check(t, s.c.PublishChannel(s.ctx, channel, rig.Numbered(0, 8)))
	publish(t, s.c, in.Address(), 1, 2, 8)
	wantEqual(t, "persistent", each(wantAll(t, in, []int{0, 1}), (*client.Message).Persistent), []bool{false, false})
}

func TestFlushAndConfirmSayThatAHeldMessageIsStored(t *testing.T) {
	rig.Alone(t, "it copies the store's files")
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(holding)
	wantOnDisk := func(count int) {
		t.Helper()
		wantAll(t, rig.Subscribe(t, rig.Connect(t, s.crashed().Addr()), "held.a"), rig.Span(0, count))
	}
	publish(t, s.c, "held.a", 0, 100, 100)
	wantOnDisk(100)
	rig.Check(t, s.c.Publish(s.ctx, "held.a", rig.Numbered(100, 8), client.Confirm()))
	rig.Check(t, s.c.Publish(s.ctx, "held.a", rig.Numbered(101, 50_000), client.Confirm()))
	wantOnDisk(102)
}

func TestFlushAndConfirmSayThatAHeldMessageIsRefused(t *testing.T) {
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore, Transient: true})
	s.createTopics(holding)
	storeAsync(t, s.c, "held.a", 0, smallStore/2/3000, 3000) // the first half at once
	count, p := smallStore/2/3000+s.fill("held.a"), s.connect()
	for _, size := range []int{3000, 50_000} {
		wantError(t, "with Confirm", p.Publish(s.ctx, "held.a", make([]byte, size), client.Confirm()), client.ErrStoreFull)
		_ = p.Flush(s.ctx) // which may repeat that
		rig.Check(t, p.Publish(s.ctx, "held.a", make([]byte, size)))
		wantError(t, "Flush", p.Flush(s.ctx), client.ErrStoreFull)
	}
	wantEqual(t, "stored", s.queue("held.a").Owed, count)
}

func TestOnlyWhatThePublisherMadePersistentIsSentAgain(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(holding)
	proxy := rig.NewProxy(t, s.Addr())
	p := rig.Connect(t, proxy.Addr())
	publish(t, p, "held.a", 0, 1, 8)
	proxy.Mute()
	rig.Check(t, p.Publish(s.ctx, "held.a", rig.Numbered(1, 8)))
	stored := storeAsync(t, p, "held.a", 2, 3, 8)[0]
	proxy.Cut()
	proxy.Mend()
	rig.Check(t, stored.Wait(s.ctx))
	wantError(t, "Flush", p.Flush(s.ctx), client.ErrDisconnected)
	publish(t, p, "held.a", 3, 4, 8)
	wantMessages(t, "stored", s.peek("held.a"), []int{0, 2, 3})
}
