package store

import (
	"math"

	"github.com/gannetmq/gannet/codec"
)

// Apply applies a note. One that speaks of something that is gone does nothing.
func (s *State) Apply(note Record, fx *Effects) error {
	r := note.fields()
	switch note.kind() {
	case kindPutDurable:
		s.applyPutDurable(&r, fx)
	case kindRemoveDurable:
		if d := s.Durable(r.blob(), r.blob()); d != nil {
			s.removeDurable(d, fx)
		}
	case kindMarkDurable:
		if d, mark := s.Durable(r.blob(), r.blob()), r.mark(); d != nil {
			if d.Mark = mark; !d.keeps() {
				d.Lost.Dropped += uint64(d.Len())
				s.releaseAll(d)
			}
		}
	case kindAck:
		s.applyAck(&r)
	case kindWithhold:
		s.applyWithhold(&r, fx)
	case kindFail:
		s.applyFail(&r)
	case kindBury:
		s.applyBury(&r, fx)
	case kindRevive:
		s.applyRevive(&r, fx)
	case kindLease:
		s.applyLease(&r)
	case kindRemove:
		s.applyRemove(&r, fx)
	case kindRules:
		s.applyRules(&r)
	case kindFilter, kindExchange, kindWill:
		s.applyToSession(note.kind(), &r, fx)
	default:
		return errMalformed
	}
	return r.done()
}

func (s *State) applyPutDurable(r *reader, fx *Effects) {
	key, config, owner, onlyNew, now := SpaceKey(r.blob()), r.durable(), r.text(), r.flag(), r.int()
	switch d := s.Durable(key, []byte(config.Name)); {
	case r.bad:
	case d == nil:
		d = s.newDurable(s.openSpace(key), config, owner)
		if d.IdleSince = now; config.From != 0 {
			s.oweHistory(d, config.From, fx)
		}
	case !onlyNew:
		s.configure(d, config)
	}
}

// owner reads the namespace and the durable of a note. Either may be nil.
func (s *State) owner(r *reader) (*Space, *Durable) {
	key := SpaceKey(r.blob())
	return s.Space(key), s.Durable(key, r.blob())
}

func (s *State) applyAck(r *reader) {
	space, d := s.owner(r)
	for span := range r.spans() {
		for lane, part := range s.Owing(space, d, span) {
			s.unreached.Remove(part)
			s.release(lane, part)
		}
	}
}

func (s *State) applyWithhold(r *reader, fx *Effects) {
	_, d := s.owner(r)
	var count int
	for span := range r.spans() {
		for lane, part := range s.Owing(nil, d, span) {
			s.release(lane, part)
			s.giveUp(part, codec.NoReceiver, false)
			count += part.Len()
		}
	}
	if count > 0 {
		d.Lost.Dropped, fx.Bereft = d.Lost.Dropped+uint64(count), append(fx.Bereft, d)
	}
}

func (s *State) applyFail(r *reader) {
	space, d := s.owner(r)
	failures := uint32(r.atMost(math.MaxUint32))
	for span := range r.spans() {
		for lane, part := range s.Owing(space, d, span) {
			if lane.failures == nil {
				lane.failures = map[uint64]uint32{}
			}
			for number := part.From; number < part.To; number++ {
				lane.failures[number] = failures
			}
		}
	}
}

func (s *State) applyBury(r *reader, fx *Effects) {
	space := s.Space(r.blob())
	for span := range r.spans() {
		for lane, part := range s.Owing(space, nil, span) {
			if !lane.Ledger.Dead {
				s.giveUp(part, codec.DeadLettered, true)
				s.move(lane, part, never, fx)
			}
		}
	}
}

func (s *State) applyRevive(r *reader, fx *Effects) {
	space, now := s.Space(r.blob()), r.int()
	for span := range r.spans() {
		for lane, part := range s.Owing(space, nil, span) {
			if lane.Ledger.Dead {
				s.move(lane, part, now, fx)
			}
		}
	}
}

// move takes messages from a queue to its dead letters or back. Their TTL starts again at a time.
func (s *State) move(from *Lane, span codec.Span, start int64, fx *Effects) {
	s.release(from, span)
	for row := range s.Rows(span) {
		s.claim(row, 1)
		s.deadlines[row.Number()] = start + min(int64(row.field(ttlField)), never-start)
	}
	to := s.owe(from.Ledger.Subject.openLedger(!from.Ledger.Dead), from.Priority, span, fx)
	fx.Moved = append(fx.Moved, Moved{span, to})
}

func (s *State) applyLease(r *reader) {
	var ledger *Ledger
	if key := SpaceKey(r.blob()); r.flag() {
		if d := s.Durable(key, r.blob()); d != nil {
			ledger = &d.Ledger
		}
	} else if space, address, dead := s.Space(key), r.blob(), r.flag(); space != nil && space.subjects[string(address)] != nil {
		ledger = space.subjects[string(address)].Ledger(dead)
	}
	if lane, lease := ledger.lane(int(r.int())), r.number(); lane != nil {
		lane.Lease = lease
	}
}
