package queue_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/queue"
)

// socket is a receiver's buffer, whose room is announced only once a lump has come or it is empty.
type socket struct {
	size, held, lump int
	// room is what the sender knows, and unannounced what has come since it was told.
	room, unannounced int
}

// drip runs a jam for a second, and returns what is read in it, and the most that is held in its second half.
func (s *socket) drip(d *queue.Drip, start time.Duration, bytesPerMillisecond int) (read, mostHeld int) {
	const step, message = 500 * time.Microsecond, 1000
	for now := start + step; now <= start+time.Second; now += step {
		if d.Due(now) {
			d.Update(s.room, 50*time.Microsecond, now, true)
		}
		for d.Room() > 0 && s.held+message <= s.size {
			d.Sent(message)
			s.held, s.room, s.unannounced = s.held+message, s.room-message, s.unannounced+message
		}
		if now > start+time.Second/2 {
			mostHeld = max(mostHeld, s.held)
		}
		n := min(s.held, bytesPerMillisecond/2)
		if s.held, read = s.held-n, read+n; s.unannounced > 0 && (s.held == 0 || s.unannounced >= s.lump) {
			s.room, s.unannounced = s.size-s.held, 0
		}
	}
	return read, mostHeld
}

func TestADripKeepsABufferShortAndItsReaderBusy(t *testing.T) {
	for name, s := range map[string]socket{
		"empty":          {size: 128 << 10, room: 128 << 10, lump: 3000},
		"full":           {size: 1 << 20, held: 1 << 20, lump: 3000},
		"seldom telling": {size: 256 << 10, room: 256 << 10, lump: 32 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			var d queue.Drip
			for second, rate := range []int{10_000, 10_000, 20_000, 5000, 10_000} {
				if second == 4 { // which it must not take for unread bytes for ever
					s.size /= 2
				}
				read, held := s.drip(&d, time.Duration(second)*time.Second, rate)
				if read < 800*rate || held > max(8*rate, 48<<10) {
					t.Errorf("in second %d, at %d bytes a millisecond, %d are read and up to %d held", second, rate, read, held)
				}
			}
		})
	}
}
