package store_test

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// model is the store in maps and slices, one message at a time.
type model struct {
	nextNumber, nextID uint64
	rows               map[uint64]*row
	durables           map[name]*durable
	lanes              map[laneKey]*lane
	senders            map[codec.Instance]*sender
	keys               map[key]uint64
	notices            []notice
	effects            facts
}

// name is a subject or a durable in its namespace.
type name struct{ space, text string }

type row struct {
	subject                     name
	id                          uint64
	priority, size              int
	ttl, deadline               int64
	notify, user                string
	toAny, needsNoticeIfGivenUp bool
}

type durable struct {
	config     codec.Durable
	owner      string
	idleSince  int64
	lost, told store.Losses
}

type laneKey struct {
	kind     string // "durable", "queue" or "dead"
	of       name
	priority int
}

type lane struct {
	lease    uint64
	failures map[uint64]uint32 // of each number that is owed
}

type sender struct {
	floor    uint64
	receipts map[uint64]store.Receipt
}

type key struct {
	subject    name
	user, text string
}

type notice struct {
	codec.Notice
	to name
}

func newModel() *model {
	return &model{
		nextNumber: 1, nextID: 1, rows: map[uint64]*row{}, durables: map[name]*durable{}, lanes: map[laneKey]*lane{},
		senders: map[codec.Instance]*sender{}, keys: map[key]uint64{}, effects: facts{},
	}
}

func storedAt(id uint64) int64 { return codec.IDTime(id).UnixMilli() }

func matches(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return address(pattern).Matches(address(subject)) })
}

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
		from = cmp.Or(m.senders[p.Instance], from)
		m.senders[p.Instance], from.floor = from, max(from.floor, p.Floor)
	}
	for i, msg := range messages {
		isNew := m.receive(p, from, p.Next+uint64(i), msg)
		for _, subject := range msg.subjects {
			if isNew {
				m.store(p, msg, name{string(p.Space), subject})
			}
			m.nextNumber++
		}
		m.nextID++
	}
}

func (m *model) receive(p *store.Publish, from *sender, sequence uint64, msg message) (isNew bool) {
	if sequence < from.floor {
		return false
	}
	receipt, known := from.receipts[sequence]
	if !known {
		receipt = store.Receipt{Sequence: sequence, ID: m.nextID, Count: 1}
		if k := (key{name{string(p.Space), msg.subjects[0]}, string(p.User), msg.key}); m.keys[k] != 0 {
			receipt.ID, receipt.Duplicate = m.keys[k], true
		} else if msg.key != "" {
			m.keys[k] = m.nextID
		}
		from.receipts[sequence] = receipt
	}
	m.effects.add("receipt", receipt)
	return !known && !receipt.Duplicate
}

func (m *model) store(p *store.Publish, msg message, subject name) {
	number, ttl := m.nextNumber, cmp.Or(msg.ttl, p.TTL).Milliseconds()
	r := &row{
		subject: subject, id: m.nextID, priority: msg.priority, size: len(msg.append(nil)),
		ttl: ttl, deadline: storedAt(m.nextID) + ttl, notify: msg.notify, toAny: msg.toAny, user: string(p.User),
	}
	m.rows[number] = r
	for of, d := range m.durables {
		if !msg.toAny && of.space == subject.space && matches(d.config.Filters, subject.text) {
			m.owe(laneKey{"durable", of, r.priority}, number)
		}
	}
	queued := msg.toAny || msg.hold && !p.Heard && !m.owed(number)
	if queued {
		m.owe(r.lane("queue"), number)
	}
	r.needsNoticeIfGivenUp = msg.notify != "" && (queued || !p.Heard)
	if !m.owed(number) {
		m.giveUp(r, codec.NoReceiver)
	}
	m.effects.add("new", number, subject, r.priority, queued)
}

func (r *row) lane(kind string) laneKey { return laneKey{kind, r.subject, r.priority} }

func (m *model) owe(k laneKey, number uint64) {
	if m.lanes[k] == nil {
		m.lanes[k] = &lane{failures: map[uint64]uint32{}}
	}
	m.lanes[k].failures[number] = 0
	m.effects.once("grown", k)
}

func (l *lane) owes(number uint64) (ok bool) {
	if l != nil {
		_, ok = l.failures[number]
	}
	return ok
}

func (m *model) owed(number uint64) bool {
	for _, l := range m.lanes {
		if l.owes(number) {
			return true
		}
	}
	return false
}

func (m *model) giveUp(r *row, reason codec.Reason) {
	if r.needsNoticeIfGivenUp {
		r.needsNoticeIfGivenUp = false
		m.notices = append(m.notices, notice{codec.Notice{ID: r.id, Subject: r.subject.text, Reason: reason}, name{r.subject.space, r.notify}})
	}
}

// subjects returns those that a message has, or is to send a notice to.
func (m *model) subjects() map[name]bool {
	used := map[name]bool{}
	for _, r := range m.rows {
		used[r.subject] = true
		if r.notify != "" {
			used[name{r.subject.space, r.notify}] = true
		}
	}
	return used
}
