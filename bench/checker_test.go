package bench

import (
	"cmp"
	"errors"
	"testing"
)

func TestOnlyOtherSubjectsMayOvertake(t *testing.T) {
	for _, c := range []struct {
		arrivals []serial
		want     error
	}{
		{[]serial{0, 1, 3, 2, 6, 4, 5, 7}, nil},
		{[]serial{0, 1, 5, 2}, ErrReordered},
		{[]serial{0, 1, 3, 1}, ErrRepeated},
		{[]serial{0, 1, 3, 2, 3}, ErrRepeated},
	} {
		check, payload := newChecker(2, headerSize), newPayload(headerSize)
		check.subjects = 3
		var got error
		for _, number := range c.arrivals {
			if putHeader(payload, firstSerial(1)+number, unstamped); !check.inStep(payload) {
				got = cmp.Or(got, check.outOfStep(payload))
			}
		}
		if !errors.Is(got, c.want) || got == nil && check.arrived != uint64(len(c.arrivals)) {
			t.Errorf("%v: %d arrived, and got %v, want %v", c.arrivals, check.arrived, got, c.want)
		}
	}
}
