//go:build !race

package datagram_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestASessionAllocatesNothing(t *testing.T) {
	n := greeted(t)
	split := codec.Envelope{Address: subject, Class: codec.DefaultClass, Split: true, BodyBytes: 9000}
	frames := slices.Concat(
		codec.Origin{ID: 1<<63 | 1}.Append(nil), bytes.Repeat(bare(codec.DefaultClass, 128), 1000),
		codec.AppendPackets(split.Append(nil), 0, 0, make([]byte, split.BodyBytes), codec.DefaultPacketBytes),
		codec.Origin{ID: 1}.Append(nil), bare(persistent, 3000), codec.Credit{}.Append(nil),
	)
	carry := func(from int) {
		for batch := n.ends[from].Send(&n.batch, n.now); len(batch) > 0; batch = n.ends[from].Send(&n.batch, n.now) {
			for d := range slices.Chunk(batch, n.size) {
				n.give(1-from, d)
			}
		}
	}
	exchange := func() {
		n.streams[1] = n.streams[1][:0]
		for n.ends[0].Write(frames); n.ends[0].Unsent() > 0; carry(1) {
			carry(0)
		}
	}
	for range 8 { // fills the pools
		exchange()
	}
	if allocations := testing.AllocsPerRun(100, exchange); allocations != 0 || !bytes.Equal(n.streams[1], frames) {
		t.Errorf("%v allocations, for %d of %d bytes", allocations, len(n.streams[1]), len(frames))
	}
}
