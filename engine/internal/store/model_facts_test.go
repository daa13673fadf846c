package store_test

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
)

func (m *model) facts() facts {
	f, subjects, owed, queued := facts{}, m.subjects(), map[uint64]bool{}, 0
	backlogs := map[laneKey][]uint64{}
	for k, l := range m.lanes {
		f.add("lane", k, l.lease)
		for number, failures := range l.failures {
			f.add("owed", k, number, failures)
			if l.replayed[number] {
				f.add("replayed", k.of, number)
			}
			ledger := laneKey{kind: k.kind, of: k.of}
			owed[number], backlogs[ledger] = true, append(backlogs[ledger], m.rows[number].id)
			if k.kind != "durable" {
				queued++
			}
		}
	}
	for _, number := range m.retained {
		owed[number] = true
		f.add("retained", number)
		f.add("value", number)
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
		f.add("row", number, r.id, r.subject, r.priority, r.size, r.deadlineIf(owed[number]), owed[number])
	}
	for of, d := range m.durables {
		f.add("durable", of, settings(d.config), d.owner, d.mark, d.lost, m.isHeld(of))
		d.addFacts(f, of)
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
	for k, from := range m.senders {
		for sequence := codec.InLane(k.lane, 0); sequence < codec.InLane(k.lane, sequences); sequence++ {
			if r, known := from.receipts[sequence]; known && sequence >= from.floor {
				f.add("receipt", k.instance[0], r)
			} else if k.lane > 0 && sequence < from.floor {
				f.add("receipt", k.instance[0], belowFloor(sequence))
			}
		}
	}
	return f
}
