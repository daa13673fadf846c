package store_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// facts counts statements about a state, so that a store and its model can be compared.
type facts map[string]int

func (f facts) add(parts ...any)  { f[fmt.Sprintln(parts...)]++ }
func (f facts) once(parts ...any) { f[fmt.Sprintln(parts...)] = 1 }

func (f facts) mustBe(t failer, want facts) {
	t.Helper()
	var wrong []string
	both := maps.Clone(f)
	maps.Copy(both, want)
	for fact := range both {
		if f[fact] != want[fact] {
			wrong = append(wrong, fmt.Sprintf("%q: %d times, want %d", fact, f[fact], want[fact]))
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 {
		t.Fatalf("%s", strings.Join(wrong[:min(len(wrong), 20)], "\n"))
	}
}

func nameOf(s *store.Subject) name {
	if s == nil {
		return name{}
	}
	of := named(string(s.Space.Key), s.Address.String())
	if len(s.Original()) > 0 {
		of.original = s.Original().String()
	}
	return of
}

// settings spells out the retry count, which would print as a pointer.
func settings(config codec.Durable) string {
	text, _ := json.Marshal(config)
	return string(text)
}

func durableName(d *store.Durable) name { return named(string(d.Space.Key), d.Name) }

func keyOf(lane *store.Lane) laneKey {
	switch l := lane.Ledger; {
	case l.Durable != nil:
		return laneKey{"durable", durableName(l.Durable), lane.Priority}
	case l.Dead:
		return laneKey{"dead", nameOf(l.Subject), lane.Priority}
	default:
		return laneKey{"queue", nameOf(l.Subject), lane.Priority}
	}
}

func ledgersOf(s *store.State) (ledgers []*store.Ledger) {
	for d := range s.Durables() {
		ledgers = append(ledgers, &d.Ledger)
	}
	for _, space := range spaces {
		ledgers = slices.AppendSeq(ledgers, s.Space(space).Queues(address(">"), false))
		ledgers = slices.AppendSeq(ledgers, s.Space(space).Queues(address(">"), true))
	}
	return ledgers
}

var users = []string{"", "u", "v"}

func factsOf(s *store.State) facts {
	f := facts{}
	f.add("totals", s.NextNumber, s.NextID, s.Messages, s.Queued, s.Subjects(), s.DurableCount())
	for r := range s.Rows(queue.Everything) {
		f.add("row", r.Number(), r.ID(), nameOf(s.Subject(r)), r.Priority(), r.Size(), s.Deadline(r), r.Owed())
		if s.IsRetained(r) {
			f.add("retained", r.Number())
		}
	}
	for d := range s.Durables() {
		f.add("durable", durableName(d), settings(d.Config), d.Owner, d.Mark, d.Lost, d.IsHeld())
		if d.Session != nil {
			addSessionFacts(f, durableName(d), d.Session)
		}
	}
	for _, l := range ledgersOf(s) {
		for _, lane := range l.Lanes {
			f.add("lane", keyOf(lane), lane.Lease)
			for _, number := range numbersOf(lane.Owed.Spans(queue.Everything)) {
				f.add("owed", keyOf(lane), number, lane.Failures(number))
			}
		}
		if backlog := s.Backlog(l); backlog != (codec.Backlog{}) {
			f.add("backlog", keyOf(l.Lanes[0]).kind, keyOf(l.Lanes[0]).of, backlog.Owed, backlog.Oldest.UnixMilli())
		}
	}
	for i, n := range s.Notices {
		f.add("notice", i, notice{n.Notice, named(string(n.Space), n.To.String())})
	}
	for _, space := range spaces {
		if s.Space(space) != nil {
			f.add("space", string(space), s.Space(space).OwedBytes)
		}
		for _, r := range s.Retained(s.Space(space), address(">"), false) {
			f.add("value", r.Number())
		}
	}
	for _, user := range users {
		f.add("user", user, s.User([]byte(user)).OwedBytes, s.User([]byte(user)).Durables)
	}
	for _, instance := range instances {
		for _, lane := range senderLanes {
			for number := range uint64(sequences) {
				if r := s.Recall(instance, codec.InLane(lane, number)); r.Count > 0 {
					f.add("receipt", instance[0], r)
				}
			}
		}
	}
	return f
}

func addSessionFacts(f facts, of name, s *store.Session) {
	for filter, terms := range s.Filters {
		f.add("filter", of, filter, terms.Options, terms.Patterns, terms.Share)
	}
	for _, x := range s.Exchanges {
		f.add("exchange", of, x)
	}
	for _, number := range numbersOf(s.Replayed.Spans(queue.Everything)) {
		f.add("replayed", of, number)
	}
	if s.Will.ID != 0 {
		f.add("will", of, s.Will)
	}
}

func factsOfEffects(fx *store.Effects) facts {
	f := facts{}
	for _, r := range fx.Receipts {
		for i := range uint64(r.Count) {
			f.add("receipt", store.Receipt{Sequence: r.Sequence + i, ID: r.ID + i, Count: 1, Duplicate: r.Duplicate})
		}
	}
	for _, run := range fx.Runs {
		for number := run.From; number < run.To; number++ {
			f.add("new", number, nameOf(run.Subject), run.Priority, run.Queued)
		}
	}
	for _, moved := range fx.Moved {
		for number := moved.From; number < moved.Span.To; number++ {
			f.add("moved", number, keyOf(moved.To))
		}
	}
	for _, lane := range fx.Grown {
		f.add("grown", keyOf(lane))
	}
	for _, lane := range fx.Gone {
		f.add("gone", keyOf(lane))
	}
	for _, removal := range fx.Removals {
		f.add("removal", removal.Cause, removal.Owed, nameOf(removal.Subject))
		for _, number := range numbersOf(removal.Numbers.Spans(queue.Everything)) {
			f.add("removed", number)
		}
	}
	for _, d := range fx.Bereft {
		f.add("bereft", durableName(d))
	}
	return f
}
