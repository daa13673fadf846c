package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// outliveShortTTL returns once all that was stored with shortTTL has expired.
func (s *site) outliveShortTTL() {
	s.t.Helper()
	s.store("clock", 0, 1, 8, queued, client.TTL(2*shortTTL))
	s.awaitEmpty("clock")
}

func TestATopicsTTLIsForPersistentMessagesThatHaveNone(t *testing.T) {
	inEachForm(t, engine.Config{}, withTopics(client.Topic{Name: "short.>", TTL: shortTTL}, client.Topic{Name: "short.not"}), func(s *site) {
		s.store("short.a", 0, 1, 8, queued, client.TTL(time.Hour))
		s.store("short.not", 1, 2, 8, queued)
		s.store("other", 2, 3, 8, queued, client.AlsoTo("short.b"))
		s.store("short.a", 10, 15, 8, queued)
		s.store("short.a", 15, 17, 50_000, queued)
		s.store("short.c", 17, 18, 8, queued, client.AlsoTo("other"))
		s.outliveShortTTL()
		for subject, left := range map[string][]int{"short.a": {0}, "short.not": {1}, "short.b": nil, "short.c": nil, "other": {2, 17}} {
			wantMessages(s.t, "what is left on "+subject, s.peek(subject), left)
		}
	})
}

func TestATopicsTTLReplacesTheBrokersOnArrival(t *testing.T) {
	config := engine.Config{Store: engine.StoreConfig{TTL: shortTTL}}
	inEachForm(t, config, withTopics(client.Topic{Name: "a", TTL: time.Hour}), func(s *site) {
		s.store("a", 0, 1, 8, queued)
		rig.Check(s.t, s.c.SetTopic(s.ctx, client.Topic{Name: "a"}))
		s.store("a", 1, 2, 8, queued)
		s.outliveShortTTL()
		wantMessages(s.t, "what is left", s.peek("a"), []int{0})
	})
}

func TestATopicsTTLSparesNonPersistentMessages(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(client.Topic{Name: "a", TTL: shortTTL})
	in := stuck(t, s.Addr(), ">")
	jam(t, s.Broker, s.c)
	publish(t, s.c, "a", 0, 3, 8)
	outlast(shortTTL)
	wantNumbers(t, "what has waited", on("a", in.All()), rig.Span(0, 3))
}

func TestATopicsMaxDeliveriesReplacesTheBrokers(t *testing.T) {
	want := map[string][]int{"jobs.once": {1}, "jobs.thrice": {1, 2, 3}, "jobs.unset": {1, 2}, "other": {1, 2}}
	inEachForm(t, engine.Config{Store: engine.StoreConfig{MaxDeliveries: 2}}, func(s *site) {
		for subject := range want {
			s.store(subject, 0, 1, 8, queued) // before there is a topic
		}
		s.createTopics(client.Topic{Name: "jobs.*", MaxDeliveries: 3}, client.Topic{Name: "jobs.once", MaxDeliveries: 1}, client.Topic{Name: "jobs.unset"})
	}, func(s *site) {
		worker, got := s.handle(">", failing), map[string][]int{}
		for subject := range want {
			rig.Until(s.t, subject+" has a dead letter", func() bool { return s.queue(subject).DeadLetters == 1 })
		}
		for _, m := range worker.All() {
			got[m.Subject()] = append(got[m.Subject()], m.Deliveries())
		}
		wantEqual(s.t, "the deliveries", got, want)
	})
}

func TestEvictionTakesLowThenNormalThenHigh(t *testing.T) {
	rig.Alone(t, "each partition evicts its own messages")
	const count = 120
	inEachForm(t, engine.Config{Store: engine.StoreConfig{LimitBytes: smallStore, Evict: true}}, func(s *site) {
		for _, subject := range []string{"high.old", "normal", "low"} { // by age they would go the other way round
			s.store(subject, 0, count, 3000, queued)
		}
		s.createTopics(client.Topic{Name: "high.*", Eviction: client.EvictionHigh}, client.Topic{Name: "low", Eviction: client.EvictionLow})
	}, func(s *site) {
		var losers []string
		for n := 0; len(losers) < 3; n += 10 {
			s.store("high.new", n, n+10, 3000, queued)
			queues, err := s.c.Queues(s.ctx)
			rig.Check(s.t, err)
			lowerLeft := 0
			for _, subject := range []string{"low", "normal", "high.old"} {
				left := find(queues, func(q client.QueueInfo) bool { return q.Subject == subject }).Owed
				if left < count && lowerLeft > 0 {
					s.t.Fatalf("%s has lost messages while lower ones are left: %+v", subject, queues)
				}
				if lowerLeft += left; left < count && !slices.Contains(losers, subject) {
					losers = append(losers, subject)
					break
				}
			}
		}
		s.wantWithinLimit()
	})
}
