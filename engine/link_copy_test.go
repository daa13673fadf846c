package engine_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestACopyKeepsWhatItsPublisherSet(t *testing.T) {
	type fields struct {
		Journey, ReplyTo string
		Headers          map[string]string
		Persistent       bool
		Priority, QoS    int
		TTL              time.Duration
		Cost             uint32
	}
	fieldsOf := func(m *client.Message) fields { // of the TTL, the way to another broker takes a little
		return fields{journey(m), m.ReplyTo(), maps.Collect(m.Headers()), m.Persistent(), m.Priority(), m.QoS(), m.TTL().Round(time.Hour), m.Cost()}
	}
	overEachLink(t, forms, aToB, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			source, target := x.near.subscribe("a"), x.far.subscribe("b")
			for n, size := range []int{100, 10_000} {
				x.near.emit(mode, "a", n, n+1, size, client.ReplyTo("r"), client.Header("k", "v"), client.Header("empty", ""),
					client.Priority(9), client.QoS(1), client.TTL(5*time.Hour), client.Cost(7))
			}
			originals, copies := wantAll(x.t, source, []int{0, 1}), wantAll(x.t, target, []int{0, 1})
			want := fields{"a", "r", map[string]string{"k": "v", "empty": ""}, mode == persistent, 9, 1, 5 * time.Hour, 7}
			wantEqual(x.t, "the originals", each(originals, fieldsOf), []fields{want, want})
			want.Journey = "a to b"
			wantEqual(x.t, "the copies", each(copies, fieldsOf), []fields{want, want})
			ids := slices.Sorted(slices.Values(each(append(originals, copies...), (*client.Message).ID)))
			if x.local() && len(slices.Compact(ids)) != 4 {
				x.t.Errorf("the IDs are not all different: %v", ids)
			}
		})
	})
}

func TestCopiesComeWholeAndInOrder(t *testing.T) {
	sizes := []int{8, 3000, 3072, 3073, 8, 7168, 300_000, 8, 20_000, 100}
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in, p := x.far.subscribe("b"), x.near.connect(client.PacketSize(7168))
			for _, c := range []*client.Conn{x.near.c, p} {
				first := in.Len()
				for n, size := range sizes {
					options := []client.PublishOption{mode, client.Compress(client.Compression(n % 3))}
					rig.Check(x.t, errorOf(c.PublishAsync(x.near.ctx, "a", rig.Numbered(first+n, size), options...)))
				}
				in.Await(first + len(sizes))
			}
			copies := wantAll(x.t, in, rig.Span(0, 2*len(sizes)))
			wantEqual(x.t, "the sizes", each(copies, func(m *client.Message) int { return len(m.Data) }), slices.Repeat(sizes, 2))
		})
	})
}

func TestAnEmptyMessageCrosses(t *testing.T) {
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in := x.far.subscribe("b")
			rig.Check(x.t, x.near.c.Publish(x.near.ctx, "a", nil, mode))
			wantEqual(x.t, "the payload", string(in.Await(1)[0].Data), "")
			wantJourneys(x.t, in, "a to b")
		})
	})
}

func TestEachSubjectOfAMessageTakesItsLinks(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.link("from.*", "to.*", 0)
		x.link("from.b", "to.all", 0)
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			for _, size := range []int{8, 10_000} {
				source, target := x.near.subscribe("from.*"), x.far.subscribe("to.*")
				x.near.emit(mode, "unlinked", 0, 1, size, client.AlsoTo("from.a"), client.AlsoTo("from.b"))
				wantJourneys(x.t, source, "from.a", "from.b")
				wantJourneys(x.t, target, "from.a to to.a", "from.b to to.b", "from.b to to.all")
			}
		})
	})
}

func TestAnAnyMessageGoesToOneSubscriberAtEachEnd(t *testing.T) {
	const count = 20
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			sources := []*rig.Inbox{x.near.subscribe("a"), x.near.subscribe("a")}
			targets := []*rig.Inbox{x.far.subscribe("b"), x.far.subscribe("b")}
			x.near.emit(mode, "a", 0, count, 8, client.Any())
			wantShared(x.t, sources, count, 1)
			wantShared(x.t, targets, count, 1)
		})
	})
}

