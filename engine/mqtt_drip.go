package engine

import (
	"math"
	"time"

	"github.com/gannetmq/gannet/queue"
)

// No message can overtake what is in a receiver's own socket, which a jam fills. So while a jam
// has urgent messages among others, the others are sent only as fast as the receiver reads.
const (
	// dripAfter is how far behind a receiver must be for that.
	dripAfter = 2 * jamTick
	// urgencyMemory is how long after an urgent message another is expected.
	urgencyMemory = 10 * time.Second
)

// dripping is a jam's part in that.
type dripping struct {
	queue.Drip
	// top is the highest priority that has lately been sent, last at topAt.
	top   int
	topAt queue.Time
}

// roomFor returns how many bytes of some priority may be sent now.
func (m *mqttConn) roomFor(priority int) int {
	c, l := m.conn, m.conn.loop
	d := &c.jam.dripping
	if priority >= d.top || l.now-d.topAt >= urgencyMemory {
		d.top, d.topAt = priority, l.now
	}
	if priority == d.top || c.jam.behind < dripAfter {
		return math.MaxInt
	}
	if d.Due(l.now) {
		room, roundTrip, _ := peerRoom(m.stream.socket.Fd()) // if it fails, the peer has left
		if c.out != nil {
			room -= len(c.out.B)
		}
		d.Update(room, roundTrip, l.now)
	}
	l.tickWithin(fullSocketTick)
	return d.Room()
}
