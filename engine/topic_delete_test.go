package engine_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestATopicIsNotDeletedWhileItsMessagesAreOwed(t *testing.T) {
	topics := []client.Topic{{Name: "jobs.*"}, {Name: "md.>"}}
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(topics...)
		s.declare("d", "md.eu.*")
		s.store("md.eu.SAP", 0, 2, 8)
		s.store("jobs.a", 2, 4, 8, queued)
	}, func(s *site) {
		for _, topic := range topics {
			wantError(s.t, "deleting "+topic.Name, s.c.DeleteTopic(s.ctx, topic.Name, false), client.ErrInUse)
		}
		wantTopics(s.t, s.c, topics...)
		wantAll(s.t, s.subscribe("md.eu.*", client.Durable("d")), []int{0, 1})
		wantAll(s.t, s.subscribe("jobs.a"), []int{2, 3})
		s.awaitOwed(0)
		s.awaitEmpty("jobs.a")
		for _, topic := range topics {
			rig.Check(s.t, s.c.DeleteTopic(s.ctx, topic.Name, false))
		}
		wantTopics(s.t, s.c)
		wantMessages(s.t, "the history", s.history("md.>"), []int{0, 1})
	})
}

func TestWhatIsOwedUnderAnotherTopicIsNotInTheWay(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(client.Topic{Name: "md.>"}, client.Topic{Name: "md.eu.*"})
	s.declare("d", ">")
	s.store("md.eu.SAP", 0, 1, 8)
	s.store("md.eu.SAP", 1, 2, 8, queued)
	s.store("other", 2, 3, 8)
	rig.Check(t, s.c.DeleteTopic(s.ctx, "md.>", false))
	wantEqual(t, "owed", []int{s.durable("d").Owed, s.queue("md.eu.SAP").Owed}, []int{2, 1})
}

func TestDeletingWithPurgeRemovesOnlyTheTopicsOwnMessages(t *testing.T) {
	wide, narrow := client.Topic{Name: ">"}, client.Topic{Name: "md.eu.*"}
	inEachForm(t, engine.Config{Store: engine.StoreConfig{MaxDeliveries: 1}}, func(s *site) {
		s.createTopics(wide, client.Topic{Name: "md.>"}, narrow)
		s.bury("md.dead", 10, 11)
		s.declare("d", "md.*.SAP", "other")
		s.store("md.eu.SAP", 0, 1, 8)
		s.store("other", 1, 2, 8)
		s.store("md.eu.jobs", 2, 3, 8, queued)
		s.store("md.us.SAP", 11, 12, 50_000)
		s.store("md.us.jobs", 12, 13, 8, queued)
		s.store("md.unowed", 13, 14, 8)
		rig.Check(s.t, s.c.DeleteTopic(s.ctx, "md.>", true))
	}, func(s *site) {
		wantTopics(s.t, s.c, wide, narrow)
		wantMessages(s.t, "the history", s.history(">"), []int{0, 1, 2})
		wantMessages(s.t, "the queues", append(s.peek(">"), s.peek(client.DeadLetters(">"))...), []int{2})
		wantEqual(s.t, "owed", s.durable("d").Owed, 2)
	})
}

func TestEachConnectionThatSubscribesUnderADeletedTopicIsToldOnce(t *testing.T) {
	inEachForm(t, engine.Config{}, withTopics(client.Topic{Name: "md.*", Hold: true}), func(s *site) {
		watchers := []struct {
			namespace string
			patterns  []string
			want      int32
			told      atomic.Int32
			c         *client.Conn
		}{
			{patterns: []string{"md.*"}, want: 1},
			{patterns: []string{"md.SAP"}, want: 1},
			{patterns: []string{">", "md.SAP", "*.IBM"}, want: 1},
			{patterns: []string{"other", "md.eu.SAP"}},
			{},
			{namespace: "elsewhere", patterns: []string{">"}},
		}
		for i := range watchers {
			w := &watchers[i]
			w.c = rig.Connect(s.t, "gannet://"+s.Addr()+"/"+w.namespace, client.OnError(func(err error) {
				if errors.Is(err, client.ErrTopicDeleted) && strings.Contains(err.Error(), "md.*") {
					w.told.Add(1)
				}
			}))
			for _, pattern := range w.patterns {
				rig.Subscribe(s.t, w.c, pattern)
			}
		}
		rig.Check(s.t, s.c.DeleteTopic(s.ctx, "md.*", false))
		for i := range watchers {
			w := &watchers[i]
			rig.Check(s.t, w.c.Flush(s.ctx)) // the notice is no failure of a message
			rig.Check(s.t, w.c.Drain(s.ctx))
			wantEqual(s.t, "notices for "+strings.Join(w.patterns, " "), w.told.Load(), w.want)
		}
	})
}

func TestSubscriptionsAndLinksOutliveATopic(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(client.Topic{Name: "a", Hold: true})
	rig.Check(t, errorOf(s.c.AddLink(s.ctx, client.Link{From: "a", To: "b"})))
	inboxes := []*rig.Inbox{s.subscribe("a"), s.subscribe("a", client.Durable("d")), s.subscribe("b")}
	rig.Check(t, s.c.DeleteTopic(s.ctx, "a", true))
	publish(t, s.c, "a", 0, 1, 8)
	for _, in := range inboxes {
		wantEqual(t, "still held", wantAll(t, in, []int{0})[0].Persistent(), false)
	}
}
