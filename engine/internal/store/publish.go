package store

import (
	"bytes"
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// Place is where a publish record lies.
type Place struct {
	File   disk.File
	Key    disk.KeyID
	Offset int64
	Bytes  int
}

// arrival is a run of new messages that are not owed to anybody yet.
type arrival struct {
	Run
	handling
}

// handling is what the messages of an arrival have in common.
type handling struct {
	waits, notify, fleeting bool
	retention               retention
}

// Publish applies a publish record. A message that was stored before keeps its
// numbers and its ID unused, and is answered with what it got the first time. The
// receipts count the messages from p.Next on, as if it had no Offsets.
func (s *State) Publish(p *Publish, at Place, fx *Effects) (err error) {
	if p.Number < s.NextNumber || p.ID < s.NextID { // a repair meets what side files repeat
		return nil
	}
	s.NextNumber, s.NextID = p.Number, p.ID
	s.Notices = s.Notices[min(p.Notices, len(s.Notices)):]
	s.keys.expire(p)
	senders, instance := s.sendersOf(p.Instance, p.Next)
	file, space, sender := s.tail(at.File, at.Key), s.openSpace(p.Space), senders.open(instance, p.Floor)
	if file.recordBytes += int64(at.Bytes); p.CopyOf == 0 {
		s.repeats.forget()
	}

	var (
		m       Message
		run     arrival
		answers = len(fx.Receipts)
		user    = s.users.intern(p.User)
		// What is for another broker is queued, held or retained only there.
		mayQueue = !route.IsLinkSpace(space.Name)
	)
	for rest, place := p.Messages, 0; len(rest) > 0; place++ {
		if rest, err = m.Parse(rest); err != nil {
			break
		}
		receipt, isNew := s.receive(p, senders, sender, p.Next+p.Offsets.At(place), &m)
		if receipt.Sequence = p.Next + uint64(place); !isNew && p.CopyOf == 0 {
			s.repeats.whole.Add(codec.Span{From: s.NextID, To: s.NextID + 1})
		}
		if n := len(fx.Receipts); receipt.Count > 0 && (n == answers || !fx.Receipts[n-1].takes(receipt)) {
			fx.Receipts = append(fx.Receipts, receipt)
		}
		for subject, address := range m.Addresses() {
			file.totalSize += int64(len(m.Bytes))
			if isNew && !s.repeats.isPart(s.NextID, address) {
				terms := p.termsOf(&m, subject)
				values := s.describe(space, run.Subject, p, &m, address, terms, at.Offset)
				values[numberField], values[idField], values[userField] = s.NextNumber, s.NextID, user
				row := s.add(file, &values)
				s.enliven(row)
				next := arrival{Run{row.Span(), s.Subject(row), m.Class.Priority(), m.Any && mayQueue}, handlingOf(&m, terms, mayQueue)}
				if run.handling != next.handling || !run.takes(&next.Run) {
					s.arrive(&run, p.Heard, fx)
					run = next
				}
			}
			s.NextNumber++
		}
		s.NextID++
	}
	s.arrive(&run, p.Heard, fx)
	s.closeIfEmpty(space)
	senders.trim()
	return err
}

func handlingOf(m *Message, terms Terms, mayQueue bool) handling {
	h := handling{notify: len(m.Notify) > 0, fleeting: m.Assurance == codec.AtMostOnce}
	if mayQueue {
		h.waits, h.retention = terms.Waits, retentionOf(m)
	}
	return h
}

// receive tells a new message from a resend, and from a repeat of a key. A message
// that its publisher has given up has no receipt, and nor has the copy of one that is not new.
func (s *State) receive(p *Publish, senders *senders, from *sender, sequence uint64, m *Message) (r Receipt, isNew bool) {
	if r, known := from.recall(sequence); known || p.CopyOf != 0 && s.repeats.has(p.CopyOf+sequence-p.Next, m.Original) {
		return r, false
	}
	r = Receipt{Sequence: sequence, ID: s.NextID, Count: 1}
	if len(m.Key) > 0 {
		r.ID, r.Duplicate = s.claimKey(p, m)
	}
	senders.add(from, r)
	return r, !r.Duplicate
}

// describe returns the row of a message, without its number, its ID and its user.
func (s *State) describe(space *Space, likely *Subject, p *Publish, m *Message, address codec.Address, terms Terms, offset int64) (values [fields]uint64) {
	if likely == nil || !bytes.Equal(likely.Address, address) || !bytes.Equal(likely.Original(), m.Original) {
		likely = s.intern(space, address, m.Original)
	}
	values[offsetField], values[sizeField], values[subjectField] = uint64(offset), uint64(len(m.Bytes)), uint64(likely.id)
	values[classField], values[ttlField] = uint64(m.Class.Priority()), uint64(cmp.Or(m.TTL, terms.TTL, p.TTL).Milliseconds())
	if m.Any {
		values[classField] |= anyBit
	}
	if m.Lasts() {
		values[classField] |= lastsBit
	}
	if len(m.Notify) > 0 {
		var scratch [1 + codec.MaxNameBytes]byte
		values[notifyField], values[aliasField] = uint64(s.intern(space, m.NotifyAddress(&scratch), nil).id), p.Alias
	}
	return values
}

// enliven makes a row count as stored, and owed to nobody.
func (s *State) enliven(row Row) {
	row.setClaims(1)
	row.page.due = min(row.page.due, row.firstDeadline())
	row.File().Live++
	row.File().liveSize += int64(row.Size())
	s.Messages++
	subject, number := s.Subject(row), row.Number()
	if subject.rows == 0 {
		subject.numbers.From = number
	}
	subject.uses, subject.rows, subject.numbers.To = subject.uses+1, subject.rows+1, number+1
	if id := row.field(notifyField); id != 0 {
		s.byID[id].uses++
	}
}

// arrive decides who is owed a run.
func (s *State) arrive(run *arrival, heard bool, fx *Effects) {
	if run.Empty() {
		return
	}
	ledgers := 0
	if !run.Queued {
		ledgers = s.oweDurables(run, fx)
		run.Queued = run.waits && ledgers == 0
	}
	if run.Queued {
		s.owe(run.Subject.openLedger(false), run.Priority, run.Span, fx)
		ledgers = 1
	}
	if ledgers > 0 {
		for row := range s.Rows(run.Span) {
			s.claim(row, ledgers)
		}
	}
	if run.notify && (run.Queued || !heard) {
		s.unreached.Add(run.Span)
		s.giveUp(run.Span, codec.NoReceiver, false)
	}
	if run.retention != leavesValue {
		s.applyRetention(&run.Run, run.retention)
	}
	fx.Runs = append(fx.Runs, run.Run)
}

// giveUp makes a failure notice due for each message of a span that wants one
// and has reached nobody.
func (s *State) giveUp(span codec.Span, reason codec.Reason, evenOwed bool) {
	for part := range Parts(&s.unreached, span) {
		for row := range s.Rows(part) {
			if to := s.byID[row.field(notifyField)]; to != nil && (evenOwed || !s.hasReceiver(row)) {
				s.unreached.Remove(row.Span())
				notice := codec.Notice{ID: cmp.Or(row.field(aliasField), row.ID()), Subject: s.Subject(row).Address.String(), Reason: reason}
				s.Notices = append(s.Notices, Notice{notice, to.Space.Key, to.Address, s.users.list[row.field(userField)].Name})
			}
		}
	}
}
