//go:build system

package faults

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const announcers = 500

func TestHugeFramesAreRefusedAtTheirLength(t *testing.T) {
	t.Parallel()
	for _, r := range announce(t, []byte{0xFF, 0xFF}, codec.CodeMalformed) {
		if frame := r.Next(); frame != nil {
			t.Fatalf("got %x, want the connection closed", frame)
		}
	}
}

func TestOversizeMessagesAreRefusedBeforeTheirFirstPacket(t *testing.T) {
	t.Parallel()
	checkStillOpen(announce(t, announcement(codec.MaxPayloadBytes+1), codec.CodeTooLarge))
}

func TestLargestMessagesThatStallTakeNoMemoryAndTimeOut(t *testing.T) {
	t.Parallel()
	checkStillOpen(announce(t, append(announcement(codec.MaxPayloadBytes), firstPacket()...), codec.CodeUnfinished))
}

// announce has many connections send some bytes and no more. It checks that each
// is refused, that nothing is delivered, and that the broker's memory barely moves.
func announce(t *testing.T, frames []byte, want codec.Code) []*rig.Raw {
	t.Helper()
	broker, address := serve(t, "--unfinished-timeout", "5s")
	inbox := rig.Subscribe(t, connect(t, address), "announced")
	defer watchMemory(t, broker)()

	connections := make([]*rig.Raw, announcers)
	for i := range connections {
		connections[i] = rig.Greet(t, address)
		connections[i].Send(frames)
	}
	checkServes(t, address)
	for _, r := range connections {
		if refusal := r.AwaitError(); refusal.Code != want {
			t.Fatalf("refused with %q, want %q", refusal, want)
		}
	}

	checkComplete(t, rig.Numbers(inbox.All()), 0)
	return connections
}

// watchMemory returns a check that a broker's memory has barely moved since.
func watchMemory(t *testing.T, broker *process) (check func()) {
	t.Helper()
	resident, mapped := broker.peakResidentBytes(), broker.mappedBytes()
	return func() {
		t.Helper()
		resident, mapped := broker.peakResidentBytes()-resident, broker.mappedBytes()-mapped
		t.Logf("resident memory grew by %d KiB, and mapped memory by %d KiB", resident/kib, mapped/kib)
		// Threads' stacks are mapped too, 8 MiB each. The announcements come to 31 GiB.
		if resident > 16*mib || mapped > gib/2 {
			t.Error("want it barely to move")
		}
	}
}

func checkStillOpen(connections []*rig.Raw) {
	for _, r := range connections {
		r.Send(codec.Ping{Token: 2}.Append(nil))
		r.Await(codec.TypeOK)
	}
}

// announcement returns the frame that begins a split message.
func announcement(bodyBytes int) []byte {
	e := codec.Envelope{
		Address: codec.AppendSubject(nil, "announced"), Class: codec.DefaultClass,
		Token: 1, Split: true, Stream: 1, BodyBytes: bodyBytes,
	}
	return e.Append(nil)
}

// firstPacket returns the first packet of an announcement's message.
func firstPacket() []byte {
	return append(codec.AppendPacketHead(nil, 1, 0, kib), rig.Numbered(0, kib)...)
}
