package client_test

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// silentNode returns a port that takes connections and never answers.
func silentNode(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (s *script) tell(partitions int, addresses ...string) {
	s.t.Helper()
	s.Send(codec.Nodes{Partitions: partitions, Addresses: addresses}.Append(nil))
	s.sync()
}

func TestAClientMovesToANodeThatItHasLearnedOf(t *testing.T) {
	s, other := newScript(t), rig.NewMock(t, client.NoReconnect())
	s.tell(1, other.LocalAddr().String())
	sent := s.publishAsync(rig.Numbered(0, 8))
	s.wantMessages(new(uint64), 0)
	rig.Check(t, s.Close()) // its port stays open, and silent
	other.Accept()
	(&script{Mock: other, t: t}).wantMessages(new(uint64), 0)
	other.Send(codec.Confirm{Count: 1, ID: 7}.Append(nil))
	rig.Check(t, sent.Wait(rig.Context(t)))
}

func TestASilentNodeDoesNotHoldUpTheNext(t *testing.T) {
	s, silent := newScript(t), silentNode(t)
	s.tell(1, silent.Addr().String(), silent.Addr().String())
	rig.Check(t, s.Close())
	var waiting [2]net.Conn
	for i := range waiting {
		rig.Check(t, silent.SetDeadline(time.Now().Add(rig.Patience)))
		socket, err := silent.Accept()
		rig.Check(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		waiting[i] = socket
	}
	rig.Check(t, waiting[0].SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := io.ReadAll(waiting[0])
	wantError(t, "the first attempt, when the second begins", err, os.ErrDeadlineExceeded)

	s.Accept()
	s.sync()
	for _, socket := range waiting { // which are closed, now that one has succeeded
		rig.Check(t, socket.SetDeadline(time.Now().Add(rig.Patience)))
		_, err := io.ReadAll(socket)
		rig.Check(t, err)
	}
}

func TestWithoutDiscoveryOnlyTheURLIsDialled(t *testing.T) {
	s, other := newScript(t, client.NoDiscovery()), silentNode(t)
	s.tell(1, other.Addr().String())
	s.Reconnect()
	s.sync()
	rig.Check(t, other.SetDeadline(time.Now().Add(time.Millisecond)))
	if socket, err := other.Accept(); err == nil {
		t.Errorf("%v has connected", socket.RemoteAddr())
	}
}

func TestAResendWithoutAMajorityHasAnUnknownOutcome(t *testing.T) {
	s, ctx := newScript(t), rig.Context(t)
	resent := s.publishAsync(rig.Numbered(0, 8))
	s.wantMessages(new(uint64), 0)
	s.Reconnect()
	fresh := s.publishAsync(rig.Numbered(1, 8))
	s.wantMessages(new(uint64), 0, 1)
	s.Send(codec.Refuse{Count: 2, Failure: &codec.Error{Code: codec.CodeNoMajority}}.Append(nil))
	wantError(t, "the resend", resent.Wait(ctx), client.ErrUnknownOutcome)
	wantError(t, "the resend", resent.Wait(ctx), client.ErrNoMajority)
	if err := fresh.Wait(ctx); !errors.Is(err, client.ErrNoMajority) || errors.Is(err, client.ErrUnknownOutcome) {
		t.Errorf("the new one: %v", err)
	}
}

func TestASubscriptionOutlastsTheLackOfAMajority(t *testing.T) {
	s := newScript(t, client.Keepalive(200*time.Millisecond)) // which is also the pause before it asks again
	in := s.subscribe(client.Durable("d"))
	s.Reconnect()
	s.refuse(codec.CodeNoMajority)
	s.admit()
	s.deliver(1)
	wantNumbers(t, in.Await(1), 1)
}

func TestAReplayResumesAtItsPlaceInEachPartition(t *testing.T) {
	s := newScript(t)
	s.tell(4)
	in := s.subscribe(client.FromID(5))
	deliver := func(partition int, numbers ...int) {
		for _, n := range numbers {
			origin := codec.Origin{Subscription: s.subscription.Subscription, ID: uint64(n)}
			s.Send(codec.Stored{Number: codec.InPartition(partition, uint64(n)), Deliveries: 1}.Append(origin.Append(nil)))
			s.Send(codec.AppendBare(nil, persistent, s.subscription.Pattern, rig.Numbered(n, 8)))
		}
	}
	deliver(3, 50, 51)
	deliver(0, 10)
	wantNumbers(t, in.Await(3), 50, 51, 10)

	s.Reconnect()
	s.admit()
	if want := []uint64{11, codec.InPartition(3, 52)}; s.subscription.From != 5 || !slices.Equal(s.subscription.Places, want) {
		t.Errorf("it resumes from %d at %x, want from 5 at %x", s.subscription.From, s.subscription.Places, want)
	}
	s.tell(4)
	deliver(3, 51, 52)
	deliver(1, 6)
	wantNumbers(t, in.Await(5), 50, 51, 10, 52, 6)
}

func TestABookmarkStartsAReplayWhereAnotherHasStopped(t *testing.T) {
	s := newScript(t)
	first := s.subscribe(client.FromStart())
	s.deliver(7, 8)
	first.Await(2)
	second := s.subscribe(client.FromBookmark(first.Bookmark()))
	s.deliver(8, 9)
	if wantNumbers(t, second.Await(1), 9); s.subscription.From != 8 || s.subscription.Places != nil {
		t.Errorf("on a single broker it asks for %+v", s.subscription)
	}

	const bookmark = "5.11.0.52"
	third := s.subscribe(client.FromBookmark(bookmark))
	if want := []uint64{11, codec.InPartition(2, 52)}; s.subscription.From != 5 || !slices.Equal(s.subscription.Places, want) || third.Bookmark() != bookmark {
		t.Errorf("it asks for %+v, and is at %s", s.subscription, third.Bookmark())
	}
	for _, bad := range []string{"", "0", "1.", "-1", "x", "1.72057594037927936", "1" + strings.Repeat(".1", codec.MaxPartitions+1)} {
		_, err := s.Client.Subscribe(rig.Context(t), "a", first.Handle, client.FromBookmark(bad))
		wantError(t, bad, err, client.ErrOutOfRange)
	}
}
