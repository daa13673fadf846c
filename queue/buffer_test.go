package queue_test

import (
	"bytes"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/queue"
)

func TestTakeWastesAtMostAFifthAndMetersIt(t *testing.T) {
	for n := 0; n < 1<<20; n += 1 + n/50 {
		var meter queue.Meter
		b := meter.Take(n)
		if len(b.B) != 0 || b.Room() < n || b.Room() > max(64, n+n/4) || int(meter) < b.Room() {
			t.Fatalf("for %d bytes: length %d, room %d, metered %d", n, len(b.B), b.Room(), meter)
		}
		b.B = append(b.B, 1)
		if meter.Release(b); meter != 0 {
			t.Fatalf("for %d bytes: %d are still metered", n, meter)
		}
	}
}

func TestTheLastOwnerGivesABufferBack(t *testing.T) {
	var meter queue.Meter
	b := meter.Copy([]byte("shared"))
	taken := meter
	if !b.Retain().Shared() {
		t.Error("a buffer with two owners is not shared")
	}
	if meter.Release(b); b.Shared() || meter != taken || string(b.B) != "shared" {
		t.Errorf("with one owner left: shared %v, metered %d of %d, holds %q", b.Shared(), meter, taken, b.B)
	}
	if meter.Release(b); meter != 0 {
		t.Errorf("%d bytes are still metered", meter)
	}
}

func TestOwnersOnManyGoroutinesGiveAChainBackOnce(t *testing.T) {
	var meters [8]queue.Meter
	for range 200 {
		b := meters[0].Take(100)
		b.Next = meters[0].Take(5000)
		for range len(meters) - 1 {
			b.Retain()
		}
		var owners sync.WaitGroup
		for i := range meters {
			owners.Go(func() { meters[i].Release(b) })
		}
		owners.Wait()
	}
	var sum queue.Meter
	for _, meter := range meters {
		sum += meter
	}
	if sum != 0 {
		t.Errorf("the meters add up to %d", sum)
	}
}

func TestGrowKeepsTheBytes(t *testing.T) {
	var meter queue.Meter
	b := meter.Grow(nil, 4)
	b.B = append(b.B, "kept"...)
	if meter.Grow(b, cap(b.B)) != b {
		t.Error("a buffer that was large enough was replaced")
	}
	if b = meter.Grow(b, 1000); string(b.B) != "kept" || cap(b.B) < 1000 {
		t.Errorf("got %q with capacity %d", b.B, cap(b.B))
	}
	if meter.Release(b); meter != 0 {
		t.Errorf("%d bytes are still metered", meter)
	}
}

// patterned returns bytes that depend on the seed and their place.
func patterned(seed, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(seed + i + i/251)
	}
	return data
}

func TestAChainReadsBackWhatWasAppended(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			meter queue.Meter
			chain queue.Chain
			got   []byte
		)
		want := patterned(0, rapid.IntRange(1, 200_000).Draw(t, "size"))
		piece := func(left int) int { return min(left, rapid.IntRange(1+left/50, 9000).Draw(t, "piece")) }
		for rest := want; len(rest) > 0; {
			n := piece(len(rest))
			chain.Append(&meter, rest[:n], len(want))
			rest = rest[n:]
		}
		skipped := rapid.IntRange(0, len(want)).Draw(t, "skipped")
		chain.First.Skip(skipped)
		want = want[skipped:]
		for cursor := queue.NewCursor(chain.First); len(got) < len(want); {
			got = cursor.Append(got, piece(len(want)-len(got)))
		}
		if !bytes.Equal(got, want) {
			t.Fatal("the bytes differ")
		}
		if meter.Release(chain.First); meter != 0 {
			t.Fatalf("%d bytes are still metered", meter)
		}
	})
}

func TestAChainTakesMemoryAsBytesArrive(t *testing.T) {
	var (
		meter queue.Meter
		chain queue.Chain
	)
	piece := make([]byte, 100)
	for arrived := len(piece); arrived < 1<<20; arrived += len(piece) {
		chain.Append(&meter, piece, 64<<20)
		if most := min(2<<10+7*arrived, 70<<10+arrived*101/100); int(meter) > most {
			t.Fatalf("%d bytes pin %d, and may pin %d", arrived, meter, most)
		}
	}
}
