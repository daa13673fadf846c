package engine_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestALinkThatExistsOrDoesNotGivesATypedError(t *testing.T) {
	overEachLink(t, forms, func(x *crossing) {
		x.link("a", "b", 3)
		x.link("a", "removed", 0)
		rig.Check(x.t, x.near.c.RemoveLink(x.near.ctx, x.ends("a", "removed", 0)))
	}, func(x *crossing) {
		s := x.near
		wantError(x.t, "the same ends", errorOf(s.c.AddLink(s.ctx, x.ends("a", "b", 4))), client.ErrConflict)
		for _, l := range []client.Link{x.ends("a", "removed", 0), x.ends("b", "a", 3), x.ends("*", "b", 3)} {
			wantError(x.t, "setting one to "+l.To, errorOf(s.c.SetLink(s.ctx, l)), client.ErrNotFound)
			wantError(x.t, "removing one to "+l.To, s.c.RemoveLink(s.ctx, l), client.ErrNotFound)
		}
		got := s.onlyLink()
		if got.From != "a" || got.To != "b" || got.Cost != 3 || (got.Remote == "") != x.local() || got.Owner != "anonymous" {
			x.t.Errorf("got %+v", got)
		}
	})
}

func TestAnAdministratorWhoIsDemotedDuringTheProbeAddsNoLink(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	user := client.User{Name: "ann", Admin: true, Read: codec.AllowAll(), Write: codec.AllowAll()}
	rig.Check(t, s.Accounts().AddUser(s.ctx, client.User{Name: "root"}, "a long password"))
	rig.Check(t, s.Accounts().AddUser(s.ctx, user, "password-of-ann"))
	ann := rig.Connect(t, "gannet://ann:password-of-ann@"+s.Addr())
	far, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer func() { _ = far.Close() }()

	outcome := make(chan error, 1)
	go func() {
		outcome <- errorOf(ann.AddLink(s.ctx, client.Link{From: "a", To: "b", Remote: far.Addr().String()}))
	}()
	probe, err := far.Accept()
	rig.Check(t, err)
	user.Admin = false
	rig.Check(t, s.Accounts().SetUser(s.ctx, user, ""))
	rig.Check(t, probe.Close())
	wantError(t, "adding it", <-outcome, client.ErrForbidden)
}

func TestALinkThatMakesNoSenseIsRefused(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	for l, want := range map[client.Link]error{
		{From: "a", To: "a"}:          client.ErrInvalidSubject,
		{From: "a", To: "b.*"}:        client.ErrInvalidSubject,
		{From: "a.*.>", To: "b.>"}:    client.ErrInvalidSubject,
		{From: "a..b", To: "b"}:       client.ErrInvalidSubject,
		{From: "_dead.a", To: "b"}:    client.ErrInvalidSubject,
		{From: "a", To: "_private.b"}: client.ErrInvalidSubject,

		{From: "a", To: "b", TLS: client.LinkTLS{CA: "text"}}:                                  client.ErrOutOfRange,
		{From: "a", To: "b", Remote: "gannet+udp://" + s.Addr()}:                               client.ErrUnsupported,
		{From: "a", To: "b", Remote: "http://" + s.Addr()}:                                     client.ErrOutOfRange,
		{From: "a", To: "b", Remote: "gannet+tls://" + s.Addr(), TLS: client.LinkTLS{CA: "x"}}: client.ErrOutOfRange,
	} {
		wantError(t, fmt.Sprintf("%+v", l), errorOf(s.c.AddLink(s.ctx, l)), want)
	}
	wantEqual(t, "links", len(s.links()), 0)
}

func TestALinkMakesNoneOfTheBrokersOwnSubjects(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) { x.link("a.*.>", "*.>", 0) }, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			in, dead := x.far.subscribe("b.*"), x.far.subscribe(client.DeadLetters(">"))
			x.near.emit(mode, "a."+in.Address(), 0, 1, 8)
			x.near.emit(mode, "a._dead.b", 1, 2, 8)
			x.near.emit(mode, "a.b.c", 2, 3, 8)
			wantAll(x.t, in, []int{2})
			wantAll(x.t, dead, nil)
		})
		x.near.awaitLinkCounts(linkCounts{taken: 6, lost: 4})
	})
}

