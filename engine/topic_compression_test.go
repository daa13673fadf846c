package engine_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var compressing = []client.Topic{
	{Name: "s2", Compression: client.S2},
	{Name: "zstd", Compression: client.Zstd},
	{Name: "held", Compression: client.Zstd, Hold: true},
}

// noise does not compress.
func noise(size int) []byte {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload) // it never fails
	return payload
}

// nextCompression returns how the next message travels to a receiver.
func nextCompression(t *testing.T, raw *rig.Raw) client.Compression {
	t.Helper()
	frame := raw.Next()
	for !frame.Type().IsMessage() {
		frame = raw.Next()
	}
	var e codec.Envelope
	rig.Check(t, errorOf(e.Parse(frame)))
	return e.Compression
}

func TestATopicCompressesWhatIsPlainAndGetsSmaller(t *testing.T) {
	small, large := bytes.Repeat(noise(100), 10), bytes.Repeat(noise(10_000), 4)
	cases := []struct {
		name, subject string
		payload       []byte
		option        client.PublishOption
		want          client.Compression
	}{
		{name: "small", subject: "s2", payload: small, want: client.S2},
		{name: "with a header", subject: "zstd", payload: small, option: client.Header("k", "v"), want: client.Zstd},
		{name: "split", subject: "s2", payload: large, want: client.S2},
		{name: "split, with a header", subject: "zstd", payload: large, option: client.Header("k", "v"), want: client.Zstd},
		{name: "split only until compressed", subject: "zstd", payload: make([]byte, 50_000), want: client.Zstd},
		{name: "held", subject: "held", payload: small, want: client.Zstd},
		{name: "held and split", subject: "held", payload: large, want: client.Zstd},
		{name: "compressed by its publisher", subject: "s2", payload: small, option: client.Compress(client.Zstd), want: client.Zstd},
		{name: "noise", subject: "s2", payload: noise(1000)},
		{name: "split noise", subject: "zstd", payload: noise(10_000)},
		{name: "empty", subject: "zstd"},
		{name: "under no topic", subject: "other", payload: small},
		{name: "first under the topic", subject: "s2", payload: small, option: client.AlsoTo("not.watched"), want: client.S2},
	}
	inEachForm(t, engine.Config{}, withTopics(compressing...), func(s *site) {
		in, raw := s.subscribe("*"), rig.Greet(s.t, s.Addr())
		joinRaw(raw, "*", codec.Terms{})
		for _, mode := range []client.PublishOption{client.Confirm(), persistent} {
			for _, c := range cases {
				n := in.Len()
				rig.Check(s.t, s.c.Publish(s.ctx, c.subject, c.payload, c.option, mode))
				wantEqual(s.t, c.name, nextCompression(s.t, raw), c.want)
				m := in.Await(n + 1)[n]
				if !bytes.Equal(m.Data, c.payload) || (m.Header("k") == "v") != (c.option == client.Header("k", "v")) {
					s.t.Errorf("%s: it has changed on its way", c.name)
				}
			}
		}
	})
}

func TestCompressionGoesByTheFirstSubject(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(compressing...)
	raw := rig.Greet(t, s.Addr())
	joinRaw(raw, "zstd", codec.Terms{})
	for first, want := range map[string]client.Compression{"s2": client.S2, "other": client.Uncompressed} {
		rig.Check(t, s.c.Publish(s.ctx, first, make([]byte, 1000), client.AlsoTo("zstd")))
		wantEqual(t, "first to "+first, nextCompression(t, raw), want)
	}
}

func TestCompressedAndPlainMessagesKeepTheirOrder(t *testing.T) {
	const count = 300
	s := newSite(t, engine.StoreConfig{})
	s.createTopics(compressing...)
	inboxes := []*rig.Inbox{s.subscribe("*"), rig.Subscribe(t, s.connect(client.PacketSize(100)), "*")}
	for n := range count {
		payload := append(rig.Numbered(n, []int{8, 200, 9000}[n%3]), make([]byte, []int{0, 500, 500, 20_000}[n%4])...)
		rig.Check(t, s.c.Publish(s.ctx, "s2", payload))
	}
	for _, in := range inboxes {
		wantNumbers(t, "the order", rig.Numbers(in.Await(count)), rig.Span(0, count))
	}
}

func TestTheStoreKeepsWhatATopicHasCompressed(t *testing.T) {
	const count = 50
	payload := bytes.Repeat([]byte("gannet"), 10_000)
	inEachForm(t, engine.Config{}, func(s *site) {
		s.createTopics(compressing...)
		for range count {
			rig.Check(s.t, errorOf(s.c.PublishAsync(s.ctx, "s2", payload, persistent, queued)))
		}
		rig.Check(s.t, s.c.Flush(s.ctx))
		rig.Check(s.t, s.c.SetTopic(s.ctx, client.Topic{Name: "s2"}))
	}, func(s *site) {
		if info, err := s.c.Store(s.ctx); err != nil || info.Messages != count || info.Bytes > int64(count*len(payload)/10) {
			s.t.Errorf("got %+v, %v", info, err)
		}
		for _, m := range s.subscribe("s2").Await(count) {
			if !bytes.Equal(m.Data, payload) {
				s.t.Fatal("a payload has changed")
			}
		}
	})
}
