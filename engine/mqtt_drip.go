package engine

import (
	"math"
	"time"

	"github.com/gannetmq/gannet/queue"
)

// No message can overtake what is in a receiver's own socket. So while a client gets urgent
// messages among others, the others are sent only as fast as it reads.
const (
	// urgencyMemory is how long after an urgent message another is expected.
	urgencyMemory = 10 * time.Second
	// lastingJam is how far behind a receiver is once the drip may slow down to learn about it.
	lastingJam = 2 * jamTick
)

// dripping is a connection's part in that.
type dripping struct {
	// drip is nil while all messages have the top priority, which was last sent at topAt.
	drip  *queue.Drip
	top   uint8
	topAt queue.Time
}

// roomFor returns how many bytes of some priority may be sent now.
func (m *mqttConn) roomFor(priority uint8) int {
	c, l := m.conn, m.conn.loop
	if l.now-m.topAt >= urgencyMemory {
		m.dripping = dripping{}
	}
	if priority >= m.top {
		m.top, m.topAt = priority, l.now
		return math.MaxInt
	}
	if m.drip == nil {
		m.drip = new(queue.Drip)
	}
	if m.drip.Due(l.now) {
		room, roundTrip, _ := peerRoom(m.stream.socket.Fd()) // if it fails, the peer has left
		if c.out != nil {
			room -= len(c.out.B)
		}
		m.drip.Update(room, roundTrip, l.now, c.jam != nil && c.jam.behind >= lastingJam)
	}
	return m.drip.Room()
}

// sendDripping is sendRun, as far as there is room for the run's priority. It reports whether there was any.
func (m *mqttConn) sendDripping(run queue.Run, t *tag) (frames []byte, count int32, hadRoom bool) {
	room, all := m.roomFor(uint8(run.Class.Priority())), run.Count
	if room > 0 {
		run.Frames, run.Count = run.Prefix(room)
		if frames, count = m.sendRun(&run, t); count > 0 && m.drip != nil {
			m.drip.Sent(len(frames) + int(run.SplitBytes))
		}
	}
	if room <= 0 || run.Count < all {
		m.conn.loop.tickWithin(fullSocketTick)
	}
	return frames, count, room > 0
}
