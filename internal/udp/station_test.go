//go:build unix

package udp

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

// bench is a station and its clients, without sockets and on a clock of its own.
type bench struct {
	station *Station
	clients []*remote
	now     time.Duration
	batch   datagram.Batch
}

// remote is a client, and the Owner of its peer.
type remote struct {
	peer    *Peer
	session *datagram.Session
	// sent counts the station's writes to it, and received is what the station has delivered.
	sent     int
	received []byte
}

func (r *remote) Receive(frames []byte) { r.received = append(r.received, frames...) }
func (r *remote) Drained()              {}
func (r *remote) End(error)             { r.peer.Close() }

func newBench(t *testing.T, clients, size int) *bench {
	b, owners := &bench{now: time.Second}, map[*Peer]Owner{}
	b.station = NewStation(func() {}, func(p *Peer) Owner { return owners[p] })
	t.Cleanup(b.station.close)
	listener := &Listener{peers: map[netip.AddrPort]*Peer{}}
	for range clients {
		r := &remote{session: datagram.NewSession(0, size)}
		r.peer = &Peer{listener: listener, station: b.station, join: datagram.Login{Size: size}}
		r.peer.route = route{oneByOne: true, write: func(d, _ []byte) error {
			r.sent++
			_, _ = r.session.Receive(nil, d, b.now)
			return nil
		}}
		owners[r.peer], b.clients = r, append(b.clients, r)
		b.station.push(arrival{peer: r.peer})
	}
	b.collect()
	return b
}

// take returns the datagrams that a client has to send.
func (b *bench) take(r *remote) (datagrams [][]byte) {
	for batch := r.session.Send(&b.batch, b.now); len(batch) > 0; batch = r.session.Send(&b.batch, b.now) {
		datagrams = slices.AppendSeq(datagrams, slices.Chunk(slices.Clone(batch), r.peer.join.Size))
	}
	return datagrams
}

func (b *bench) pass(r *remote, datagrams [][]byte) {
	for _, d := range datagrams {
		b.station.pass(r.peer, d, len(d), 1000)
	}
}

func (b *bench) collect() {
	for first := true; first || b.station.arrivals.Front() != nil; first = false {
		b.station.Collect(b.now)
		b.station.Report(b.now)
	}
}

func TestNothingIsSentAgainWhoseReportIsWaiting(t *testing.T) {
	b := newBench(t, 3000, datagram.DefaultBytes)
	for i, r := range b.clients {
		if r.peer.Write(codec.Ping{}.Append(nil), b.now); i > 0 {
			b.pass(r, b.take(r))
		}
	}
	b.now += time.Second
	b.collect()
	if silent := b.clients[0]; silent.sent != 2 {
		t.Errorf("the client without a report was sent %d datagrams", silent.sent)
	}
	if i := slices.IndexFunc(b.clients[1:], func(r *remote) bool { return r.sent != 1 }); i >= 0 {
		t.Errorf("client %d was sent %d datagrams", i+1, b.clients[i+1].sent)
	}
}

func TestWhatIsHeldBehindGapsIsBoundedForAllPeersTogether(t *testing.T) {
	const numberAt = 27
	b := newBench(t, 12, datagram.MaxBytes)
	message := codec.AppendBare(nil, codec.NewClass(codec.Persistent, 3, 1), codec.AppendSubject(nil, "a"), make([]byte, 4000))
	greeting, stream := codec.Credit{}.Append(nil), bytes.Repeat(message, 1000)
	for _, r := range b.clients {
		r.session.Write(greeting)
		b.pass(r, b.take(r))
		r.session.Write(stream)
		datagrams := b.take(r)
		missing := datagrams[0][numberAt:][:4] // however often it is sent
		for b.pass(r, datagrams[1:]); len(datagrams) > 0; {
			b.collect()
			datagrams = slices.DeleteFunc(b.take(r), func(d []byte) bool { return bytes.Equal(d[numberAt:][:4], missing) })
			b.pass(r, datagrams)
		}
	}
	held := 0
	for _, r := range b.clients {
		held += r.peer.session.Held()
	}
	if slack := len(b.clients) * datagram.FirstWindow * datagram.MaxBytes; held < maxHeldBytes || held > maxHeldBytes+slack {
		t.Errorf("%d bytes are held", held)
	}

	b.clients[0].peer.Close()
	for _, r := range slices.Backward(b.clients[1:]) {
		for r.session.Deadline() != 0 || r.session.Unsent() > 0 {
			b.now += time.Second
			b.pass(r, b.take(r))
			b.collect()
		}
		if !bytes.Equal(r.received[len(greeting):], stream) {
			t.Fatal("a stream has changed")
		}
	}
	if b.station.heldBytes != 0 {
		t.Errorf("%d bytes still count as held", b.station.heldBytes)
	}
}
