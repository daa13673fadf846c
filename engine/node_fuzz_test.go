package engine

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// deafTransport takes all that a hop writes.
type deafTransport struct{ conn *conn }

func (deafTransport) write([]byte)         {}
func (deafTransport) unsent() int          { return 0 }
func (deafTransport) closeWrite()          {}
func (t deafTransport) close()             { t.conn.closed() }
func (deafTransport) peer() netip.AddrPort { return netip.AddrPort{} }

// fuzzedPublisher is the first connection of node 1.
const fuzzedPublisher = 1<<connCountBits | 1

func hopSeeds() (toInlet, toOutlet [][]byte) {
	a, all := codec.AppendSubject(nil, "a"), codec.AppendSubject(nil, ">")
	message := func(e codec.Envelope, body string) []byte {
		if e.Class = codec.DefaultClass; !e.Split {
			e.BodyBytes = len(body)
		}
		return append(e.Append(nil), body...)
	}
	from := func(interest uint32) []byte {
		return codec.Origin{Subscription: interest, Connection: 7, ID: 1}.Append(codec.Publisher{Connection: 7}.Append(nil))
	}
	plain, split := message(codec.Envelope{Address: a}, "x"), message(codec.Envelope{Address: a, Split: true, Stream: 1, BodyBytes: 2}, "")
	reply := codec.AppendSubject(nil, string(codec.AppendRequest(codec.PrivateKey{1}.Append(nil), 1)))
	toInlet = [][]byte{
		slices.Concat(from(0), plain, plain, codec.Standing{Connection: 7, Healthy: true}.Append(nil), codec.Standing{Connection: 7, Gone: true}.Append(nil)),
		slices.Concat(from(1), codec.Via{Source: all}.Append(nil), message(codec.Envelope{Address: a, Original: a, TTL: time.Second, HeaderBytes: 4}, "\x01k\x00\x00")),
		slices.Concat(from(0), split, codec.AppendPackets(nil, 1, 0, []byte("xy"), 1), split, codec.Abort{Stream: 1}.Append(nil), split),
		slices.Concat(from(9), plain, message(codec.Envelope{Address: reply}, "x"), codec.OK{}.Append(nil)),
		slices.Concat(codec.Loss{Subscription: 1, Dropped: 1}.Append(nil), codec.Setback{Interest: 1, Request: 1}.Append(nil), plain),
	}
	interest := func(i codec.Interest) []byte { return i.Append(nil) }
	toOutlet = [][]byte{
		slices.Concat(interest(codec.Interest{ID: 1, Pattern: a}), interest(codec.Interest{ID: 1, Pattern: all, Guarded: true}), codec.Ping{}.Append(nil)),
		slices.Concat(interest(codec.Interest{ID: 1, Pattern: a, Tail: true}), interest(codec.Interest{ID: 2, Pattern: a, Ordered: true}), codec.Withdraw{Interest: 2}.Append(nil)),
		slices.Concat(interest(codec.Interest{ID: 1, Pattern: a, Team: "t"}), interest(codec.Interest{ID: 2, Key: codec.PrivateKey{1}}), codec.Pressure{Level: 99}.Append(nil)),
		slices.Concat(interest(codec.Interest{ID: 1, Pattern: a}), codec.Credit{Window: 1 << 20}.Append(nil), codec.Hold{Connection: fuzzedPublisher, Address: a, Pace: codec.Pace{Priority: 1, Patterns: a}}.Append(nil)),
		slices.Concat(interest(codec.Interest{ID: 1, Pattern: a}), codec.AppendClosing(nil), codec.Coded(errShutDown).Append(nil, 0)),
	}
	return toInlet, toOutlet
}

// FuzzHop gives any bytes to either end of a hop, twice, while a client publishes and
// subscribes. Once the hop has ended, nothing must be left of it.
func FuzzHop(f *testing.F) {
	toInlet, toOutlet := hopSeeds()
	for i, seed := range slices.Concat(toInlet, toOutlet) {
		f.Add(seed, uint8(40), i < len(toInlet))
	}
	b, c := startFuzzedNode(f)
	f.Fuzz(func(t *testing.T, input []byte, cut uint8, isInlet bool) {
		h := b.nodes.newHop(&mesh.Conn{Peer: 2})
		if isInlet {
			newInlet(h)
		} else {
			newOutlet(h)
		}
		end, first := h.conn, min(int(cut), len(input))
		end.loop.call(func(*loop) { end.open(deafTransport{end}) })
		for _, read := range [][]byte{input[:first], input[first:], input} {
			end.loop.call(func(*loop) { end.receive(slices.Clone(read)) })
			// These are never paced. They fail while a SETBACK has the client connect again.
			_ = c.Publish(t.Context(), "a", nil, client.QoS(2))
			_ = c.Publish(t.Context(), "a", make([]byte, 4000), client.QoS(2), client.Any())
			_ = c.Flush(t.Context())
		}
		end.loop.call(func(*loop) {
			if end.state != closed {
				end.hangUp()
			}
		})
		awaitNoTraceOfHop(t, b)
	})
}

func startFuzzedNode(f *testing.F) (*Broker, *client.Conn) {
	check := func(err error) {
		if err != nil {
			f.Fatal(err)
		}
	}
	b, err := Start(Config{Listen: "127.0.0.1:0", Loops: 2, Store: StoreConfig{Dir: f.TempDir()}, Cluster: ClusterConfig{Listen: "127.0.0.1:0", Topology: codec.Replicated}})
	check(err)
	f.Cleanup(func() { check(b.Close()) })
	c, err := client.Connect(f.Context(), b.Addr())
	check(err)
	f.Cleanup(func() { _ = c.Close() }) // it may be between two connections
	_, err = c.Subscribe(f.Context(), ">", func(*client.Message) error { return nil })
	check(err)
	return b, c
}

func awaitNoTraceOfHop(t *testing.T, b *Broker) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		s, receivers := b.Stats(), 0
		b.loops[0].call(func(l *loop) {
			namespace := b.table.Open(codec.Namespace{})
			found, _ := l.routes.Lookup(namespace, codec.AppendSubject(nil, "a"))
			receivers = len(found.Buckets)
			l.unlockRoutes()
			b.table.Close(namespace)
		})
		if s.Offered != s.Delivered+s.Dropped+s.Expired+s.Waiting || b.tails.Load() != 0 {
			t.Fatalf("the counts do not add up: %+v, with %d tails", s, b.tails.Load())
		}
		if receivers == 1 && s.Jammed+s.Paced+s.OutboxBytes+s.UnfinishedBytes == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("there are %d buckets, and %+v", receivers, s)
		}
	}
}
