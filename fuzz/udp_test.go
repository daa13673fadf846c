package fuzz

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var badPath = rig.Faults{Loss: 0.05, Duplication: 0.05, Reordering: 0.05}

// sizeOf gives most messages a part of a datagram, some several, and a few several packets.
func sizeOf(n int) int {
	switch {
	case n%50 == 0:
		return 10_000
	case n%10 == 0:
		return 2000
	}
	return 128
}

func wantWholeAndInOrder(t *testing.T, messages []*client.Message) {
	t.Helper()
	last := -1
	for _, m := range messages {
		n := rig.Number(m.Data)
		if n <= last || !bytes.Equal(m.Data, rig.Numbered(n, sizeOf(n))) {
			t.Fatalf("message %d is corrupt, or follows %d", n, last)
		}
		last = n
	}
}

func TestABadPathCorruptsNothingAndItsLossIsCounted(t *testing.T) {
	rig.OwnTransport(t)
	const count = 2000
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	proxy := rig.NewLossyProxy(t, b.Addr(), 1)
	proxy.Inflict(badPath)
	var reported atomic.Uint64
	receiver := rig.Connect(t, proxy.URL(), client.OnLoss(func(loss client.Loss) {
		if loss.Reason == client.InTransit {
			reported.Add(loss.Count)
		}
	}))
	streams := [2]*rig.Inbox{rig.Subscribe(t, receiver, "stream"), rig.Subscribe(t, receiver, "stream")}
	stored := rig.Subscribe(t, receiver, "stored")

	publisher := rig.Connect(t, proxy.URL(), client.DatagramSize(1472))
	for n := range count {
		rig.Check(t, publisher.Publish(ctx, "stream", rig.Numbered(n, sizeOf(n))))
		if n%5 == 0 {
			_, err := publisher.PublishAsync(ctx, "stored", rig.Numbered(n, sizeOf(n)), client.Persistent())
			rig.Check(t, err)
		}
	}
	lost, ok := errors.AsType[client.LostError](publisher.Flush(ctx))
	if !ok || lost.Count != b.Stats().Lost {
		t.Fatalf("Flush counts %d as lost, and the broker %d", lost.Count, b.Stats().Lost)
	}

	for _, inbox := range streams {
		got := inbox.All()
		if wantWholeAndInOrder(t, got); inbox.Lost() == 0 || uint64(len(got))+inbox.Lost()+lost.Count != count {
			t.Errorf("of %d messages %d came, and %d and %d were lost", count, len(got), lost.Count, inbox.Lost())
		}
	}
	if want := streams[0].Lost() + streams[1].Lost(); reported.Load() != want {
		t.Errorf("OnLoss was told of %d, and not of %d", reported.Load(), want)
	}
	got := stored.All()
	if wantWholeAndInOrder(t, got); len(got) != count/5 {
		t.Errorf("%d of %d persistent messages came", len(got), count/5)
	}
	if proxy.Largest() != datagram.DefaultBytes {
		t.Errorf("the largest datagram had %d bytes", proxy.Largest())
	}
	rig.Settled(t, b)
}

func TestAConfirmTellsWhetherItsMessageArrived(t *testing.T) {
	rig.OwnTransport(t)
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	inbox := rig.Subscribe(t, rig.Connect(t, b.Addr()), "a")
	proxy := rig.NewLossyProxy(t, b.Addr(), 2)
	publisher := rig.Connect(t, proxy.URL(), client.DatagramSize(datagram.MinBytes))
	proxy.Inflict(badPath)
	var confirmed []int
	for n := range 200 {
		if err := publisher.Publish(ctx, "a", rig.Numbered(n, sizeOf(n)), client.Confirm()); err == nil {
			confirmed = append(confirmed, n)
		} else if !errors.Is(err, client.ErrLost) {
			t.Fatal(err)
		}
	}
	if got := rig.Numbers(inbox.All()); !slices.Equal(got, confirmed) || len(got) == 200 {
		t.Errorf("%v were confirmed, and %v came", confirmed, got)
	}
	if proxy.Largest() != datagram.MinBytes {
		t.Errorf("the largest datagram had %d bytes", proxy.Largest())
	}
	rig.Settled(t, b)
}

// A confirmed message can overtake one that is lost, so its answer says nothing of that one.
func TestCloseTellsOfALossBeforeAConfirmedMessage(t *testing.T) {
	rig.OwnTransport(t)
	b, ctx := rig.Broker(t, engine.Config{}), rig.Context(t)
	proxy := rig.NewLossyProxy(t, b.Addr(), 3)
	var told uint64
	for range 40 {
		proxy.Inflict(rig.Faults{})
		publisher, err := client.Connect(ctx, proxy.URL())
		rig.Check(t, err)
		rig.Check(t, publisher.Flush(ctx))
		proxy.Inflict(rig.Faults{Loss: 0.2})
		for range 3 {
			rig.Check(t, publisher.Publish(ctx, "a", make([]byte, 1000)))
		}
		_ = publisher.Publish(ctx, "a", make([]byte, 200), client.Confirm()) // Close counts its loss too
		lost, _ := errors.AsType[client.LostError](publisher.Close())
		told += lost.Count
	}
	if s := b.Stats(); told == 0 || told+s.Published != 4*40 {
		t.Errorf("of %d messages %d came, and Close told of %d", 4*40, s.Published, told)
	}
}

func TestAnUnprovedAddressGetsNoMoreThanItSentAndLeavesNoTrace(t *testing.T) {
	rig.OwnTransport(t)
	var log bytes.Buffer
	b := rig.Broker(t, engine.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	logged := log.Len()
	socket, err := net.Dial("udp", b.Addr())
	rig.Check(t, err)
	defer func() { rig.Check(t, socket.Close()) }()
	rig.Check(t, socket.SetDeadline(time.Now().Add(rig.Patience)))

	// answerTo has a knock follow the request, whose answer shows that no other will come.
	answerTo := func(request []byte) (length int) {
		knock, answer := datagram.Knock(datagram.DefaultBytes), make([]byte, datagram.MaxBytes)
		for _, d := range [][]byte{request, knock.Append(nil)} {
			_, err := socket.Write(d)
			rig.Check(t, err)
		}
		for {
			n, err := socket.Read(answer)
			rig.Check(t, err)
			if _, nonce := datagram.Label(answer[:n]); nonce == knock.Nonce {
				return length
			}
			length += n
		}
	}
	knock := datagram.Knock(datagram.DefaultBytes)
	for _, whole := range [][]byte{knock.Append(nil), knock.Join().Append(nil), codec.Hello{}.Append(nil)} {
		for kind := range 256 {
			for _, length := range []int{0, 1, 9, len(whole) - 1, len(whole)} {
				whole[0] = byte(kind)
				if got := answerTo(whole[:length]); got > length {
					t.Fatalf("%d bytes of kind %#x were answered with %d", length, kind, got)
				}
			}
		}
	}
	if connections := b.Stats().Connections; connections != 0 || log.Len() != logged {
		t.Errorf("there are %d connections, and the log has %q", connections, log.String()[logged:])
	}
}

func TestADatagramSizeOutOfRangeIsRefused(t *testing.T) {
	for _, size := range []int{datagram.MinBytes - 1, datagram.MaxBytes + 1} {
		_, err := client.Connect(t.Context(), "gannet+udp://127.0.0.1:1", client.DatagramSize(size))
		for _, err := range []error{err, engine.Config{DatagramBytes: size}.Check()} {
			if !errors.Is(err, codec.CodeOutOfRange) {
				t.Errorf("%d bytes gave %v", size, err)
			}
		}
	}
}
