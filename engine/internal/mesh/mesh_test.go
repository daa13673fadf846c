package mesh

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func listen(t *testing.T, cluster string, self ID) *Mesh {
	t.Helper()
	m, err := Listen(Config{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	m.Identify(cluster, self)
	Handle(m, "who", func(_ context.Context, from ID, refuse bool) ([2]ID, error) {
		if refuse {
			return [2]ID{}, codec.Errorf(codec.CodeInUse, "no")
		}
		return [2]ID{from, self}, nil
	})
	return m
}

func introduce(all ...*Mesh) {
	addresses := map[ID]string{}
	for _, m := range all {
		addresses[m.Self()] = m.Addr()
	}
	for _, m := range all {
		m.SetPeers(addresses)
	}
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestACallTellsWhoAsksAndKeepsItsCode(t *testing.T) {
	a, b := listen(t, "c", 1), listen(t, "c", 2)
	introduce(a, b)
	for _, to := range []ID{1, 2, 2} {
		if got, err := Call[bool, [2]ID](t.Context(), a, to, "who", false); err != nil || got != [2]ID{1, to} {
			t.Errorf("calling %d: %v, %v", to, got, err)
		}
	}
	if got, err := CallAddress[bool, [2]ID](t.Context(), a, b.Addr(), "who", false); err != nil || got != [2]ID{0, 2} {
		t.Errorf("calling an address: %v, %v", got, err)
	}
	if _, err := Call[bool, [2]ID](t.Context(), a, 2, "who", true); !errors.Is(err, codec.CodeInUse) {
		t.Errorf("a refusal came as %v", err)
	}
}

func TestACallEndsWhenItsCallerGivesUp(t *testing.T) {
	a, b := listen(t, "c", 1), listen(t, "c", 2)
	ctx, giveUp := context.WithCancel(t.Context())
	var ended atomic.Bool
	Handle(b, "wait", func(ctx context.Context, _ ID, _ bool) (bool, error) {
		giveUp()
		<-ctx.Done()
		ended.Store(true)
		return false, ctx.Err()
	})
	introduce(a, b)
	if _, err := Call[bool, bool](ctx, a, 2, "wait", true); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	until(t, "the call has ended", ended.Load)
}

func TestOnlyMembersAndNewerNodesGetIn(t *testing.T) {
	host := listen(t, "c", 5)
	introduce(host)
	for _, c := range []struct {
		caller *Mesh
		to     ID
		want   string
	}{
		{listen(t, "other", 6), 5, "different clusters"},
		{listen(t, "c", 4), 5, "node 4 is no member"},
		{listen(t, "c", 7), 3, "this is node 5"},
		{listen(t, "c", 8), 5, ""},
	} {
		c.caller.SetPeers(map[ID]string{c.to: host.Addr(), c.caller.Self(): c.caller.Addr()})
		_, err := Call[bool, [2]ID](t.Context(), c.caller, c.to, "who", false)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("node %d got %v, want %q", c.caller.Self(), err, c.want)
		}
	}
	until(t, "the newer node is called back", func() bool { return host.IsUp(8) })
}

func TestASecondProcessOfANodeIsRefusedWhileTheFirstIsUp(t *testing.T) {
	one, two, twin := listen(t, "c", 1), listen(t, "c", 2), listen(t, "c", 2)
	introduce(one, two)
	until(t, "the first is up", func() bool { return one.IsUp(2) })
	twin.SetPeers(map[ID]string{1: one.Addr(), 2: two.Addr()})
	if _, err := twin.Dial(t.Context(), 1, callPurpose); !errors.Is(err, codec.CodeConflict) {
		t.Errorf("the second gets %v", err)
	}
	two.Close()
	until(t, "the second gets in", func() bool { return twin.IsUp(1) })
}

func TestALineCarriesMessagesUntilItsPeerLeaves(t *testing.T) {
	a, b := listen(t, "c", 1), listen(t, "c", 2)
	got := make(chan []byte, 3)
	b.Accept("test", func(c *Conn) {
		_ = NewLine(c).Receive(func(message []byte) error {
			got <- bytes.Clone(message)
			return nil
		})
	})
	introduce(a, b)
	until(t, "the peer is up", func() bool { return a.IsUp(2) })
	c, err := a.Dial(t.Context(), 2, "test")
	if err != nil {
		t.Fatal(err)
	}
	line := NewLine(c)
	for _, half := range [][]byte{nil, []byte("a"), bytes.Repeat([]byte("large"), 100_000)} {
		if line.Send(half, half); !bytes.Equal(<-got, bytes.Repeat(half, 2)) {
			t.Errorf("a message of twice %d bytes has changed", len(half))
		}
	}
	b.Close()
	<-c.Done()
	until(t, "the peer is down", func() bool { return !a.IsUp(2) })
}

func FuzzGreeting(f *testing.F) {
	var valid bytes.Buffer
	_ = writeDocument(&valid, &greeting{Version: version, Purpose: callPurpose, From: 1})
	f.Add(valid.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewReader(data)
		if _ = readDocument(in, new(greeting), maxGreetingBytes); len(data)-in.Len() > lengthBytes+maxGreetingBytes {
			t.Errorf("%d bytes were read", len(data)-in.Len())
		}
	})
}
