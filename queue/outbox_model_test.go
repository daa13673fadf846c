package queue_test

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// runOverheadBytes is what an outbox counts for a run besides its messages.
const runOverheadBytes = 128

// waiting is one message in the model.
type waiting struct {
	id, run           int
	class             codec.Class
	arrival, deadline queue.Time
	frameBytes        int
	splitBytes        int
	unwanted          bool

	// The progress of a split message.
	begun, announced bool
	sentBytes        int
}

// departure is how a message left.
type departure struct {
	id   int
	fate queue.Fate
}

// model is the rules of an Outbox, on a list of single messages in arrival order.
type model struct {
	limitBytes int
	patience   queue.Time
	messages   []*waiting
	abortsOwed int
	heldBack   int
	departures []departure
}

func (w *waiting) fate(now queue.Time) queue.Fate {
	switch {
	case w.unwanted:
		return queue.Dropped
	case w.deadline != 0 && w.deadline <= now:
		return queue.Expired
	}
	return queue.Sent
}

func begun(w *waiting) bool      { return w.begun }
func persistent(w *waiting) bool { return w.class.Persistent() }

// Only these count towards the outbox's size, and can be dropped for room.
func sheddable(w *waiting) bool { return !persistent(w) && !w.begun }
func abortable(w *waiting) bool { return !persistent(w) && w.begun }

func (m *model) where(keep func(*waiting) bool) []*waiting {
	return slices.DeleteFunc(slices.Clone(m.messages), func(w *waiting) bool { return !keep(w) })
}

func (m *model) leave(w *waiting, fate queue.Fate) {
	m.messages = m.where(func(other *waiting) bool { return other != w })
	m.departures = append(m.departures, departure{w.id, fate})
	if w.announced && fate != queue.Sent {
		m.abortsOwed++
	}
}

// size returns the outbox's Bytes for priorities from lowest up.
func (m *model) size(lowest int) (bytes int) {
	runs := map[int]bool{}
	for _, w := range m.where(sheddable) {
		if w.class.Priority() >= lowest {
			runs[w.run] = true
			bytes += w.frameBytes + min(w.splitBytes, m.limitBytes/2)
		}
	}
	return bytes + len(runs)*runOverheadBytes
}

func (m *model) held() int {
	held := m.size(codec.MinPriority)
	for _, w := range m.where(sheddable) {
		held += max(w.splitBytes-m.limitBytes/2, 0)
	}
	for _, w := range m.where(abortable) {
		held += w.splitBytes
	}
	return held
}

func (m *model) persistentBytes() (bytes int) {
	runs := map[int]bool{}
	for _, w := range m.where(persistent) {
		if bytes += w.splitBytes; !w.begun {
			runs[w.run] = true
			bytes += w.frameBytes
		}
	}
	return bytes + len(runs)*runOverheadBytes
}

// mayLeave spares from being held back what is persistent or half sent.
func (m *model) mayLeave(w *waiting) bool {
	return w.class.Priority() > m.heldBack || persistent(w) || w.begun
}

func (m *model) ready() bool { return len(m.where(m.mayLeave))+m.abortsOwed > 0 }

// next returns the message whose turn it is: the oldest while nothing has waited long,
// is half sent or would be held back, else the oldest of the highest priority that may leave.
func (m *model) next(now queue.Time) *waiting {
	// What is half sent may have overtaken a message of its priority that was held back.
	urgent := slices.MaxFunc(slices.Concat(m.where(begun), m.where(m.mayLeave)), func(a, b *waiting) int { return a.class.Priority() - b.class.Priority() })
	idle := len(m.where(begun)) == 0 && m.heldBack == 0
	if idle && now-m.messages[0].arrival < queue.JamTime {
		return m.messages[0]
	}
	// Among persistent messages, the one that is half sent goes first for longer, or else the oldest.
	first := m.where(persistent)
	if !idle {
		first = m.where(begun)
		slices.SortFunc(first, func(a, b *waiting) int { return b.class.Priority() - a.class.Priority() })
	}
	if len(first) > 0 && persistent(first[0]) && persistent(urgent) && first[0].splitBytes <= queue.PatientBytes && now-first[0].arrival < m.patience {
		return first[0]
	}
	return urgent
}

// fill returns how many bytes were sent.
func (m *model) fill(room, packetBytes int, now queue.Time) (sent int) {
	for sent < room && m.ready() {
		if m.abortsOwed > 0 {
			m.abortsOwed--
			sent += len(codec.Abort{}.Append(nil))
		} else {
			sent += m.send(m.next(now), room-sent, packetBytes, now)
		}
	}
	return sent
}

// send takes one step with w, and with the rest of its run as far as there is room.
func (m *model) send(w *waiting, room, packetBytes int, now queue.Time) (sent int) {
	switch fate := w.fate(now); {
	case fate != queue.Sent || w.splitBytes == 0:
		for _, next := range m.where(func(other *waiting) bool { return other.run == w.run }) {
			if sent >= room {
				break
			}
			if m.leave(next, fate); fate == queue.Sent {
				sent += next.frameBytes
			}
		}
	case !w.begun:
		w.begun = true
	case !w.announced:
		w.announced, w.sentBytes, sent = true, 0, w.frameBytes
	default:
		n := min(packetBytes, w.splitBytes-w.sentBytes)
		if w.sentBytes += n; w.sentBytes == w.splitBytes {
			m.leave(w, queue.Sent)
		}
		sent = codec.PacketHeadBytes + n
	}
	return sent
}

// leastValuable returns the first of those with the lowest QoS and, within it, priority.
func leastValuable(messages []*waiting) *waiting {
	return slices.MinFunc(messages, func(a, b *waiting) int {
		return cmp.Or(a.class.QoS()-b.class.QoS(), a.class.Priority()-b.class.Priority())
	})
}

func (m *model) shed(targetBytes, sparedQoS int) bool {
	for m.size(codec.MinPriority) > targetBytes {
		victim := leastValuable(m.where(sheddable))
		if victim.class.QoS() >= sparedQoS {
			return false
		}
		m.leave(victim, queue.Dropped)
	}
	return true
}

func (m *model) trim(targetBytes int) {
	for m.held() > targetBytes {
		m.leave(leastValuable(slices.Concat(m.where(sheddable), m.where(abortable))), queue.Dropped)
	}
}

func (m *model) sweep(now queue.Time) {
	for _, w := range m.where(func(w *waiting) bool { return w.fate(now) != queue.Sent }) {
		m.leave(w, w.fate(now))
	}
}

func (m *model) rewind() {
	m.abortsOwed = 0
	for _, w := range m.messages {
		w.announced = false
	}
}
