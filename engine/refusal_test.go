package engine_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func subject(text string) codec.Address { return codec.AppendSubject(nil, text) }

// message returns the frame of a message to "s", as changed by edit.
func message(body []byte, edit func(*codec.Envelope)) []byte {
	e := codec.Envelope{Address: subject("s"), Class: codec.DefaultClass, BodyBytes: len(body)}
	edit(&e)
	return append(e.Append(nil), body...)
}

func split(stream uint32, size int) []byte {
	return message(nil, func(e *codec.Envelope) { e.Split, e.Stream, e.BodyBytes = true, stream, size })
}

func packet(stream uint32, offset, size int) []byte {
	return append(codec.AppendPacketHead(nil, stream, offset, size), make([]byte, size)...)
}

func join(frames ...[]byte) []byte { return bytes.Join(frames, nil) }

func TestABadFrameEndsOnlyItsConnection(t *testing.T) {
	good := codec.AppendBare(nil, codec.DefaultClass, subject("s"), rig.Numbered(0, 8))
	var manyStreams []byte
	for stream := range codec.MaxUnfinished + 1 {
		manyStreams = append(manyStreams, split(uint32(stream), 10)...)
	}
	for name, test := range map[string]struct {
		frames []byte
		want   codec.Code
	}{
		"too long":             {[]byte{0xFF, 0xFF}, codec.CodeMalformed},
		"too short":            {[]byte{2, 0, 4}, codec.CodeMalformed},
		"fields missing":       {[]byte{4, 0, byte(codec.TypePing), 0}, codec.CodeMalformed},
		"subject cut short":    {[]byte{6, 0, 0x80, 0x31, 9, 's'}, codec.CodeMalformed},
		"unknown assurance":    {[]byte{7, 0, 0xC0, 0xB1, 1, 's', 4}, codec.CodeMalformed},
		"header cut short":     {message([]byte{9, 'k'}, func(e *codec.Envelope) { e.HeaderBytes = 2 }), codec.CodeMalformed},
		"unknown type":         {[]byte{3, 0, 0x3F}, codec.CodeProtocol},
		"the broker's frame":   {codec.Pace{}.Append(nil), codec.CodeProtocol},
		"body not split":       {message(make([]byte, 4000), func(*codec.Envelope) {}), codec.CodeProtocol},
		"packet from nowhere":  {packet(7, 0, 1), codec.CodeProtocol},
		"packet out of place":  {join(split(1, 10), packet(1, 5, 5)), codec.CodeProtocol},
		"packet past the end":  {join(split(1, 10), packet(1, 0, 11)), codec.CodeProtocol},
		"too many unfinished":  {manyStreams, codec.CodeProtocol},
		"credit for no data":   {codec.Credit{Consumed: 1}.Append(nil), codec.CodeProtocol},
		"more than the credit": {join(split(1, 1<<20), packet(1, 0, 7000), packet(1, 7000, 7000), packet(1, 14000, 7000)), codec.CodeProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			b := rig.Broker(t, engine.Config{Loops: 1})
			bystander, raw := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), rig.Greet(t, b.Addr())
			raw.Send(join(good, test.frames))
			if got := raw.AwaitError(); got.Code != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
			if frame := raw.Next(); frame != nil {
				t.Errorf("the connection goes on with %x", frame)
			}
			bystander.Await(1)
			publish(t, rig.Connect(t, b.Addr()), "s", 1, 2, 8)
			wantNumbers(t, "the bystander", rig.Numbers(bystander.All()), []int{0, 1})
			rig.Settled(t, b)
		})
	}
}

func TestABadGreetingIsAnswered(t *testing.T) {
	hello := codec.Hello{PacketBytes: 1, Keepalive: time.Second}
	future := hello.Append(nil)
	future[7]++
	b := rig.Broker(t, engine.Config{})
	for want, frames := range map[string][]byte{
		"another protocol":            []byte("GET / HTTP/1.1\r\n\r\n"),
		"not Gannet's greeting":       codec.Ping{}.Append(nil),
		"version 2 was offered":       future,
		"is 0, and must be 1 to 7168": codec.Hello{Keepalive: time.Second}.Append(nil),
	} {
		raw := rig.Dial(t, b.Addr())
		raw.Send(frames)
		if got := raw.AwaitError(); !got.Code.Fatal() || !strings.Contains(got.Cause, want) {
			t.Errorf("got %v, want a fatal error with %q", got, want)
		}
	}
}

func TestARefusedMessageLeavesItsNeighboursAlone(t *testing.T) {
	numbered := func(n int) []byte { return message(rig.Numbered(n, 8), func(*codec.Envelope) {}) }
	for name, test := range map[string]struct {
		frames []byte
		want   codec.Code
	}{
		"wildcard":    {message(nil, func(e *codec.Envelope) { e.Address = subject("*") }), codec.CodeInvalidSubject},
		"bad reply":   {message(nil, func(e *codec.Envelope) { e.Reply = []byte("a b") }), codec.CodeInvalidSubject},
		"bad also":    {message(subject(">"), func(e *codec.Envelope) { e.AlsoBytes = 2 }), codec.CodeInvalidSubject},
		"priority 0":  {message(nil, func(e *codec.Envelope) { e.Class = 0x30 }), codec.CodeOutOfRange},
		"long TTL":    {message(nil, func(e *codec.Envelope) { e.TTL = codec.MaxTTL + time.Hour }), codec.CodeOutOfRange},
		"mode 3":      {message(nil, func(e *codec.Envelope) { e.Class = 0xF1 }), codec.CodeUnsupported},
		"large":       {message(make([]byte, 101), func(*codec.Envelope) {}), codec.CodeTooLarge},
		"large split": {join(split(1, 101), packet(1, 0, 101)), codec.CodeTooLarge},
		"large plain": {message(nil, func(e *codec.Envelope) { e.Compression, e.PlainBytes = codec.S2, 101 }), codec.CodeTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			b := rig.Broker(t, engine.Config{MaxPayloadBytes: 100})
			in, raw := rig.Subscribe(t, rig.Connect(t, b.Addr()), ">"), rig.Greet(t, b.Addr())
			raw.Send(join(numbered(0), test.frames, numbered(1), codec.Ping{Token: 1}.Append(nil)))
			if got := raw.AwaitError(); got.Code != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
			raw.Await(codec.TypeOK)
			wantNumbers(t, "the neighbours", rig.Numbers(in.All()), []int{0, 1})
		})
	}
}

