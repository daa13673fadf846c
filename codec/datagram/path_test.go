package datagram_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

func TestLossesDoNotHoldUpATrickle(t *testing.T) {
	n := greeted(t)
	for round := range 20 {
		for i := range 12 {
			datagrams := n.say(bare(codec.DefaultClass, 128))
			if n.ends[0].Unsent() > 0 {
				t.Fatalf("message %d of round %d waits", i, round)
			}
			if i != 5 {
				n.give(1, datagrams...)
			}
		}
		n.now += delay
		n.give(0, n.take(1)...)
	}
}

func TestSmallDatagramsKeepWithinTheReceiversWindow(t *testing.T) {
	n := greeted(t)
	n.ends[1].SetWindow(20)
	var got []int
	for range 3 {
		var datagrams [][]byte
		for n.ends[0].Unsent() == 0 {
			datagrams = append(datagrams, n.say(bare(codec.DefaultClass, 1))...)
		}
		n.give(1, datagrams...)
		n.give(0, n.take(1)...)
		rest := n.take(0)
		n.give(1, rest...)
		n.give(0, n.take(1)...)
		got = append(got, len(datagrams))
	}
	if !slices.Equal(got, []int{datagram.FirstWindow, 20, 20}) {
		t.Fatalf("the rounds had %v datagrams", got)
	}
}

func TestASenderLearnsThatThePathHasGrownLonger(t *testing.T) {
	n := greeted(t)
	var datagrams [][]byte
	for range 5 {
		datagrams = n.say(bare(codec.DefaultClass, 1))
		for end := n.now + 100*time.Millisecond; n.now < end; n.now += delay {
			datagrams = append(datagrams, n.take(0)...)
		}
		for _, d := range datagrams {
			n.give(1, d)
			n.give(0, n.take(1)...)
		}
	}
	if len(datagrams) != 1 {
		t.Fatalf("a message still takes %d datagrams", len(datagrams))
	}
}
