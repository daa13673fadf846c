package relay

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestOnlyAPartOnOtherSubjectsOvertakesInLine(t *testing.T) {
	b, first, second := newBench(), new(parts), new(parts)
	for n, p := range []pending{
		{subjects: []string{"a"}, behind: first},
		{subjects: []string{"b", "c"}},
		{IsCopy: true},
		{subjects: []string{"b", "a"}},
		{IsCopy: true},
		{subjects: []string{"b"}},
		{Sender: 1},
		{Sender: 1, subjects: []string{"d"}},
		{Sender: 2, subjects: []string{"e"}},
		{Sender: 2, subjects: []string{"f"}, behind: second},
	} {
		p.Instance, p.Next = codec.Instance{1}, uint64(n)
		b.enqueue(0, &p)
	}
	wantSent := func(want ...uint64) {
		t.Helper()
		var got []uint64
		b.flush()
		for place := range b.stay.sent {
			got = append(got, b.stay.pendings.at(place).Next)
		}
		if !slices.Equal(got, want) {
			t.Errorf("sent %v, want %v", got, want)
		}
	}
	wantSent(1, 2, 8)
	second.concluded, second.ID = 1, 8
	wantSent(1, 2, 8, 9)
	first.concluded, first.ID = 1, 7
	wantSent(1, 2, 8, 9, 0, 3, 4, 5, 6, 7)
}
