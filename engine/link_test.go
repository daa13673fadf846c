package engine_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestALinkedTopicReachesEachTarget(t *testing.T) {
	overEachLink(t, forms, func(x *crossing) {
		for name, s := range map[string]*site{"T1": x.near, "T2": x.far, "T3": x.far} {
			rig.Check(x.t, s.c.CreateTopic(s.ctx, client.Topic{Name: name}))
		}
		x.link("T1", "T2", 0)
		x.link("T1", "T3", 0)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			ofT1, ofT2 := x.near.subscribe("T1"), x.far.subscribe("T2")
			both := x.far.connect()
			bothT2, bothT3 := rig.Subscribe(x.t, both, "T2"), rig.Subscribe(x.t, both, "T3")
			x.far.emit(mode, "T2", 10, 20, 8)
			x.near.emit(mode, "T1", 0, 10, 8)
			wantInAnyOrder(x.t, ofT2, rig.Span(0, 20))
			wantAll(x.t, ofT1, rig.Span(0, 10))
			wantInAnyOrder(x.t, bothT2, rig.Span(0, 20))
			wantAll(x.t, bothT3, rig.Span(0, 10))
		})
	})
}

func TestALinkTakesMessagesUpToItsCost(t *testing.T) {
	overEachLink(t, forms, func(x *crossing) {
		x.link("A", "B", 10)
		x.reversed().link("B", "C", 5)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			a, b, c := x.near.subscribe("A"), x.far.subscribe("B"), x.near.subscribe("C")
			x.near.emit(mode, "A", 0, 10, 8, client.Cost(15))
			x.near.emit(mode, "A", 10, 20, 8, client.Cost(10))
			x.near.emit(mode, "A", 20, 30, 8, client.Cost(0))
			b.Await(20) // so any second hop would come before what follows
			x.far.emit(mode, "B", 30, 40, 8, client.Cost(0))
			x.far.emit(mode, "B", 40, 50, 8, client.Cost(5))
			x.near.emit(mode, "C", 50, 60, 8, client.Cost(0))
			got := []int{
				len(wantInAnyOrder(x.t, a, rig.Span(0, 30))),
				len(wantInAnyOrder(x.t, b, rig.Span(10, 50))),
				len(wantInAnyOrder(x.t, c, rig.Span(30, 60))),
			}
			wantEqual(x.t, "the messages on A, B and C", got, []int{30, 40, 30})
		})
	})
}

func TestALinkWithoutACostTakesAny(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.link("a", "free", 0)
		x.link("a", "cheap", 1)
		x.link("a", "dear", math.MaxUint32-1)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			free, cheap, dear := x.far.subscribe("free"), x.far.subscribe("cheap"), x.far.subscribe("dear")
			for n, cost := range []int64{math.MaxUint32, math.MaxUint32 - 1, 2, 1, 0} {
				x.near.emit(mode, "a", n, n+1, 8, client.Cost(cost))
			}
			wantAll(x.t, free, rig.Span(0, 5))
			wantAll(x.t, dear, rig.Span(1, 5))
			wantAll(x.t, cheap, rig.Span(3, 5))
		})
	})
}

func TestACycleOfLinksDoesNotLoop(t *testing.T) {
	overEachLink(t, forms, func(x *crossing) {
		x.link("a.*", "b.*", 0)
		x.reversed().link("b.*", "a.*", 0)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			a, b := x.near.subscribe("a.*"), x.far.subscribe("b.*")
			x.near.emit(mode, "a.1", 0, 1, 8)
			b.Await(1)
			x.far.emit(mode, "b.2", 0, 1, 8)
			a.Await(2)
			x.near.emit(mode, "a.3", 0, 1, 8)
			wantJourneys(x.t, b, "a.1 to b.1", "b.2", "a.3 to b.3")
			wantJourneys(x.t, a, "a.1", "b.2 to a.2", "a.3")
		})
	})
}

