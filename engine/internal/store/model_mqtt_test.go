package store_test

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

var sessionNames = []string{"$mqtt/u/a", "$mqtt/u/b"}

const shareName = "$share/u/s"

// topic is what has a retained value: a subject, whether or not the message has crossed a link.
func (r *row) topic() name { return named(r.subject.space, r.subject.text) }

func (m *model) isRetained(number uint64) bool { return m.retained[m.rows[number].topic()] == number }

func (m *model) kept(number uint64) bool { return m.isRetained(number) || m.owed(number) }

func (r *row) deadlineIf(kept bool) int64 {
	if r.lasts && kept {
		return math.MaxInt64
	}
	return r.deadline
}

func (m *model) deadline(number uint64) int64 { return m.rows[number].deadlineIf(m.kept(number)) }

// covers is matches, but if guarded a leading wildcard does not stand for a level that starts with "$".
func covers(pattern, subject string, guarded bool) bool {
	return matches([]string{pattern}, subject) && (!guarded || !strings.HasPrefix(subject, "%24") || strings.HasPrefix(pattern, "%24"))
}

func (m *model) values(space, pattern string, guarded bool) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Values(m.retained)), func(number uint64) bool {
		return m.rows[number].subject.space != space || !covers(pattern, m.rows[number].subject.text, guarded)
	})
}

// session stays empty in a durable that is none.
type session struct {
	filters   map[string]store.Filter
	exchanges map[exchangeKey]store.Exchange
	will      store.Will
}

type exchangeKey struct {
	id         uint16
	fromClient bool
}

func newSession() session {
	return session{filters: map[string]store.Filter{}, exchanges: map[exchangeKey]store.Exchange{}}
}

func (s *session) addFacts(f facts, of name) {
	stored := &store.Session{Filters: map[string]*store.Filter{}, Will: s.will}
	for filter, terms := range s.filters {
		stored.Filters[filter] = &terms
	}
	for _, x := range s.exchanges {
		f.add("exchange", of, x)
	}
	addSessionFacts(f, of, stored)
}

// wants reports whether a durable is owed a new message that it may read.
func (d *durable) wants(subject string, assurance codec.Assurance) bool {
	forMQTT, patterns := d.config.Name[0] == '$', slices.Clone(d.config.Filters)
	for _, f := range d.filters {
		patterns = append(patterns, f.Patterns...)
	}
	if d.keepsNothing() || forMQTT && assurance == codec.AtMostOnce && d.mark.IdleSince != 0 {
		return false
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return covers(pattern, subject, forMQTT) })
}

func (m *model) isHeld(share name) bool {
	for of, d := range m.durables {
		for _, f := range d.filters {
			if named(of.space, f.Share) == share {
				return true
			}
		}
	}
	return false
}

// session returns nil if there is none of that name.
func (m *model) session(of name) *durable {
	if !slices.Contains(sessionNames, of.text) {
		return nil
	}
	return m.durables[of]
}

func (m *model) replayValues(of name, patterns []string) {
	for _, pattern := range patterns {
		for _, number := range m.values(of.space, pattern, true) {
			r := m.rows[number]
			if k := (laneKey{"durable", of, r.priority}); !m.lanes[k].owes(number) && !m.inQueue(number) && m.mayRead(m.durables[of].owner, r.subject) {
				m.owe(k, number)
				m.lanes[k].replayed[number] = true
				m.effects.add("moved", number, k)
			}
		}
	}
}
