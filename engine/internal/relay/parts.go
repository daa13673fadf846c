package relay

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// parts is one message, or one client's notes, as proposals to several partitions. It is their
// Publisher, and answers its own once they all are concluded.
type parts struct {
	publisher partition.Publisher
	count     int
	// outcome is the first confirmation, of a new message if there is one, and the first failure.
	outcome
	// concluded counts those that are, and stored says that one has a message stored.
	concluded int
	stored    bool
	// then, unless nil, follows the answer.
	then func()
}

func newParts(whole *partition.Proposal) *parts {
	return &parts{publisher: whole.Publisher, outcome: outcome{Confirm: codec.Confirm{Sequence: whole.Next, Count: 1}}}
}

// part is what each of the proposals has as its Publisher.
type part struct{ *parts }

func (p part) Confirm(c codec.Confirm) {
	if p.stored = p.stored || c.ID != 0; p.failure == nil && (p.ID == 0 || p.Duplicate && !c.Duplicate) {
		p.ID, p.Duplicate = c.ID, c.Duplicate
	}
}

func (p part) Refuse(r codec.Refuse) {
	if p.failure == nil {
		p.failure = r.Failure
	}
}

func (p part) Concluded() {
	if p.concluded++; p.concluded < p.count {
		return
	}
	if p.stored && p.failure != nil {
		p.failure = codec.Errorf(codec.CodeUnknownOutcome, "the message is stored on only some of its subjects: %v", p.failure)
	}
	if p.tell(p.publisher); p.then != nil {
		p.then()
	}
}

var errFirstPart = codec.Errorf(codec.CodeUnknownOutcome, "the message has not been stored on an earlier subject")

// lead reports whether a later part of a message can be sent. They go in turn until one is no duplicate.
// The rest get that one's ID, or are denied if it has none.
func (p *parts) lead(later *pending) bool {
	switch {
	case p.concluded == 0:
		return false
	case p.Duplicate && p.failure == nil:
		return p.concluded == later.turn
	case p.Duplicate || p.ID == 0:
		later.Messages.Release()
		later.Messages, later.Bytes, later.Denial = nil, 0, errFirstPart
	default:
		later.Alias = p.ID
	}
	return true
}

// divide gives each partition a message on its own subjects. That of the first subject has it first, and gives it its ID.
// Each of the copies is to follow the part with its original subject.
func (f *front) divide(whole *partition.Proposal, copies []partition.Proposal) {
	cursor, flat := queue.NewCursor(whole.Messages), queue.Take(whole.Bytes)
	defer flat.Release()
	var m store.Message
	_, _ = m.Parse(cursor.Append(flat.B, whole.Bytes)) // checked on arrival
	defer whole.Release()

	var (
		subjects [codec.MaxPartitions][]codec.Address
		terms    [codec.MaxPartitions]store.TermsList
	)
	all := newParts(whole)
	for place, address := range m.Addresses() {
		p := store.Home(address.Subject(), len(f.stays))
		if whole.Terms != nil {
			terms[p] = terms[p].Append(store.TermsList(whole.Terms.B).At(place))
		}
		if subjects[p] = append(subjects[p], address); len(subjects[p]) == 1 {
			all.count++
		}
	}
	turn := 0
	for p, addresses := range subjects[:len(f.stays)] {
		if len(addresses) == 0 {
			continue
		}
		next := pending{Proposal: *whole}
		next.Publisher, next.Subjects, next.Messages = part{all}, len(addresses), readdress(&m, addresses)
		if next.Bytes, next.Copies, next.CopyBytes = len(next.Messages.B), 0, 0; p != whole.Partition {
			turn++
			next.behind, next.turn = all, turn
		}
		for i := 0; i < len(addresses) && whole.Instance != (codec.Instance{}); i++ { // or else it gets the stay's next number
			next.subjects = append(next.subjects, string(addresses[i]))
		}
		if whole.Terms != nil {
			next.Terms = queue.Copy(terms[p])
		}
		for i := range copies {
			if copies[i].Partition == p {
				next.Copies, next.CopyBytes = next.Copies+1, next.CopyBytes+copies[i].Bytes
			}
		}
		f.enqueue(p, &next)
	}
}

// readdress returns a message as it would be stored if it had been published to some addresses.
func readdress(m *store.Message, addresses []codec.Address) *queue.Buffer {
	e, also, rest := m.Envelope, slices.Concat(addresses[1:]...), m.Body[m.AlsoBytes:]
	e.Address, e.AlsoBytes, e.BodyBytes = addresses[0], len(also), len(also)+len(rest)
	b := queue.Take(codec.MaxEnvelopeBytes + e.BodyBytes)
	b.B = append(append(e.Append(b.B), also...), rest...)
	return b
}

// note gives each partition its share of a session's notes. All else is as in a proposal, which may have no Publisher.
func (f *front) note(notes []byte, like *partition.Proposal) {
	share := pending{Proposal: *like}
	var all *parts
	if like.Publisher != nil {
		all = newParts(like)
		share.Publisher = part{all}
	}
	for p, notes := range store.DivideNotes(notes, like.Partition, len(f.stays)) {
		if len(notes) == 0 {
			continue
		}
		if share.Notes = queue.Copy(notes); all != nil {
			all.count++
		}
		f.enqueue(p, &share)
	}
	if m := f.sessions[like.Sender]; m != nil && all != nil && all.count > 1 { // as for a SUBSCRIBE, whose retained values follow its answer
		m.join.changing++
		all.then = func() {
			m.join.changing--
			f.release(m)
		}
	}
}

// takeNotes is note for those that nobody waits for.
func (f *front) takeNotes(r *courier.Request) {
	like := partition.Proposal{Count: 1, Partition: r.Home}
	if r.Client != nil {
		like.Sender = r.Client.Connection
	}
	f.note(r.Notes, &like)
}
