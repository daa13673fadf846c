package store_test

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// sequences is the numbers that senders use in a lane: few, so that they resend and leave gaps.
const sequences = 24

var (
	instances   = []codec.Instance{{}, {1, 1}, {2, 2}}
	senderLanes = []int{0, 1, codec.MaxPriority}
)

func (h *history) message() message {
	m := message{
		subjects: h.some(subjects), priority: pick(h, 1, 1, 2, 15), payload: pick(h, 1, 20, 300),
		toAny: h.oneIn(3), hold: h.oneIn(3), split: h.oneIn(5),
		key: pick(h, "", "", "k", "l"), notify: pick(h, "", "", "n", "a"), ttl: pick(h, 0, 0, time.Millisecond, 90*time.Millisecond, codec.MaxTTL),
	}
	m.assurance = pick(h, 0, 0, 0, codec.AtMostOnce, codec.ExactlyOnce)
	if m.retain = !m.toAny && h.oneIn(2); m.retain && h.oneIn(4) {
		m.payload, m.split = 0, false
	}
	if h.oneIn(6) { // from another broker
		return m.crossed(pick(h, subjects...))
	}
	return m
}

func (h *history) publish() {
	messages := h.publishSome(1+h.random(5), pick(h, instances...))
	for first := h.model.nextID - uint64(len(messages)); h.oneIn(4); {
		from := h.random(len(messages))
		h.publishCopies(first+uint64(from), messages[from:from+1+h.random(len(messages)-from)])
	}
}

func (h *history) head() *store.Publish {
	return &store.Publish{
		Number: h.model.nextNumber + pick[uint64](h, 0, 0, 0, 2), ID: max(h.model.nextID, idAt(h.now)),
		TTL: pick(h, 200*time.Millisecond, time.Hour), KeyWindow: pick(h, 150*time.Millisecond, 150*time.Millisecond, 20*time.Millisecond),
		Space: h.space(), Heard: h.oneIn(3),
	}
}

func (h *history) publishSome(n int, from codec.Instance) []message {
	p, next, lane := h.head(), h.random(sequences), pick(h, 0, pick(h, senderLanes...))
	p.User, p.Instance, p.Notices = []byte(pick(h, "u", "u", "v")), from, pick(h, 0, 0, 1, 3)
	p.Next, p.Floor = codec.InLane(lane, uint64(next)), codec.InLane(lane, uint64(h.random(next/2+1)))
	messages := []message{h.message()}
	for len(messages) < n {
		messages = append(messages, pick(h, h.message, func() message { return messages[len(messages)-1] })())
	}
	for place, offset := 1, 0; place < len(messages); place++ {
		offset += pick(h, 1, 1, 1, 1, 1, 1, 1, 1, 2, 4)
		p.Offsets = p.Offsets.Append(place, uint64(offset), 1)
	}
	if n == 1 && h.oneIn(2) {
		p.Alias = pick[uint64](h, 0, 77)
		for range messages[0].subjects {
			p.Terms = p.Terms.Append(store.Terms{TTL: pick(h, 0, 60*time.Millisecond, 2*time.Hour), Waits: h.oneIn(2)})
		}
	}
	h.commitMessages(p, messages)
	return messages
}

// publishCopies is what a link makes of the messages from an ID on.
func (h *history) publishCopies(id uint64, sources []message) {
	p, target := h.head(), pick(h, subjects...)
	p.CopyOf = id
	var copies []message
	for _, m := range sources {
		copies = append(copies, m.crossed(target))
	}
	h.commitMessages(p, copies)
}

func (h *history) commitMessages(p *store.Publish, messages []message) {
	for _, m := range messages {
		p.Messages = m.append(p.Messages)
	}
	h.model.publish(p, messages)
	h.commit(p.Append(nil, unpacked{}))
}
