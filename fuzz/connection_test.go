package fuzz

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"testing"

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
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), []byte{}, false, false)
	// A fatal error during a drain. The broker must linger while more input comes.
	drain := codec.Unsubscribe{Token: 2, Subscription: 1, Drain: true}.Append(nil)
	f.Add(slices.Concat(subscribe(1, subject(">")), message(codec.Envelope{}, "waits"), drain, make([]byte, 100)), []byte{60, 1, 1, 1}, true, false)

	rig.OwnTransport(f)
	broker := rig.Broker(f, engine.Config{Loops: 2, MaxPayloadBytes: 1 << 16, OutboxBytes: 1 << 16})
	bystander := newBystander(f, broker)

	f.Fuzz(func(t *testing.T, input, cuts []byte, greeted, vanishes bool) {
		input = input[:min(len(input), maxInputBytes)]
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
		rig.Until(t, "only the bystander is left", func() bool {
			s := broker.Stats()
			return s.Connections == 1 && s.Subscriptions == 1
		})
		rig.Settled(t, broker)
	})
}

func readToFatalError(t *testing.T, peer *rig.Raw) {
	var a audit
	for frame := peer.Next(); frame != nil; frame = peer.Next() {
		if err := a.check(frame); err != nil {
			t.Fatalf("the broker sent % X: %v", frame, err)
		}
	}
	if a.fatal == nil {
		t.Fatal("the connection ended without a fatal ERROR")
	}
}

// audit holds what a broker sends to the rules of the protocol.
type audit struct {
	welcomed, hasOrigin, hasStored bool
	unfinished                     codec.Reassembler[struct{}]
	fatal                          *codec.Error
	more                           codec.More
}

func errorOf[T any](_ T, err error) error { return err }

func (a *audit) check(frame codec.Frame) error {
	switch t := frame.Type(); {
	case a.fatal != nil:
		return fmt.Errorf("it follows %w", a.fatal)
	case t == codec.TypeError:
		_, failure, err := codec.ParseError(frame)
		if failure.Code.Fatal() {
			a.fatal = failure
		}
		if failure.Code == 0 || failure.Cause == "" {
			return fmt.Errorf("%w lacks a code or a cause", failure)
		}
		return err
	case t == codec.TypeMore:
		return a.more.Add(frame)
	case t == codec.TypeRules:
		return errorOf(codec.ParseRules(frame, &a.more))
	case !a.welcomed:
		a.welcomed = true
		return errorOf(codec.ParseWelcome(frame))
	case t == codec.TypeOK:
		return errorOf(codec.ParseOK(frame))
	case t == codec.TypeCredit:
		return errorOf(codec.ParseCredit(frame))
	case t == codec.TypePace:
		return errorOf(codec.ParsePace(frame))
	case t == codec.TypeLoss:
		return errorOf(codec.ParseLoss(frame))
	case t == codec.TypeConfirm:
		return errorOf(codec.ParseConfirm(frame))
	case t == codec.TypeRefuse:
		return errorOf(codec.ParseRefuse(frame))
	case t == codec.TypeSettled:
		return errorOf(codec.ParseSettled(frame))
	case t == codec.TypeItem:
		return errorOf(codec.ParseItem(frame, &a.more))
	case t == codec.TypeEnded:
		return errorOf(codec.ParseEnded(frame))
	case t == codec.TypeStored:
		a.hasStored = true
		return errorOf(codec.ParseStored(frame))
	case t == codec.TypeOrigin:
		a.hasOrigin = true
		return errorOf(codec.ParseOrigin(frame))
	case t == codec.TypeAbort:
		return errorOf(a.unfinished.Abort(frame))
	case t == codec.TypePacket:
		u, _, err := a.unfinished.Add(frame)
		if err == nil && u.Whole() {
			a.unfinished.End(u)
		}
		return err
	case t.IsMessage() && a.hasOrigin && (a.hasStored || !frame.IsPersistent()):
		return a.checkMessage(frame)
	default:
		return fmt.Errorf("a frame of type %#x has no place here", t)
	}
}

func (a *audit) checkMessage(frame codec.Frame) error {
	var e codec.Envelope
	body, err := e.Parse(frame)
	if err != nil {
		return err
	}
	if e.Split {
		_, err = a.unfinished.Begin(&e)
	} else {
		err = e.CheckBody(body)
	}
	return cmp.Or(err, e.Address.Check(), e.Check(codec.MaxPayloadBytes), codec.CheckRange("the further addresses' size", e.AlsoBytes, 0, 0))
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
		if inspect(m); m.Sender() == id {
			b.echoes <- struct{}{}
		}
		return nil
	})
	rig.Check(f, err)
	return b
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
