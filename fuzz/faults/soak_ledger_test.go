//go:build system

package faults

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// Message n of a ledger is on subject n%columns.
const columns = 8

// ledger checks messages as they come, and remembers only those that are ahead of a gap.
type ledger struct {
	name      string
	confirmed *atomic.Int64
	// exclusive says that there is one receiver. Several finish in any order, and until calm, may each get a message.
	exclusive bool
	calm      *atomic.Bool

	mu sync.Mutex
	// rows counts, for each subject, the messages before the first gap.
	rows             [columns]int
	ahead            map[int]bool
	entered, repeats int
}

func (l *ledger) enter(payload []byte) breach {
	if !isNumbered(payload) {
		return garbled
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	n := rig.Number(payload)
	column := n % columns
	next := func() int { return l.rows[column]*columns + column }
	if n < next() || l.ahead[n] {
		if l.repeats++; l.exclusive || l.calm.Load() {
			return repeated
		}
		return ""
	}
	if l.ahead == nil {
		l.ahead = map[int]bool{}
	}
	early := n > next()
	l.entered++
	for l.ahead[n] = true; l.ahead[next()]; l.rows[column]++ {
		delete(l.ahead, next())
	}
	if early && l.exclusive {
		return disordered
	}
	return ""
}

// missing is "" if exactly the confirmed messages have come.
func (l *ledger) missing() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if confirmed := int(l.confirmed.Load()); confirmed == 0 || l.entered != confirmed || len(l.ahead) > 0 {
		return fmt.Sprintf("%s: %d of %d confirmed messages have come; before a gap, by subject: %v", l.name, l.entered, confirmed, l.rows)
	}
	return ""
}

func TestLedgerFindsEachBreach(t *testing.T) {
	l := &ledger{confirmed: new(atomic.Int64), exclusive: true}
	l.confirmed.Store(3)
	for _, c := range []struct {
		payload []byte
		want    breach
	}{
		{rig.Numbered(0, 16), ""},
		{rig.Numbered(1, 16), ""},
		{rig.Numbered(0, 16), repeated},
		{rig.Numbered(2*columns, 16), disordered},
		{make([]byte, 16), garbled},
	} {
		if got := l.enter(c.payload); got != c.want {
			t.Errorf("%x: found %q, want %q", c.payload, got, c.want)
		}
	}
	if l.missing() == "" {
		t.Error("a gap is not found")
	}
}
