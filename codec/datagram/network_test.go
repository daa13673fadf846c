package datagram_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
)

const delay = time.Millisecond

// weather is the chances of what a network does to a datagram.
type weather struct{ loss, repeat, lateness float64 }

// network joins two sessions, on a clock of its own.
type network struct {
	t testing.TB
	weather
	random *rand.Rand
	size   int
	now    time.Duration
	ends   [2]*datagram.Session
	// streams is what each end has delivered, and sent how many datagrams it has sent.
	streams [2][]byte
	sent    [2]int
	flying  []parcel
	batch   datagram.Batch
}

type parcel struct {
	to       int
	due      time.Duration
	datagram []byte
}

func newNetwork(t testing.TB, seed uint64, size int, w weather) *network {
	n := &network{t: t, weather: w, random: rand.New(rand.NewPCG(seed, 0)), size: size, now: time.Second}
	secret := datagram.Secret(n.random.Uint64() | 0xFFFF_FF00) // so that the numbers soon wrap round
	for i := range n.ends {
		n.ends[i] = datagram.NewSession(secret, size)
		n.ends[i].SetWindow(1000)
	}
	return n
}

// take returns the datagrams that an end has to send.
func (n *network) take(from int) (datagrams [][]byte) {
	for {
		batch := n.ends[from].Send(&n.batch, n.now)
		if len(batch) == 0 {
			n.sent[from] += len(datagrams)
			return datagrams
		}
		datagrams = slices.AppendSeq(datagrams, slices.Chunk(slices.Clone(batch), n.size))
	}
}

// give has datagrams arrive, and returns the frames that they let through.
func (n *network) give(to int, datagrams ...[]byte) []byte {
	start := len(n.streams[to])
	for _, d := range datagrams {
		var err error
		if n.streams[to], err = n.ends[to].Receive(n.streams[to], d, n.now); err != nil {
			n.t.Fatal(err)
		}
	}
	return n.streams[to][start:]
}

func (n *network) chance(p float64) bool { return n.random.Float64() < p }

func (n *network) launch(from int) {
	for _, d := range n.take(from) {
		for again := true; again; again = n.chance(n.repeat) {
			p := parcel{1 - from, n.now + delay, d}
			if n.chance(n.lateness) {
				p.due += time.Duration(n.random.Int64N(int64(20 * delay)))
			}
			if !n.chance(n.loss) {
				n.flying = append(n.flying, p)
			}
		}
	}
}

// step lets one delay pass, and reports whether anything is left to do.
func (n *network) step() bool {
	n.launch(0)
	n.launch(1)
	n.now += delay
	arrived := false
	n.flying = slices.DeleteFunc(n.flying, func(p parcel) bool {
		if p.due <= n.now {
			n.give(p.to, p.datagram)
			arrived = true
		}
		return p.due <= n.now
	})
	return arrived || len(n.flying) > 0 || n.ends[0].Deadline() != 0 || n.ends[1].Deadline() != 0
}

func (n *network) settle() {
	for end := n.now + time.Hour; n.step(); {
		if n.now > end {
			n.t.Fatal("the sessions do not come to rest")
		}
	}
}