func TestAQueuedOrHeldMessageWaitsAtEachEnd(t *testing.T) {
	overEachLink(t, forms, func(x *crossing) {
		aToB(x)
		x.near.store("a", 0, 3, 8, queued)
		x.near.store("a", 3, 6, 8, client.Hold())
	}, func(x *crossing) {
		rig.Until(x.t, "the copies wait", func() bool { return x.far.queue("b").Owed == 6 })
		wantEqual(x.t, "a peek", each(x.far.peek("b"), journey), slices.Repeat([]string{"a to b"}, 6))
		wantAll(x.t, x.far.subscribe("b"), rig.Span(0, 6))
		x.far.awaitEmpty("b")
		wantAll(x.t, x.near.subscribe("a"), rig.Span(0, 6))
	})
}

func TestACopyIsHeldThoughItsOriginalIsNot(t *testing.T) {
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		source := x.near.subscribe("a")
		x.near.store("a", 0, 1, 8, client.Hold())
		wantAll(x.t, source, []int{0})
		rig.Until(x.t, "the copy waits", func() bool { return x.far.queue("b").Owed == 1 })
		wantEqual(x.t, "what waits at the source", x.near.queue("a").Owed, 0)
	})
}

func TestACopyHasNoKeyAndADuplicateNoCopy(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		aToB(x)
		x.link("other", "b", 0)
		x.near.keyed("a", "k", 0)
	}, func(x *crossing) {
		if !x.near.keyed("a", "k", 1).Duplicate() || x.near.keyed("other", "k", 2).Duplicate() {
			x.t.Error("a key counts for its own subject")
		}
		x.near.store("a", 3, 4, 8)
		copies := wantInAnyOrder(x.t, x.far.subscribe("b", client.FromStart()), []int{0, 2, 3})
		wantEqual(x.t, "the keys", each(copies, (*client.Message).Key), []string{"", "", ""})
		wantEqual(x.t, "the key at the target is a duplicate", x.far.keyed("b", "k", 4).Duplicate(), false)
	})
}

func TestACopyThatReachesNobodyCausesNoNotice(t *testing.T) {
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		source := x.near.subscribe("a")
		x.near.store("a", 0, 1, 8, notify)
		wantAll(x.t, source, []int{0})
		wantAll(x.t, x.far.subscribe("b", client.FromStart()), []int{0})
		for s := range map[*site]bool{x.near: true, x.far: true} {
			id := s.store("nobody", 0, 1, 8, notify)[0]
			s.wantNotices(client.Notice{ID: id, Subject: "nobody", Reason: codec.NoReceiver})
		}
	})
}

func TestALinkSuppressesNoNotice(t *testing.T) {
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		target, told := x.far.subscribe("b"), x.near.subscribe("told")
		x.near.store("a", 0, 1, 8, client.NotifyFailure("told"))
		wantAll(x.t, target, []int{0})
		told.Await(1)
		x.near.letAnonymous(allow("told"), allow("a", "told"))
		x.near.awaitLinkState(client.LinkForbidden)
		x.near.store("a", 1, 2, 8, client.NotifyFailure("told"))
		told.Await(2)
		wantEqual(x.t, "the notices", len(told.All()), 2)
	})
}

func TestARequestCrossesOnlyALinkWithinTheBroker(t *testing.T) {
	overEachLink(t, afterRestart, aToB, func(x *crossing) {
		listener := x.far.connect()
		x.far.handle("b", func(m *client.Message) error { return listener.Reply(x.far.ctx, m, []byte("from the target")) })
		want := "from the target"
		if !x.local() {
			_, err := x.near.c.Request(x.near.ctx, "a", nil)
			wantError(x.t, "a request that only another broker listens to", err, client.ErrNoListener)
			want = "from the source"
			x.near.handle("a", func(m *client.Message) error { return x.near.c.Reply(x.near.ctx, m, []byte(want)) })
			defer func() { wantEqual(x.t, "taken", x.near.onlyLink().Taken, 0) }()
		}
		reply, err := x.near.c.Request(x.near.ctx, "a", nil)
		rig.Check(x.t, err)
		wantEqual(x.t, "the first reply", string(reply.Data), want)
	})
}
