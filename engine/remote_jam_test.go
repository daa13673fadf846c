package engine_test

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// linkFlood is enough messages of floodBytes to overfill smallOutbox and the credit of a link.
const linkFlood = 4000

func TestAFrozenFarBrokerPacesNobodyWhoHasALocalReceiver(t *testing.T) {
	b := newBridge(t, patientWithReceivers, engine.Config{})
	local := b.near.subscribe("a")
	b.proxy.Silence()
	b.near.emit(streamed, "a", 0, linkFlood, floodBytes)
	b.near.store("a", linkFlood, linkFlood+10, 8)
	wantInAnyOrder(t, local, rig.Span(0, linkFlood+10))
	if got := countsOf(b.near.onlyLink()); got.taken != linkFlood+10 || got.owed != 10 || got.lost == 0 || got.lost+got.waiting > linkFlood {
		t.Errorf("got %+v", got)
	}
	b.cut()
	rig.Settled(t, b.near.Broker)
	b.mend()
	b.wantCrossed(rig.Span(linkFlood, linkFlood+10))
	wantEqual(t, "what waits", b.near.onlyLink().Waiting, 0)
}

func TestASlowLinkDropsByQoSAndCountsIt(t *testing.T) {
	const precious = 20
	b := newBridge(t, patientWithReceivers, patientWithReceivers)
	local, in := b.near.subscribe("a"), b.far.subscribe("b")
	b.proxy.Throttle(100 << 10)
	b.near.emit(streamed, "a", 0, linkFlood, floodBytes, client.QoS(0))
	b.near.emit(streamed, "a", linkFlood, linkFlood+precious, floodBytes)
	b.near.emit(streamed, "a", linkFlood+precious, linkFlood+precious+500, floodBytes, client.QoS(0))
	total := linkFlood + precious + 500
	b.proxy.Throttle(0)
	rig.Until(t, "each has crossed or is counted as lost", func() bool {
		return in.Len()+int(in.Lost()+b.near.onlyLink().Lost) == total && local.Len()+int(local.Lost()) == total
	})
	got, counts := rig.Numbers(in.All()), countsOf(b.near.onlyLink())
	if counts.taken != total || counts.lost == 0 || counts.waiting != 0 || !slices.IsSorted(got) {
		t.Errorf("got %+v, or they came out of order", counts)
	}
	got = slices.DeleteFunc(got, func(n int) bool { return n < linkFlood || n >= linkFlood+precious })
	wantNumbers(t, "those of QoS 3", got, rig.Span(linkFlood, linkFlood+precious))
}

func TestABurstWhoseOnlyReceiverIsFarIsPacedAndLosesNothing(t *testing.T) {
	const count = 2 * linkFlood
	b := newBridge(t, patientWithReceivers, patientWithReceivers)
	slow := stuck(t, b.far.Addr(), "b")
	done := publishAside(t, b.near.connect(), "a", count, floodBytes)
	awaitPacing(t, b.near.Broker, 1)
	slow.Resume()
	rig.Check(t, <-done)
	wantNumbers(t, "the far receiver", rig.Numbers(slow.Await(count)), rig.Span(0, count))
	b.near.awaitLinkCounts(linkCounts{taken: count})
	rig.Settled(t, b.near.Broker)
}
