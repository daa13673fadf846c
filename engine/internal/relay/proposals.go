package relay

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// maxSent is how many proposals a leader has at a time, which is well within what a store remembers of one sender.
const maxSent = codec.MaxUnconfirmed / 2

// proposing is a stay's proposals. Each is kept until it is answered, and a new leader gets all again, in order.
type proposing struct {
	pendings pendings
	// sent is how many of them the leader has.
	sent int
	// line has those that come after them all, as the first of these waits for another partition.
	line line
	// The store knows a resend by its client's instance. The messages of those who have none, as over MQTT, get these.
	instance codec.Instance
	sequence codec.Sequence
	// A leader knows only the gaps that its own refusals have left. These are those of all answers so far,
	// and those among them that the present leader has not been seen to close.
	gaps, inherited partition.Gaps
}

var errBehindGap = codec.Errorf(codec.CodeBusy, "an earlier message of the link has been refused")

type pending struct {
	partition.Proposal
	size int64
	// first is its publisher's number for the first message. If the proposal has the stay's numbers, it has given its offsets up.
	first   uint64
	offsets *queue.Buffer
	// behind, unless nil, has the ID that it needs, and turn is its place among those parts.
	behind *parts
	turn   int
	// subjects is nil unless it is a part of a message, and may overtake the parts that have none of them.
	subjects []string
	// session, unless nil, is the stored one of its client.
	session *member
	wasSent bool
	// refusal is the first that it has had.
	refusal error
}

// tell passes on an outcome, under the publisher's numbers.
func (p *pending) tell(o outcome) {
	if p.refusal = cmp.Or(p.refusal, o.failure); p.Publisher == nil {
		return
	}
	place, end := int(o.Sequence-p.Next), int(o.Sequence-p.Next)+int(o.Count)
	offsets := cmp.Or(p.offsets, p.Offsets)
	if offsets == nil {
		o.Sequence = p.first + uint64(place)
		o.tell(p.Publisher)
		return
	}
	for ; place < end; place++ {
		o.Sequence, o.Count = p.first+store.Offsets(offsets.B).At(place), 1
		if o.tell(p.Publisher); o.ID != 0 {
			o.ID++
		}
	}
}

// pendings is a list whose front is taken.
type pendings struct {
	list []pending
	head int
}

func (q *pendings) len() int          { return len(q.list) - q.head }
func (q *pendings) at(i int) *pending { return &q.list[q.head+i] }

func (q *pendings) push(p *pending) { q.list = append(q.list, *p) }

func (q *pendings) pop() {
	if q.head++; q.head >= q.len() {
		q.list, q.head = slices.Delete(q.list, 0, q.head), 0
	}
}

func (f *front) propose(proposals []partition.Proposal) {
	for i := range proposals {
		switch p := &proposals[i]; {
		case p.Bytes == 0 && p.Denial == nil:
			f.note(p.Notes.B, p)
			p.Notes.Release()
		case p.Subjects > p.Count && len(f.stays) > 1:
			f.divide(p, proposals[i+1:][:p.Copies])
		default:
			f.enqueue(p.Partition, &pending{Proposal: *p})
		}
	}
}

func (f *front) enqueue(partition int, p *pending) {
	s := &f.stays[partition]
	if p.first = p.Next; p.Instance == (codec.Instance{}) && p.Bytes > 0 && !p.IsCopy {
		p.Instance, p.offsets, p.Offsets = s.instance, p.Offsets, nil
		p.Next, s.sequence.Next = s.sequence.Next, s.sequence.Next+uint64(p.Count)
	}
	if m := f.sessions[p.Sender]; m != nil && m.scope.has(partition) {
		p.session = m
	}
	p.size = p.Size()
	f.pendingBytes += p.size
	if p.behind == nil && s.line.len() == 0 {
		s.pendings.push(p)
	} else {
		s.line.push(p)
	}
}

// all yields the pendings and the line.
func (s *stay) all(yield func(*pending) bool) {
	for _, q := range [...]*pendings{&s.pendings, &s.line.pendings} {
		for place := range q.len() {
			if !yield(q.at(place)) {
				return
			}
		}
	}
}

// pump sends the leader what it can have, or refuses all if there is none to wait for.
func (f *front) pump(s *stay) {
	if s.line.advance(&s.pendings, false); s.pendings.len()+s.line.len() > 0 && f.hasGivenUp(s.partition) {
		s.line.advance(&s.pendings, true)
		f.refuseAll(s)
	}
	for ; s.leader != nil && s.sent < s.pendings.len() && !s.holdsBack(s.sent); s.sent++ {
		p := s.pendings.at(s.sent)
		if s.inherited.Behind(&p.Proposal) != nil {
			p.Denial = errBehindGap
		}
		if p.wasSent = true; p.Instance == s.instance {
			p.Floor = s.sequence.Floor
		}
		s.leader.begin(proposeOrder, s.partition, 0).proposal(&p.Proposal)
	}
}

// holdsBack reports whether the proposal at a place must wait, and with it all later ones.
func (s *stay) holdsBack(place int) bool {
	p := s.pendings.at(place)
	return place >= maxSent && !p.IsCopy || p.awaitsSeat(s.partition)
}

// refuseAll keeps only the notes that nobody waits for, which must not be lost.
func (f *front) refuseAll(s *stay) {
	for range s.pendings.len() {
		p := s.pendings.at(0)
		if p.Publisher == nil {
			s.pendings.push(p)
			s.pendings.pop()
			continue
		}
		refusal := cmp.Or(p.Denial, errNoLeader(s.partition))
		if p.wasSent && p.Denial == nil {
			refusal = codec.Errorf(codec.CodeUnknownOutcome, "%v; the last one may have stored the message", refusal)
		}
		p.tell(outcome{codec.Confirm{Sequence: p.Next, Count: uint32(p.Count)}, refusal})
		f.concludeFirst(s)
	}
}

// readOutcomes takes in the answers to the oldest proposal, or only passes over them.
func (f *front) readOutcomes(c *coder, s *stay, count uint64, current bool) {
	for ; count > 0 && !c.bad; count-- {
		var o outcome
		if o.code(c); current && !c.bad {
			s.pendings.at(0).tell(o)
		}
	}
	if current {
		s.sent--
		f.concludeFirst(s)
	}
}

func (f *front) concludeFirst(s *stay) {
	p := s.pendings.at(0)
	if p.Instance == s.instance {
		s.sequence.Floor = p.Next + uint64(p.Count)
	}
	_ = s.gaps.Behind(&p.Proposal) // which closes one that it fills
	s.gaps.Note(&p.Proposal, p.refusal)
	if awaiter, ok := p.Publisher.(partition.Awaiter); ok {
		awaiter.Concluded()
	}
	p.Release()
	p.offsets.Release()
	f.pendingBytes -= p.size
	s.pendings.pop()
}
