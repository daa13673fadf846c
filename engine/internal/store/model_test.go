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
	senders            map[senderKey]*sender
	rules              map[string]codec.Rules
	keys               map[key]uint64
	retained           map[name]uint64
	notices            []notice
	effects            facts
	// stored has the ID of each message that ever was.
	stored map[part]bool
}

// name is a subject or a durable in its namespace. What has crossed a link has an original too.
type name struct{ space, text, original string }

func named(space, text string) name { return name{space: space, text: text} }

type row struct {
	alias                       uint64
	subject                     name
	id                          uint64
	priority, size              int
	ttl, deadline               int64
	notify, user                string
	toAny, needsNoticeIfGivenUp bool
	// lasts says that it has no deadline while it is kept.
	lasts bool
}

type durable struct {
	config codec.Durable
	owner  string
	mark   store.Mark
	lost   store.Losses
	session
}

func (d *durable) keepsNothing() bool { return d.config.RetryCount != nil && d.mark.IdleSince != 0 }

type laneKey struct {
	kind     string // "durable", "queue" or "dead"
	of       name
	priority int
}

type lane struct {
	lease    uint64
	failures map[uint64]uint32 // of each number that is owed
	// replayed says of each of those whether it is owed as a retained value.
	replayed map[uint64]bool
}

type senderKey struct {
	instance codec.Instance
	lane     int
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
		senders: map[senderKey]*sender{}, rules: map[string]codec.Rules{}, keys: map[key]uint64{}, stored: map[part]bool{}, effects: facts{},
		retained: map[name]uint64{},
	}
}

func storedAt(id uint64) int64 { return codec.IDTime(id).UnixMilli() }

func matches(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return address(pattern).Matches(address(subject)) })
}

func (m *model) mayRead(user string, subject name) bool {
	rules, has := m.rules[user]
	denies := func(text string) bool { return text != "" && matches(rules.Deny, text) }
	return !has || matches(rules.Allow, subject.text) && !denies(subject.text) && !denies(subject.original)
}

func (r *row) lane(kind string) laneKey { return laneKey{kind, r.subject, r.priority} }

func (m *model) owe(k laneKey, number uint64) {
	if m.lanes[k] == nil {
		m.lanes[k] = &lane{failures: map[uint64]uint32{}, replayed: map[uint64]bool{}}
	}
	m.lanes[k].failures[number], m.lanes[k].replayed[number] = 0, false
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

func (m *model) inQueue(number uint64) bool {
	r := m.rows[number]
	return m.lanes[r.lane("queue")].owes(number) || m.lanes[r.lane("dead")].owes(number)
}

func (m *model) giveUp(r *row, reason codec.Reason) {
	if r.needsNoticeIfGivenUp {
		r.needsNoticeIfGivenUp = false
		m.notices = append(m.notices, notice{codec.Notice{ID: cmp.Or(r.alias, r.id), Subject: r.subject.text, Reason: reason}, named(r.subject.space, r.notify)})
	}
}

// subjects returns those that a message has, or is to send a notice to.
func (m *model) subjects() map[name]bool {
	used := map[name]bool{}
	for _, r := range m.rows {
		used[r.subject] = true
		if r.notify != "" {
			used[named(r.subject.space, r.notify)] = true
		}
	}
	return used
}
