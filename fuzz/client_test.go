package fuzz

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// FuzzClient has a mock broker send any bytes to the client library, in place of
// its greeting or once it has a subscription and a message on its way. Poison
// follows, so every call must return and the Conn must close itself.
func FuzzClient(f *testing.F) {
	for _, seed := range brokerSeeds() {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	listener := listen(f)
	f.Fuzz(func(t *testing.T, input []byte, greeted bool) {
		withMock(t, listener, input[:min(len(input), maxInputBytes)], greeted, func(ctx context.Context, c *client.Conn) {
			// These calls may fail, as long as they return.
			_, _ = c.Subscribe(ctx, ">", func(m *client.Message) error {
				inspect(m)
				return judge(m)
			}, client.Durable("d"))
			_, _ = c.PublishAsync(ctx, "a", make([]byte, 3*packetBytes), client.Persistent())
			_ = c.Publish(ctx, "a", make([]byte, 3*packetBytes), client.Confirm())
			_ = c.Flush(ctx)
		})
	})
}

func listen(f *testing.F) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Check(f, err)
	f.Cleanup(func() { _ = listener.Close() })
	return listener
}

// withMock uses a client of a broker that sends the input, and waits for it to close itself.
func withMock(t *testing.T, listener *net.TCPListener, input []byte, greeted bool, use func(context.Context, *client.Conn)) {
	var mock sync.WaitGroup
	defer mock.Wait()
	mock.Go(func() {
		if err := serve(listener, input, greeted); err != nil {
			t.Errorf("the mock broker: %v", err)
		}
	})

	ctx := rig.Context(t)
	c, err := client.Connect(ctx, listener.Addr().String(), client.NoReconnect(), client.PacketSize(packetBytes),
		client.OnLoss(func(client.Loss) {}), client.OnError(func(error) {}))
	if err != nil {
		if greeted || !errors.Is(err, client.ErrNoBroker) {
			t.Fatal(err)
		}
		return
	}
	use(ctx, c)
	select {
	case <-c.Done():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		t.Error("the client hung")
	}
	_ = c.Close()
}

// serve plays the broker for one connection, until the client hangs up.
func serve(listener *net.TCPListener, input []byte, greeted bool) error {
	socket, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	// A reset leaves no TIME_WAIT behind, which would use up the ports.
	if err := errors.Join(socket.SetLinger(0), socket.SetDeadline(time.Now().Add(rig.Patience))); err != nil {
		return err
	}
	if greeted {
		message, err := lead(socket)
		if err != nil {
			return err
		}
		input = renumbered(input, message)
	}
	// The client may hang up at any byte, which can fail both of these.
	_, _ = socket.Write(slices.Concat(input, poison))
	_, _ = io.Copy(io.Discard, socket)
	return nil
}

// lead answers a client until it begins a message, which it returns. The credit given covers only
// the start of that message, so the input finds it half sent.
func lead(socket net.Conn) (message codec.Frame, err error) {
	for {
		frame, err := readFrame(socket)
		if err != nil || frame.Type().IsMessage() {
			return frame, err
		}
		var answer []byte
		if frame.Type() == codec.TypeHello {
			answer = codec.Credit{Window: packetBytes}.Append(slices.Clone(welcome))
		} else if frame.Type() == codec.TypeSubscribe {
			request, _ := codec.ParseSubscribe(frame)
			answer = codec.OK{Token: request.Token}.Append(nil)
		}
		if _, err := socket.Write(answer); err != nil {
			return nil, err
		}
	}
}

func readFrame(socket io.Reader) (codec.Frame, error) {
	var start []byte
	for {
		if frame, err := codec.Next(start); frame != nil || err != nil {
			return frame, err
		}
		missing := make([]byte, codec.Missing(start))
		if _, err := io.ReadFull(socket, missing); err != nil {
			return nil, err
		}
		start = append(start, missing...)
	}
}

// inspect reads all of a message, as its parts are parsed only when asked for.
func inspect(borrowed *client.Message) {
	for _, m := range []*client.Message{borrowed, borrowed.Clone()} {
		_, _, _, _ = m.Subject(), m.ReplyTo(), m.Header("k"), maps.Collect(m.Headers())
		_, _, _, _ = m.Priority(), m.QoS(), m.TTL(), m.Cost()
		_, _, _, _, _ = m.Key(), m.Time(), m.Deliveries(), m.Queued(), m.DeadLetter()
		_, _ = m.OriginalSubject(), m.HeaderBytes("k")
		_, _ = client.ParseNotice(m)
	}
}

// judge gives the verdict that the payload's length picks.
func judge(m *client.Message) error {
	switch len(m.Data) % 4 {
	case 1:
		return m.Refuse(time.Second)
	case 2:
		return m.Extend()
	case 3:
		return errors.New("refused")
	}
	return nil
}
