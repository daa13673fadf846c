// Package store is the state of a partition: which messages are stored, where,
// and who is owed them. It changes only by records, and has no clock, file,
// goroutine or randomness, so the same log always leads to the same state.
// docs/storage.md describes the formats.
//
//	record.go, notes.go    the records
//	publish.go, apply.go   what each does
//	index.go               where the messages are
//	search.go              which are under a pattern
//	ledger.go              who is owed them
//	retained.go            which are retained values
//	session.go             what MQTT keeps of a client
//	checkpoint.go          all of it at once
package store

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// State is the state machine. It is for one goroutine at a time.
type State struct {
	// Partition goes into the IDs. It owns the slots from FirstSlot up to EndSlot.
	Partition          uint8
	FirstSlot, EndSlot uint16
	// NextNumber and NextID are above all that were ever stored.
	NextNumber, NextID uint64
	// Messages counts the rows, and Queued those that are in a queue or dead letters.
	Messages, Queued int
	// SessionBytes is about the size of all sessions' filters and wills.
	SessionBytes int64
	// Notices is the failure notices that are due, oldest first.
	Notices []Notice

	index
	subjects
	users users
	// Links are remembered apart, so that no crowd of clients can make one forgotten during an outage.
	senders, links senders
	keys           keys
	repeats        repeats

	durables map[*Durable]struct{}
	filters  route.Table[*Durable]
	finder   route.Finder[*Durable]
	// filterVersion counts the changes to the filters and the rules, and matches the searches among them.
	filterVersion, matches uint64
	matching               []*Durable
	// deadlines has those that a dead letter got in place of its first.
	deadlines map[uint64]int64
	// unreached has the messages that ask for a failure notice and may yet need one.
	unreached queue.Set
	// retained has the messages that are their subjects' retained values.
	retained queue.Set
}

// New returns the state of an empty log.
func New() *State {
	s := &State{EndSlot: Slots, NextNumber: 1, NextID: 1, filterVersion: 1, durables: map[*Durable]struct{}{}, deadlines: map[uint64]int64{}}
	s.subjects = subjects{spaces: map[string]*Space{}, linkSpaces: map[*Space]struct{}{}, byID: []*Subject{nil}}
	s.users, s.senders, s.links, s.keys.ids, s.finder.Table = newUsers(), newSenders(), newSenders(), map[keyHash]uint64{}, &s.filters
	return s
}

// Deadline returns the Unix millisecond at which a message expires.
func (s *State) Deadline(row Row) int64 {
	if row.lasts() && row.Owed() {
		return never
	}
	if len(s.deadlines) > 0 {
		if deadline, ok := s.deadlines[row.Number()]; ok {
			return deadline
		}
	}
	return row.firstDeadline()
}

// Notice is a failure notice that is due.
type Notice struct {
	codec.Notice
	Space SpaceKey
	To    codec.Address
	// User has published the message, and the notice counts as its own.
	User string
}

// Effects is what records did that matters outside the state. It gathers until Reset.
type Effects struct {
	// Receipts answers the messages of publish records.
	Receipts []Receipt
	// Runs is the new messages.
	Runs []Run
	// Grown has each lane that is owed more than it was, once.
	Grown []*Lane
	// Moved is the old messages that lanes have become owed.
	Moved []Moved
	// Gone is the lanes that no longer exist.
	Gone []*Lane
	// Removals is the messages that no longer do, and Bereft the durables that have lost any.
	Removals []Removal
	Bereft   []*Durable
}

// Run is consecutive messages with one subject and one priority.
type Run struct {
	codec.Span
	Subject  *Subject
	Priority int
	// Queued says that they went to the subject's queue.
	Queued bool
}

// Moved is messages that went to a lane.
type Moved struct {
	codec.Span
	To *Lane
}

// Reset empties the lists and keeps their memory.
func (fx *Effects) Reset() {
	for _, lane := range fx.Grown {
		lane.grown = false
	}
	*fx = Effects{fx.Receipts[:0], emptied(fx.Runs), emptied(fx.Grown), emptied(fx.Moved), emptied(fx.Gone), emptied(fx.Removals), emptied(fx.Bereft)}
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
