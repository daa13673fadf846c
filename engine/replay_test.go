package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/queue"
)

func TestAReplayStartsWhereItIsTold(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	var ids []uint64
	for n := range 10 {
		ids = append(ids, s.store(fmt.Sprint("a.", n%3), n, n+1, 8)...)
		s.store("other", 0, 1, 8)
		rig.Until(t, "a millisecond has passed", func() bool { return codec.FirstID(time.Now()) > ids[n] })
	}
	s.restart()
	inboxes := map[*rig.Inbox]int{
		s.subscribe("a.*", client.FromStart()):                         0,
		s.subscribe("a.*", client.FromID(ids[3])):                      3,
		s.subscribe("a.*", client.FromID(ids[3]+1)):                    4,
		s.subscribe("a.*", client.FromTime(codec.IDTime(ids[7]))):      7,
		s.subscribe("a.*", client.FromTime(time.Now())):                10,
		s.subscribe("a.*", client.FromID(ids[5]), client.Durable("d")): 5,
		s.subscribe("a.*", client.FromTime(time.Now().Add(time.Hour))): 12,
	}
	ids = append(ids, s.store("a.new", 10, 12, 8)...)
	for in, first := range inboxes {
		for _, m := range wantAll(t, in, rig.Span(first, 12)) {
			if id := ids[rig.Number(m.Data)]; m.ID() != id || !m.Time().Equal(codec.IDTime(id)) {
				t.Errorf("message %d has ID %d and time %v, want %d", rig.Number(m.Data), m.ID(), m.Time(), id)
			}
		}
	}
	wantAll(t, s.subscribe("a.*", client.FromStart(), client.Durable("d")), nil) // it counts only for a new durable
}

func TestAReplayPassesIntoLiveWithoutGapOrRepeat(t *testing.T) {
	const rounds, batch = 6, 1500
	s := newSite(t, engine.StoreConfig{})
	var inboxes []*rig.Inbox
	for round := range rounds {
		storeAsync(t, s.c, fmt.Sprint("a.", round%2), round*batch, (round+1)*batch, 100)
		inboxes = append(inboxes, s.subscribe("a.*", client.FromStart()), s.subscribe("a.*", client.FromStart(), client.Durable(fmt.Sprint(round))))
	}
	for _, in := range inboxes {
		wantAll(t, in, rig.Span(0, rounds*batch))
	}
}

func TestAReplayKeepsTheOrderOfIDsWhateverThePriorityAndSize(t *testing.T) {
	const count = 120
	s := newSite(t, engine.StoreConfig{})
	live := s.subscribe("a", client.FromStart())
	live.Pause()
	for n := range count {
		s.store("a", n, n+1, []int{100_000, 8, 3000, 8}[n%4], client.Priority(1+n%15))
	}
	slow := s.handle("a", func(*client.Message) error {
		time.Sleep(2 * queue.JamTime)
		return nil
	}, client.FromStart())
	wantAll(t, live, rig.Span(0, count))
	wantAll(t, slow, rig.Span(0, count))
}

func TestAcknowledgedMessagesStayReplayable(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	in := s.subscribe("*", client.Durable("d"))
	s.store("a", 0, 5, 8)
	s.store("jobs", 5, 10, 8, queued)
	wantShared(t, []*rig.Inbox{in}, 10, 0)
	s.restart()
	wantMessages(t, "the history", s.history("*"), rig.Span(0, 10))
}

func TestAReplayAlsoGetsNonPersistentMessages(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.store("a", 0, 2, 8)
	in := s.subscribe("a", client.FromStart())
	in.Await(2)
	publish(t, s.c, "a", 2, 4, 8)
	wantAll(t, in, rig.Span(0, 4))
}

func TestAStoredMessageToSeveralSubjectsHasOneID(t *testing.T) {
	t.Parallel()
	for _, size := range []int{8, 100_000} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			s := newSite(t, engine.StoreConfig{})
			s.declare("all", "*")
			s.declare("one", "b")
			ids := s.store("a", 0, 2, size, client.AlsoTo("b"), client.AlsoTo("c"), client.Header("k", "v"))
			s.restart()
			for _, in := range []*rig.Inbox{s.subscribe("*", client.Durable("all")), s.subscribe("*", client.FromStart())} {
				messages := bySubjectIfApart(t, wantAll(t, in, []int{0, 0, 0, 1, 1, 1}))
				wantEqual(t, "the IDs", each(messages, (*client.Message).ID), []uint64{ids[0], ids[0], ids[0], ids[1], ids[1], ids[1]})
				wantEqual(t, "the subjects", each(messages, (*client.Message).Subject), []string{"a", "b", "c", "a", "b", "c"})
				wantEqual(t, "the header", messages[5].Header("k"), "v")
			}
			wantAll(t, s.subscribe("b", client.Durable("one")), []int{0, 1})

			s.store("x", 2, 3, size, client.AlsoTo("y"), queued)
			wantAll(t, s.subscribe("y"), []int{2})
			wantAll(t, s.subscribe("x"), []int{2})
		})
	}
}