func TestALinkDoesNotTakeItsOwnCopies(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) { s.addLink(client.Link{From: ">", To: "copy.>"}) }, func(s *site) {
		inEachMode(s.t, func(mode client.PublishOption) {
			in := s.subscribe(">")
			s.emit(mode, "a", 0, 1, 8)
			s.emit(mode, "copy.b", 0, 1, 8)
			wantJourneys(s.t, in, "a", "a to copy.a", "copy.b", "copy.b to copy.copy.b")
		})
		s.awaitLinkCounts(linkCounts{taken: 4})
	})
}

func TestALinkMapsWildcards(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.link("rest.>", "to.rest.>", 0)
		x.link("one.*", "to.*.one", 0)
		x.link("two.*.and.*.>", "to.*.*.then.>", 0)
		x.link("many.*.>", "to.one", 0)
		x.link("many.x.*", "to.one", 0)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in := x.far.subscribe("to.>")
			for _, subject := range []string{
				"rest", "one.a.b", "two.a.or.b.c", "many.a", // which match nothing
				"rest.a", "rest.a.%.größe", "one.a", "two.a.and.b.c.d", "many.a.b", "many.x.y",
			} {
				x.near.emit(mode, subject, 0, 1, 8)
			}
			wantJourneys(x.t, in, "rest.a to to.rest.a", "rest.a.%.größe to to.rest.a.%.größe", "one.a to to.a.one",
				"two.a.and.b.c.d to to.a.b.then.c.d", "many.a.b to to.one", "many.x.y to to.one", "many.x.y to to.one")
		})
	})
}

func TestACopyWhoseSubjectWouldBeTooLongIsLostAndCounted(t *testing.T) {
	longest := strings.Repeat("x", codec.MaxSubjectBytes-len("longer."))
	overEachLink(t, afterRestart, func(x *crossing) { x.link("a.>", "longer.>", 0) }, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			source, target := x.near.subscribe("a.>"), x.far.subscribe("longer.>")
			x.near.emit(mode, "a."+longest+"x", 0, 1, 8)
			x.near.emit(mode, "a."+longest, 1, 2, 8)
			wantAll(x.t, source, []int{0, 1})
			wantJourneys(x.t, target, "a."+longest+" to longer."+longest)
		})
		x.near.awaitLinkCounts(linkCounts{taken: 4, lost: 2})
	})
}

func TestALinkCarriesOnlyWhatIsPublishedAfterIt(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.near.declare("d", "a")
		x.near.store("a", 0, 3, 8)
		x.near.store("a", 3, 6, 8, queued)
		aToB(x)
		x.near.store("a", 6, 9, 8)
	}, func(x *crossing) {
		x.near.store("a", 9, 12, 8)
		wantAll(x.t, x.far.subscribe("b", client.FromStart()), rig.Span(6, 12))
	})
}

func TestALinkTakesNoChannelAndNoPrivateMessage(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) { x.link(">", "copy.>", 0) }, func(x *crossing) {
		s, copies, private := x.near, x.far.subscribe("copy.>"), x.near.subscribe("a")
		rig.Check(x.t, s.c.PublishChannel(s.ctx, 1234, rig.Numbered(0, 8)))
		publish(x.t, s.c, private.Address(), 1, 2, 8)
		publish(x.t, s.c, "a", 2, 3, 8)
		wantAll(x.t, private, []int{1, 2})
		wantAll(x.t, copies, []int{2})
		s.awaitLinkCounts(linkCounts{taken: 1})
	})
}

func TestABurstThroughALinkIsPacedAndLosesNothing(t *testing.T) {
	const count = flood / 4
	t.Parallel()
	s := startSite(t, patientWithReceivers)
	s.addLink(client.Link{From: "a", To: "b"})
	slow, healthy := stuck(t, s.Addr(), "b"), s.subscribe("a")
	done := publishAside(t, s.connect(), "a", count, floodBytes)
	awaitPacing(t, s.Broker, 1)
	slow.Resume()
	rig.Check(t, <-done)
	wantNumbers(t, "the target", rig.Numbers(slow.All()), rig.Span(0, count))
	wantNumbers(t, "the source", rig.Numbers(healthy.All()), rig.Span(0, count))
	s.awaitLinkCounts(linkCounts{taken: count})
	rig.Settled(t, s.Broker)
}
