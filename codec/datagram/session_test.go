package datagram_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

// greeted returns a network without faults, whose ends have had their first CREDIT.
func greeted(t testing.TB) *network {
	n := newNetwork(t, 1, datagram.DefaultBytes, weather{})
	for _, end := range n.ends {
		end.Write(codec.Credit{}.Append(nil))
	}
	n.settle()
	return n
}

// say writes at end 0, and returns the datagrams.
func (n *network) say(frames []byte) [][]byte {
	n.ends[0].Write(frames)
	return n.take(0)
}

func bare(class codec.Class, size int) []byte {
	return codec.AppendBare(nil, class, subject, make([]byte, size))
}

func expect(t *testing.T, got []byte, want ...[]byte) {
	t.Helper()
	if !bytes.Equal(got, slices.Concat(want...)) {
		t.Fatalf("got % x, and not % x", got, want)
	}
}

func TestOnlyLooseMessagesAndTheLimitPassAGap(t *testing.T) {
	n := greeted(t)
	loose, stored, credit := bare(codec.DefaultClass, 1), bare(persistent, 2), codec.Credit{Consumed: 30, Window: 100}.Append(nil)
	first, second := n.say(slices.Concat(credit, loose)), n.say(slices.Concat(stored, loose))

	expect(t, n.give(1, second...), loose, codec.Credit{Window: 130}.Append(nil))
	expect(t, n.give(1, first...), credit, codec.Patch{Bytes: uint32(len(loose))}.Append(nil), codec.Lost{Count: 1}.Append(nil), stored)
	expect(t, n.give(1, slices.Concat(first, second)...))
}

func TestNothingOvertakesTheGreeting(t *testing.T) {
	n := newNetwork(t, 1, datagram.DefaultBytes, weather{})
	welcome, credit := codec.Welcome{Connection: 1}.Append(nil), codec.Credit{Window: 100}.Append(nil)
	n.say(welcome)
	expect(t, n.give(1, n.say(credit)...))
	n.settle()
	expect(t, n.streams[1], welcome, credit)
}

func TestSmallMessagesShareDatagramsAndLeaveAtOnce(t *testing.T) {
	n := greeted(t)
	eight := bytes.Repeat(bare(codec.DefaultClass, 128), 8)
	datagrams := n.say(bytes.Repeat(eight, 5))
	if len(datagrams) != 5 {
		t.Fatalf("40 messages took %d datagrams", len(datagrams))
	}
	expect(t, n.give(1, datagrams[3]), eight)
}

func TestASlowReceiverLosesNothingToTimeouts(t *testing.T) {
	n := greeted(t)
	frames := bytes.Repeat(bare(codec.DefaultClass, 128), 64)
	waiting := n.say(frames)
	for end := n.now + 5*time.Second; n.now < end; n.now = n.ends[0].Deadline() {
		waiting = append(waiting, n.take(0)...)
	}
	if probes := len(waiting) - 8; probes < 5 || probes > 12 {
		t.Fatalf("%d probes in 5 s", probes)
	}
	expect(t, n.give(1, waiting...), frames)
}

// rounds keeps end 0 busy, and returns how many datagrams it sends in each round trip.
func (n *network) rounds(count int, arrives func(round, i int) bool) (sent []int) {
	n.ends[0].Write(bytes.Repeat(bare(codec.DefaultClass, 128), 50_000))
	for round := range count {
		datagrams := n.take(0)
		for i, d := range datagrams {
			if arrives(round, i) {
				n.give(1, d)
			}
		}
		n.now += delay
		n.give(0, n.take(1)...)
		sent = append(sent, len(datagrams))
	}
	return sent
}

func TestTheWindowDoublesUpToTheReceiversAndHalvesOnLoss(t *testing.T) {
	n := greeted(t)
	n.ends[1].SetWindow(60)
	got := n.rounds(8, func(round, i int) bool { return round != 5 || i%10 != 0 })
	if want := []int{16, 32, 60, 60, 60, 60, 30, 31}; !slices.Equal(got, want) {
		t.Fatalf("the rounds had %v datagrams", got)
	}
}

func TestASenderStartsSlowlyAfterARest(t *testing.T) {
	n := greeted(t)
	n.rounds(4, func(int, int) bool { return true })
	n.settle()
	n.now += 2 * datagram.RestTime
	if got := n.rounds(1, func(int, int) bool { return true }); got[0] != datagram.FirstWindow {
		t.Fatalf("it sent %d datagrams at once", got[0])
	}
}

func TestADatagramWithoutTheSecretDoesNothing(t *testing.T) {
	n := greeted(t)
	ping := codec.Ping{Token: 1}.Append(nil)
	genuine := n.say(ping)[0]
	_, secret := datagram.Label(genuine)
	forged := slices.Clone(genuine)
	forged[5] ^= 1
	expect(t, n.give(1, forged, datagram.AppendClose(nil, secret+1)))
	expect(t, slices.Concat(n.take(1)...))
	expect(t, n.give(1, genuine), ping)
	if _, err := n.ends[1].Receive(nil, datagram.AppendClose(nil, secret), n.now); !errors.Is(err, io.EOF) {
		t.Fatalf("CLOSE gave %v", err)
	}
}

func TestBadStreamsAreRefusedByTheReceiver(t *testing.T) {
	for stream, want := range map[string]codec.Code{
		"GET / HTTP/1.1\r\n":                      codec.CodeMalformed,
		"\xFF\xFF":                                codec.CodeMalformed,
		string(codec.Lost{Count: 1}.Append(nil)):  codec.CodeProtocol,
		string(codec.Patch{Bytes: 1}.Append(nil)): codec.CodeProtocol,
	} {
		n := greeted(t)
		if _, err := n.ends[1].Receive(nil, n.say([]byte(stream))[0], n.now); !errors.Is(err, want) {
			t.Errorf("%q gave %v", stream, err)
		}
	}
}
