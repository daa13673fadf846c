package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// streamed names a default, and so stands for a non-persistent message where a mode is wanted.
var streamed = client.QoS(3)

// patientWithReceivers soon has a full outbox, and never gives up pacing for it.
var patientWithReceivers = engine.Config{OutboxBytes: smallOutbox, LagLimit: time.Hour, StallLimit: time.Hour}

// crossing is the brokers at the ends of some links. For local links they are the same.
type crossing struct {
	t         *testing.T
	near, far *site
}

// afterRestart is the one form for a test that does not depend on the kind of store.
var afterRestart = []form{{name: "restarted", restarted: true}}

// overEachLink is inEachForm for some forms, once with local links and once with links between two brokers.
func overEachLink(t *testing.T, forms []form, declare, check func(*crossing)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		overLinksTo(t, func(near *site, _ form) *site { return near }, forms, declare, check)
	})
	t.Run("remote", func(t *testing.T) { overRemoteLinks(t, forms, declare, check) })
}

func overRemoteLinks(t *testing.T, forms []form, declare, check func(*crossing)) {
	rig.OwnTransport(t)
	overLinksTo(t, func(near *site, f form) *site { return f.start(near.t, engine.Config{}) }, forms, declare, check)
}

func overLinksTo(t *testing.T, far func(near *site, f form) *site, forms []form, declare, check func(*crossing)) {
	t.Parallel()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			near := f.start(t, engine.Config{})
			x := &crossing{t, near, far(near, f)}
			if declare(x); f.restarted {
				x.restart()
			}
			x.awaitUp()
			check(x)
		})
	}
}

// restart has both brokers down at once, so that no link is up on a connection that has ended.
func (x *crossing) restart() {
	x.t.Helper()
	if x.local() {
		x.near.restart()
		return
	}
	_ = x.near.c.Close() // which repeats the refusals that the test has seen
	x.near.Stop()
	x.far.restart()
	x.near.Start()
	x.near.c = x.near.connect()
}

func (x *crossing) local() bool { return x.near == x.far }

// reversed is for links that lead back.
func (x *crossing) reversed() *crossing { return &crossing{x.t, x.far, x.near} }

// ends returns a link from the near broker to the far one.
func (x *crossing) ends(from, to string, cost uint32) client.Link {
	l := client.Link{From: from, To: to, Cost: cost}
	if !x.local() {
		l.Remote = "gannet://" + x.far.Addr()
	}
	return l
}

func (x *crossing) link(from, to string, cost uint32) {
	x.t.Helper()
	x.near.addLink(x.ends(from, to, cost))
}

// aToB declares the link that most tests have.
func aToB(x *crossing) { x.link("a", "b", 0) }

func (x *crossing) awaitUp() {
	x.t.Helper()
	rig.Until(x.t, "all links are up", func() bool {
		return !slices.ContainsFunc(append(x.near.links(), x.far.links()...), func(l client.LinkInfo) bool { return l.State != client.LinkUp })
	})
}

// inEachMode runs check for non-persistent messages, and then for persistent ones.
func inEachMode(t *testing.T, check func(mode client.PublishOption)) {
	t.Log("non-persistent")
	check(streamed)
	t.Log("persistent")
	check(persistent)
}

// emit publishes the Numbered messages from first up to end, and waits until the broker has them.
func (s *site) emit(mode client.PublishOption, subject string, first, end, size int, options ...client.PublishOption) {
	s.t.Helper()
	if mode == persistent {
		s.store(subject, first, end, size, options...)
	} else {
		publish(s.t, s.c, subject, first, end, size, options...)
	}
}

func (s *site) addLink(l client.Link) {
	s.t.Helper()
	rig.Check(s.t, errorOf(s.c.AddLink(s.ctx, l)))
}

func (s *site) links() []client.LinkInfo {
	s.t.Helper()
	all, err := s.c.Links(s.ctx)
	rig.Check(s.t, err)
	return all
}

// onlyLink is for a broker that must have one link.
func (s *site) onlyLink() client.LinkInfo {
	s.t.Helper()
	all := s.links()
	if len(all) != 1 {
		s.t.Fatalf("want one link, got %+v", all)
	}
	return all[0]
}

func (s *site) awaitLinkState(state client.LinkState) (info client.LinkInfo) {
	s.t.Helper()
	rig.Until(s.t, "the link is "+string(state), func() bool {
		info = s.onlyLink()
		return info.State == state
	})
	if (info.Error == "") != (state == client.LinkUp) {
		s.t.Errorf("a link that is %s has the error %q", state, info.Error)
	}
	return info
}

// linkCounts is the figures of a LinkInfo.
type linkCounts struct{ taken, lost, owed, waiting int }

func countsOf(l client.LinkInfo) linkCounts {
	return linkCounts{taken: int(l.Taken), lost: int(l.Lost), owed: l.Owed, waiting: l.Waiting}
}

func (s *site) awaitLinkCounts(want linkCounts) {
	s.t.Helper()
	var got linkCounts
	defer func() { wantEqual(s.t, "the link's counts", got, want) }() // which tells them if the wait fails
	rig.Until(s.t, fmt.Sprintf("the link has %+v", want), func() bool {
		got = countsOf(s.onlyLink())
		return got == want
	})
}

// wantInAnyOrder is wantAll for messages that come by several ways.
func wantInAnyOrder(t *testing.T, in *rig.Inbox, want ...[]int) []*client.Message {
	t.Helper()
	all := slices.Concat(want...)
	in.Await(len(all))
	messages := in.All()
	wantNumbers(t, in.Pattern(), slices.Sorted(slices.Values(rig.Numbers(messages))), slices.Sorted(slices.Values(all)))
	return messages
}

// journey says where a message is, and where it was first if it has crossed a link.
func journey(m *client.Message) string {
	if m.OriginalSubject() == "" {
		return m.Subject()
	}
	return m.OriginalSubject() + " to " + m.Subject()
}

// wantJourneys checks all that a subscription gets, in any order, and ends it.
func wantJourneys(t *testing.T, in *rig.Inbox, want ...string) {
	t.Helper()
	in.Await(len(want))
	wantEqual(t, in.Pattern(), slices.Sorted(slices.Values(each(in.All(), journey))), slices.Sorted(slices.Values(want)))
}