func TestFramesMayArriveAByteAtATime(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, raw := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), rig.Greet(t, b.Addr())
	for n := range 3 {
		for _, c := range message(rig.Numbered(n, 20), func(*codec.Envelope) {}) {
			raw.Send([]byte{c})
			rig.Stats(b) // gives the loop a turn
		}
	}
	wantNumbers(t, "all", rig.Numbers(in.Await(3)), rig.Span(0, 3))
}

func TestAPayloadThatDoesNotDecompressIsReportedLost(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	in, raw := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), rig.Greet(t, b.Addr())
	raw.Send(join(
		message([]byte("junk"), func(e *codec.Envelope) { e.Compression, e.PlainBytes = codec.Zstd, 50 }),
		message(rig.Numbered(1, 8), func(*codec.Envelope) {}),
	))
	if got := in.Await(1); rig.Number(got[0].Data) != 1 || in.Lost() != 1 {
		t.Errorf("got %q, with %d lost", got[0].Data, in.Lost())
	}
}

func TestAnUnfinishedMessageTimesOut(t *testing.T) {
	b := rig.Broker(t, engine.Config{UnfinishedTimeout: 50 * time.Millisecond})
	in, raw := rig.Subscribe(t, rig.Connect(t, b.Addr()), "s"), rig.Greet(t, b.Addr())
	raw.Send(join(split(1, 2000), packet(1, 0, 1000)))
	if got := raw.AwaitError(); got.Code != codec.CodeUnfinished {
		t.Errorf("got %v", got)
	}
	rig.Settled(t, b)
	raw.Send(join(packet(1, 1000, 1000), codec.Ping{}.Append(nil)))
	raw.Await(codec.TypeOK)
	wantNumbers(t, "the late message", rig.Numbers(in.All()), nil)
}

func TestUnfinishedMessagesShareABudget(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	const size = 64 << 10
	b := rig.Broker(t, engine.Config{OutboxBytes: size, MaxPayloadBytes: size, BudgetBytes: 2 * size})
	for range 40 {
		raw := rig.Greet(t, b.Addr())
		raw.Send(join(split(1, size), packet(1, 0, 3000), codec.Ping{}.Append(nil)))
		raw.Await(codec.TypeOK)
	}
	if stats := rig.Stats(b); stats.UnfinishedBytes > 2*size || stats.Refused == 0 {
		t.Errorf("%+v", stats)
	}
	err := rig.Connect(t, b.Addr()).Publish(rig.Context(t), "s", make([]byte, size), client.Confirm())
	if !errors.Is(err, client.ErrBusy) {
		t.Errorf("got %v, want ErrBusy", err)
	}
}

func TestASilentClientIsClosed(t *testing.T) {
	raw := rig.Dial(t, rig.Broker(t, engine.Config{}).Addr())
	raw.Send(codec.Hello{PacketBytes: 1, Keepalive: codec.MinKeepalive}.Append(nil))
	if got := raw.AwaitError(); got.Code != codec.CodeTimeout {
		t.Errorf("got %v", got)
	}
}

func TestCountsHaveLimits(t *testing.T) {
	rig.Alone(t, "the limit is for each node")
	b, ctx := rig.Broker(t, engine.Config{MaxConnections: 1, MaxSubscriptions: 1}), rig.Context(t)
	c := rig.Connect(t, b.Addr())
	if _, err := rig.TryConnect(t, b.Addr()); !errors.Is(err, client.ErrTooManyConnections) {
		t.Errorf("a second connection: %v", err)
	}
	first := rig.Subscribe(t, c, "a")
	if _, err := c.Subscribe(ctx, "b", first.Handle); !errors.Is(err, client.ErrTooManySubscriptions) {
		t.Errorf("a second subscription: %v", err)
	}
	rig.Check(t, first.Unsubscribe(ctx))
	rig.Subscribe(t, c, "b")
}

func TestDeepPatternsCountForMore(t *testing.T) {
	c := rig.Connect(t, rig.Broker(t, engine.Config{MaxSubscriptions: 30}).Addr())
	deep := strings.Repeat("a.", 99) + "a"
	in := rig.Subscribe(t, c, deep)
	rig.Subscribe(t, c, deep)
	if _, err := c.Subscribe(rig.Context(t), deep, in.Handle); !errors.Is(err, client.ErrTooManySubscriptions) {
		t.Errorf("300 levels of 240: %v", err)
	}
	rig.Check(t, in.Unsubscribe(rig.Context(t)))
	rig.Subscribe(t, c, deep)
}
