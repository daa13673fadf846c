package store_test

import (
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
	return name{string(s.Space.Key), s.Address.String()}
}

func durableName(d *store.Durable) name { return name{string(d.Space.Key), d.Name} }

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
	}
	for d := range s.Durables() {
		f.add("durable", durableName(d), d.Config, d.Owner, d.IdleSince, d.Lost, d.Told)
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
		f.add("notice", i, notice{n.Notice, name{string(n.Space), n.To.String()}})
	}
	for _, space := range spaces {
		if s.Space(space) != nil {
			f.add("space", string(space), s.Space(space).OwedBytes)
		}
	}
	for _, user := range users {
		f.add("user", user, s.User([]byte(user)).OwedBytes, s.User([]byte(user)).Durables)
	}
	for _, instance := range instances {
		for sequence := range uint64(sequences) {
			if r := s.Recall(instance, sequence); r.Count > 0 {
				f.add("receipt", instance[0], r)
			}
		}
	}
	return f
}

func (m *model) facts() facts {
	f, subjects, owed, queued := facts{}, m.subjects(), map[uint64]bool{}, 0
	backlogs := map[laneKey][]uint64{}
	for k, l := range m.lanes {
		f.add("lane", k, l.lease)
		for number, failures := range l.failures {
			f.add("owed", k, number, failures)
			ledger := laneKey{kind: k.kind, of: k.of}
			owed[number], backlogs[ledger] = true, append(backlogs[ledger], m.rows[number].id)
			if k.kind != "durable" {
				queued++
			}
		}
	}
	for k, ids := range backlogs {
		f.add("backlog", k.kind, k.of, len(ids), storedAt(slices.Min(ids)))
	}
	f.add("totals", m.nextNumber, m.nextID, len(m.rows), queued, len(subjects), len(m.durables))
	bySpace, byUser, durables := map[string]int{}, map[string]int{}, map[string]int{}
	for number, r := range m.rows {
		if owed[number] {
			bySpace[r.subject.space] += r.size
			byUser[r.user] += r.size
		}
		f.add("row", number, r.id, r.subject, r.priority, r.size, r.deadline, owed[number])
	}
	for of, d := range m.durables {
		f.add("durable", of, d.config, d.owner, d.idleSince, d.lost, d.told)
		f.once("space", of.space, bySpace[of.space])
		durables[d.owner]++
	}
	for _, user := range users {
		f.add("user", user, byUser[user], durables[user])
	}
	for subject := range subjects {
		f.once("space", subject.space, bySpace[subject.space])
	}
	for i, n := range m.notices {
		f.add("notice", i, n)
	}
	for instance, from := range m.senders {
		for sequence, r := range from.receipts {
			if from.floor <= sequence && sequence < sequences {
				f.add("receipt", instance[0], r)
			}
		}
	}
	return f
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
