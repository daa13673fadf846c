package relay

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// maxSent is how many proposals a leader has at a time, which is well within what a store remembers of one sender.
const maxSent = codec.MaxUnconfirmed / 2

// proposing is a stay's proposals. Each is kept until it is answered, and a new leader gets all again, in order.
type proposing struct {
	pendings pendings
	// sent is how many of them the leader has.
	sent int
	// The store knows a resend by its client's instance. The messages of those who have none, as over MQTT, get these.
	instance codec.Instance
	sequence codec.Sequence
}

type pending struct {
	partition.Proposal
	size int64
	// shift is what has made its sequence numbers the stay's.
	shift uint64
	// behind, unless nil, has the ID that it needs.
	behind *parts
	// session, unless nil, is the stored one of its client.
	session *member
	wasSent bool
}

// pendings is a list whose front is taken.
type pendings struct {
	list []pending
	head int
}

func (q *pendings) len() int          { return len(q.list) - q.head }
func (q *pendings) at(i int) *pending { return &q.list[q.head+i] }

func (q *pendings) pop() {
	if q.head++; q.head >= q.len() {
		q.list, q.head = slices.Delete(q.list, 0, q.head), 0
	}
}

func (f *front) propose(proposals []partition.Proposal) {
	var source int
	for i := range proposals {
		switch p := &proposals[i]; {
		case p.IsCopy:
			f.enqueue(source, &pending{Proposal: *p})
		case p.Bytes == 0 && p.Denial == nil:
			f.note(p.Notes.B, p)
			p.Notes.Release()
		case p.Subjects > p.Count:
			source = p.Partition
			f.divide(p)
		default:
			source = p.Partition
			f.enqueue(source, &pending{Proposal: *p})
		}
	}
}

func (f *front) enqueue(partition int, p *pending) {
	s := &f.stays[partition]
	if p.Instance == (codec.Instance{}) && p.Bytes > 0 && !p.IsCopy {
		p.Instance, p.shift = s.instance, s.sequence.Next-p.Next
		p.Next, s.sequence.Next = s.sequence.Next, s.sequence.Next+uint64(p.Count)
	}
	if m := f.sessions[p.Sender]; m != nil && m.scope.has(partition) {
		p.session = m
	}
	p.size = p.Size()
	f.pendingBytes += p.size
	s.pendings.list = append(s.pendings.list, *p)
}

// pump sends the leader what it can have, or refuses all if there is none to wait for.
func (f *front) pump(s *stay) {
	if s.pendings.len() > 0 && f.hasGivenUp(s.partition) {
		f.refuseAll(s)
	}
	for ; s.leader != nil && s.sent < s.pendings.len(); s.sent++ {
		p := s.pendings.at(s.sent)
		if s.sent >= maxSent && !p.IsCopy || p.behind != nil && !p.behind.lead(p) || p.awaitsSeat(s.partition) {
			return
		}
		if p.wasSent = true; p.Instance == s.instance {
			p.Floor = s.sequence.Floor
		}
		s.leader.begin(proposeOrder, s.partition, 0).proposal(&p.Proposal)
	}
}

// refuseAll keeps only the notes that nobody waits for, which must not be lost.
func (f *front) refuseAll(s *stay) {
	for range s.pendings.len() {
		p := s.pendings.at(0)
		if p.Publisher == nil {
			s.pendings.list = append(s.pendings.list, *p)
			s.pendings.pop()
			continue
		}
		refusal := cmp.Or(p.Denial, errNoLeader(s.partition))
		if p.wasSent && p.Denial == nil {
			refusal = codec.Errorf(codec.CodeUnknownOutcome, "%v; the last one may have stored the message", refusal)
		}
		(&outcome{codec.Confirm{Sequence: p.Next - p.shift, Count: uint32(p.Count)}, refusal}).tell(p.Publisher)
		f.concludeFirst(s)
	}
}

// readOutcomes takes in the answers to the oldest proposal, or only passes over them.
func (f *front) readOutcomes(c *coder, s *stay, count uint64, current bool) {
	for ; count > 0 && !c.bad; count-- {
		var o outcome
		if o.code(c); current && !c.bad && s.pendings.at(0).Publisher != nil {
			o.Sequence -= s.pendings.at(0).shift
			o.tell(s.pendings.at(0).Publisher)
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
	if awaiter, ok := p.Publisher.(partition.Awaiter); ok {
		awaiter.Concluded()
	}
	p.Messages.Release()
	p.Notes.Release()
	f.pendingBytes -= p.size
	s.pendings.pop()
}
