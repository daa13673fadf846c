package fuzz

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	// maxInputBytes fits the sockets' buffers, so all can be written before any is read.
	maxInputBytes = 16 << 10
	maxCuts       = 16
)

// FuzzConnection sends any bytes to a broker, cut into reads of the given sizes.
// The connection then either vanishes, or is poisoned and must be told why it
// ends. Either way the broker must carry on as if it had never been.
func FuzzConnection(f *testing.F) {
	for n, seed := range clientSeeds() {
		f.Add(seed, []byte{}, true, false)
		f.Add(slices.Concat(hello, seed), []byte{1, 1, 30, byte(n), 2, 40}, false, n%3 == 0)
	}
	known := codec.Hello{PacketBytes: packetBytes, Keepalive: time.Minute, Instance: instance}.Append(nil)
	for n, seed := range routingSeeds() {
		f.Add(slices.Concat(known, seed), bytes.Repeat([]byte{150}, maxCuts), false, n%4 == 3)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), []byte{}, false, false)
	// A fatal error during a drain. The broker must linger while more input comes.
	drain := codec.Unsubscribe{Token: 2, Subscription: 1, Drain: true}.Append(nil)
	f.Add(slices.Concat(subscribe(1, subject(">")), message(codec.Envelope{}, "waits"), drain, make([]byte, 100)), []byte{60, 1, 1, 1}, true, false)

	rig.OwnTransport(f)
	broker := rig.Broker(f, engine.Config{Loops: 2, MaxPayloadBytes: 1 << 16, OutboxBytes: 1 << 16})
	bystander := newBystander(f, broker)

	f.Fuzz(func(t *testing.T, input, cuts []byte, greeted, vanishes bool) {
		input = input[:min(len(input), maxInputBytes)]
		if namesAnotherBroker(slices.Concat(input, poison)) {
			t.Skip("the broker would connect to an address that the fuzzer has made up")
		}
		peer := rig.Dial(t, broker.Addr())
		// A reset leaves no TIME_WAIT behind, which would use up the ports.
		rig.Check(t, peer.Conn.(*net.TCPConn).SetLinger(0))
		if greeted {
			peer.Send(hello)
		}
		for _, cut := range cuts[:min(len(cuts), maxCuts)] {
			n := min(int(cut), len(input))
			peer.Send(input[:n])
			input = input[n:]
			broker.Stats() // a turn of each loop, so that the piece is read by itself
		}
		if vanishes {
			peer.Send(input)
			broker.Stats()
		} else {
			peer.Send(slices.Concat(input, poison))
			readToFatalError(t, peer)
		}
		rig.Check(t, peer.Close())

		bystander.checkServed(t)
		bystander.clearCatalog(t)
		rig.Until(t, "only the bystander is left", func() bool {
			s := broker.Stats()
			return s.Connections == 1 && s.Subscriptions == 1
		})
		rig.Settled(t, broker)
	})
}

func namesAnotherBroker(stream []byte) bool {
	var more codec.More
	for frame := range frames(stream) {
		switch frame.Type() {
		case codec.TypeMore:
			_ = more.Add(frame) // no input is too long
		case codec.TypeAdmin:
			if question, _ := codec.ParseAdmin(frame, &more); question.Link.Remote != "" {
				return true
			}
		}
	}
	return false
}

func TestALinkToAnotherBrokerIsFoundInAnyInput(t *testing.T) {
	for remote, want := range map[string]bool{"": false, "far": true, strings.Repeat("r", codec.MaxFrameBytes): true} {
		stream := codec.Admin{Operation: codec.AddLink, Link: codec.Link{From: "a", To: "b", Remote: remote}}.Append(slices.Clone(hello))
		if namesAnotherBroker(stream) != want {
			t.Errorf("with a URL of %d bytes the answer is not %v", len(remote), want)
		}
	}
}

func readToFatalError(t *testing.T, peer *rig.Raw) {
	a := audit{replies: map[uint64][]byte{}}
	for frame := peer.Next(); frame != nil; frame = peer.Next() {
		if err := a.check(frame); err != nil {
			t.Fatalf("the broker sent % X: %v", frame, err)
		}
	}
	if a.fatal == nil {
		t.Fatal("the connection ended without a fatal ERROR")
	}
}

// bystander is a client that gets all that is published to subjects, and has to survive it.
type bystander struct {
	*client.Conn
	echoes chan struct{}
}

func newBystander(f *testing.F, broker *engine.Broker) *bystander {
	b := &bystander{rig.Connect(f, broker.Addr(), client.NoReconnect(), client.PacketSize(packetBytes/2)), make(chan struct{}, 1)}
	id := b.ID()
	_, err := b.Subscribe(rig.Context(f), ">", func(m *client.Message) error {
		if inspect(m); m.Sender() == id && m.OriginalSubject() == "" {
			b.echoes <- struct{}{}
		}
		return nil
	})
	rig.Check(f, err)
	return b
}

// clearCatalog removes the topics and links that an input has left, unless it is still removing them itself.
func (b *bystander) clearCatalog(t *testing.T) {
	ctx := rig.Context(t)
	check := func(err error) {
		if !errors.Is(err, client.ErrNotFound) {
			rig.Check(t, err)
		}
	}
	links, err := b.Links(ctx)
	rig.Check(t, err)
	for _, link := range links {
		check(b.RemoveLink(ctx, link.Link))
	}
	topics, err := b.Topics(ctx)
	rig.Check(t, err)
	for _, topic := range topics {
		check(b.DeleteTopic(ctx, topic.Name, true))
	}
}

func (b *bystander) checkServed(t *testing.T) {
	ctx := rig.Context(t)
	rig.Check(t, b.Publish(ctx, "echo", nil))
	select {
	case <-b.echoes:
	case <-b.Done():
		t.Fatalf("the bystander was disconnected: %v", b.Err())
	case <-ctx.Done():
		t.Fatal("the bystander gets no more messages")
	}
}
