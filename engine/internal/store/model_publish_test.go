package store_test

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

func (m *model) publish(p *store.Publish, messages []message) {
	m.nextNumber, m.nextID = p.Number, p.ID
	m.notices = m.notices[min(p.Notices, len(m.notices)):]
	for k, id := range m.keys {
		if storedAt(id)+p.KeyWindow.Milliseconds() <= storedAt(p.ID) {
			delete(m.keys, k)
		}
	}
	from := &sender{receipts: map[uint64]store.Receipt{}}
	if p.Instance != (codec.Instance{}) {
		lane, _ := codec.Lane(p.Next)
		k := senderKey{p.Instance, lane}
		from = cmp.Or(m.senders[k], from)
		m.senders[k], from.floor = from, max(from.floor, p.Floor)
	}
	for i, msg := range messages {
		isNew := (p.CopyOf == 0 || m.stored[part{p.CopyOf + uint64(i), msg.original}]) && m.receive(p, from, i, msg)
		for place, subject := range msg.subjects {
			terms := store.Terms{Waits: msg.hold && !p.Heard}
			if len(p.Terms) > 0 {
				terms = p.Terms.At(place)
			}
			if isNew && (msg.key == "" || m.keys[keyOn(p, subject, msg)] == m.nextID) {
				m.stored[part{m.nextID, subject}] = true
				m.store(p, msg, name{string(p.Space), subject, msg.original}, terms)
			}
			m.nextNumber++
		}
		m.nextID++
	}
}

func (m *model) receive(p *store.Publish, from *sender, place int, msg message) (isNew bool) {
	sequence, told := p.Next+uint64(place), p.Next+uint64(place)
	if len(p.Offsets) > 0 {
		sequence = p.Next + uint64(p.Offsets[2*place]) + uint64(p.Offsets[2*place+1])<<8
	}
	if sequence < from.floor {
		if lane, _ := codec.Lane(sequence); lane > 0 {
			m.effects.add("receipt", belowFloor(told))
		}
		return false
	}
	receipt, known := from.receipts[sequence]
	if !known {
		receipt = store.Receipt{Sequence: sequence, ID: m.nextID, Count: 1}
		if !slices.ContainsFunc(msg.subjects, func(subject string) bool { return m.keys[keyOn(p, subject, msg)] == 0 }) {
			receipt.ID, receipt.Duplicate = m.keys[keyOn(p, msg.subjects[0], msg)], true
		}
		for _, subject := range msg.subjects {
			if k := keyOn(p, subject, msg); msg.key != "" {
				m.keys[k] = cmp.Or(m.keys[k], m.nextID)
			}
		}
		from.receipts[sequence] = receipt
	}
	receipt.Sequence = told
	m.effects.add("receipt", receipt)
	return !known && !receipt.Duplicate
}

// part is a message on one of its subjects.
type part struct {
	id      uint64
	subject string
}

func keyOn(p *store.Publish, subject string, msg message) key {
	return key{named(string(p.Space), subject), string(p.User), msg.key}
}

// belowFloor is what a link is told of a message that it has said it would not send again.
func belowFloor(sequence uint64) store.Receipt {
	return store.Receipt{Sequence: sequence, Count: 1, Duplicate: true}
}

func (m *model) store(p *store.Publish, msg message, subject name, terms store.Terms) {
	number, ttl := m.nextNumber, cmp.Or(msg.ttl, terms.TTL, p.TTL).Milliseconds()
	r := &row{
		subject: subject, id: m.nextID, alias: p.Alias, priority: msg.priority, size: len(msg.append(nil)),
		ttl: ttl, deadline: storedAt(m.nextID) + ttl, notify: msg.notify, toAny: msg.toAny, user: string(p.User),
		lasts: msg.ttl == 0 && (msg.retain || msg.assurance > codec.AtMostOnce),
	}
	if m.rows[number] = r; subject.space == string(linkSpace) {
		m.rows[number].toAny, msg.toAny, terms.Waits, msg.retain = false, false, false, false
	}
	for of, d := range m.durables {
		if !msg.toAny && of.space == subject.space && d.wants(subject.text, msg.assurance) && m.mayRead(d.owner, subject) {
			m.owe(laneKey{"durable", of, r.priority}, number)
		}
	}
	queued := msg.toAny || terms.Waits && !m.owed(number)
	if queued {
		m.owe(r.lane("queue"), number)
	}
	r.needsNoticeIfGivenUp = msg.notify != "" && (queued || !p.Heard)
	if !m.owed(number) {
		m.giveUp(r, codec.NoReceiver)
	}
	if msg.retain && msg.payload > 0 {
		m.retained[r.topic()] = number
	} else if msg.retain {
		delete(m.retained, r.topic())
	}
	m.effects.add("new", number, subject, r.priority, queued)
}