func TestAChangeToALinkIsInForceWhenItReturns(t *testing.T) {
	overEachLink(t, afterRestart, func(x *crossing) {
		x.link("a", "b", 1)
		rig.Check(x.t, errorOf(x.near.c.SetLink(x.near.ctx, x.ends("a", "b", 2))))
	}, func(x *crossing) {
		inEachMode(x.t, func(mode client.PublishOption) {
			s, in := x.near, x.far.subscribe("b")
			s.emit(mode, "a", 0, 1, 8, client.Cost(3))
			s.emit(mode, "a", 1, 2, 8, client.Cost(2))
			in.Await(1)
			rig.Check(x.t, errorOf(s.c.SetLink(s.ctx, x.ends("a", "b", 3))))
			s.emit(mode, "a", 2, 3, 8, client.Cost(3))
			in.Await(2)
			rig.Check(x.t, s.c.RemoveLink(s.ctx, x.ends("a", "b", 0)))
			s.emit(mode, "a", 3, 4, 8)
			x.link("a", "b", 2)
			s.emit(mode, "a", 4, 5, 8)
			wantAll(x.t, in, []int{1, 2, 4})
			s.awaitLinkCounts(linkCounts{taken: 1})
		})
	})
}

func TestManyLinksAreListedByName(t *testing.T) {
	const count = 1100
	s := newSite(t, engine.StoreConfig{Transient: true})
	for n := range count {
		s.addLink(client.Link{From: fmt.Sprint("a.", n*7%count), To: "b"})
	}
	all := s.links()
	if len(all) != count || !slices.IsSortedFunc(all, func(a, b client.LinkInfo) int { return strings.Compare(a.Name, b.Name) }) {
		t.Errorf("%d links are listed, or not by name", len(all))
	}
}

func TestTheCatalogsListsKeepToTheirLimit(t *testing.T) {
	s := newSite(t, engine.StoreConfig{Transient: true})
	for _, name := range []string{"c", "a", "b"} {
		s.createTopics(client.Topic{Name: name})
		s.addLink(client.Link{From: name, To: "z"})
		rig.Check(t, s.Accounts().SetNamespace(s.ctx, codec.Namespace{Group: "g", Product: name}, codec.Limits{Connections: 1}))
	}
	for _, operation := range []codec.Operation{codec.ListTopics, codec.ListLinks, codec.ListNamespaces} {
		items, err := s.c.Administer(s.ctx, codec.Admin{Operation: operation, Limit: 2})
		rig.Check(t, err)
		wantEqual(t, string(operation), len(items), 2)
	}
}

func TestALinkStaysInItsNamespace(t *testing.T) {
	l := client.Link{From: "a", To: "b"}
	inEachForm(t, engine.Config{}, func(s *site) {
		c := rig.Connect(s.t, "gannet://"+s.Addr()+"/acme/feed")
		rig.Check(s.t, errorOf(c.AddLink(s.ctx, l)))
	}, func(s *site) {
		c := rig.Connect(s.t, "gannet://"+s.Addr()+"/acme/feed")
		inEachMode(s.t, func(mode client.PublishOption) {
			inside, outside := rig.Subscribe(s.t, c, "b"), s.subscribe("b")
			publish(s.t, s.c, "a", 0, 1, 8, mode)
			publish(s.t, c, "a", 1, 2, 8, mode)
			wantAll(s.t, inside, []int{1})
			wantAll(s.t, outside, nil)
		})
		wantEqual(s.t, "links elsewhere", len(s.links()), 0)
		wantError(s.t, "removing it from elsewhere", s.c.RemoveLink(s.ctx, l), client.ErrNotFound)
		s.addLink(l)
	})
}

func TestDeletingATopicLeavesItsLinks(t *testing.T) {
	inEachForm(t, engine.Config{}, func(s *site) {
		s.declareTopics(client.Topic{Name: "a"}, client.Topic{Name: "b"})
		s.addLink(client.Link{From: "a", To: "b"})
		rig.Check(s.t, s.c.DeleteTopic(s.ctx, "a", false))
		rig.Check(s.t, s.c.DeleteTopic(s.ctx, "b", true))
	}, func(s *site) {
		s.store("a", 0, 1, 8)
		wantMessages(s.t, "the copies", s.history("b"), []int{0})
	})
}

func TestABrokerWithoutAStoreHasLinks(t *testing.T) {
	t.Parallel()
	b, err := engine.Start(rig.WithTransport(t, engine.Config{Listen: "127.0.0.1:0"}))
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, b.Close()) })
	c := rig.Connect(t, b.Addr())
	rig.Check(t, errorOf(c.AddLink(rig.Context(t), client.Link{From: "a", To: "b"})))
	in := rig.Subscribe(t, c, "b")
	publish(t, c, "a", 0, 3, 8)
	wantAll(t, in, rig.Span(0, 3))
}
