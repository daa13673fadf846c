package partition

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	// RecordBytes is the size at which a proposal should end. A record is read and
	// verified whole, even for one message of it.
	RecordBytes = 16 << 10

	maxBatchBytes = 4 << 20
	// CongestedBytes is the size of the unanswered proposals from which publishers should wait.
	CongestedBytes = 32 << 20
	// proposalBytes is about what a proposal takes beside its messages, in memory and on disk.
	proposalBytes = 128
	// copyBytes is the same for a copy, which is often of one message, and so mostly that.
	copyBytes = 512
)

// Publisher is told what became of its messages, with the partition locked.
// Their sequence numbers count up from the proposal's, as if that had no Offsets.
type Publisher interface {
	Confirm(codec.Confirm)
	Refuse(codec.Refuse)
}

// Awaiter is a Publisher that is also told when it has heard all there is of a proposal, which may be nothing.
// That comes in the order of the proposals, and with the partition unlocked.
type Awaiter interface{ Concluded() }

// Proposal is some messages of one publisher, in order, checked and waiting to be stored.
type Proposal struct {
	Publisher Publisher
	Space     store.SpaceKey
	User      []byte
	// UserLimit and SpaceLimit bound the bytes that each may be owing, unless 0.
	UserLimit, SpaceLimit int64
	// These are what the other partitions of a cluster owe of that.
	UserElsewhere, SpaceElsewhere int64
	Sender                        uint32
	Instance                      codec.Instance
	codec.Sequence
	// These hold the store.Offsets of the messages and the store.TermsList of the only one, or are nil.
	Offsets, Terms *queue.Buffer
	// Heard says that the messages had a subscriber, and Keyed that one has a key.
	Heard, Keyed bool
	// Clears says that it is one message, which removes a retained value.
	Clears bool
	// Count is the messages, and Subjects the sum of their subjects.
	Count, Subjects int
	// Messages is a chain of Bytes bytes, which the partition releases.
	Messages *queue.Buffer
	Bytes    int
	// Notes, unless nil, is applied with the messages or not at all, and released likewise. A proposal
	// without Bytes has nothing else, if that, and is not refused for a full store.
	Notes *queue.Buffer
	// SessionBytes is what the notes add to the State's. It can have them refused.
	SessionBytes int
	// Denial, if set, takes the place of the messages, and refuses those that are not stored already.
	Denial error
	// TTL, unless 0, replaces the partition's for the messages that have none.
	TTL time.Duration

	// The copies that links have made of the messages follow as proposals of their own,
	// which share this one's fate. Copies counts those, and CopyBytes is their Bytes.
	Copies, CopyBytes int
	// IsCopy says that it is one of them, made of the messages from the place Source on.
	// Its Messages lack the last TailBytes, which are also the last of theirs.
	IsCopy            bool
	Source, TailBytes int
	// Partition is that of the first subject of each message, or for a copy, of its original one. Alias is as in a store.Publish.
	Partition int
	Alias     uint64

	refusal error
}

// Size is about what it takes in memory and on disk. Copies count with their source.
func (p *Proposal) Size() int64 {
	if p.IsCopy {
		return 0
	}
	return int64(p.Bytes + p.Notes.Len() + p.Offsets.Len() + p.Terms.Len() + p.CopyBytes + proposalBytes + copyBytes*p.Copies)
}

// Release releases all its buffers.
func (p *Proposal) Release() {
	p.Messages.Release()
	p.Notes.Release()
	p.Offsets.Release()
	p.Terms.Release()
}

// SequenceAt returns the sequence number of the message at a place.
func (p *Proposal) SequenceAt(place int) uint64 {
	return p.Next + store.Offsets(bytesOf(p.Offsets)).At(place)
}

func bytesOf(b *queue.Buffer) []byte {
	if b == nil {
		return nil
	}
	return b.B
}

// inbox is the proposals that wait for a commit.
type inbox struct {
	mu        sync.Mutex
	proposals []Proposal
	bytes     atomic.Int64 // until they are answered
}

// Propose has messages stored. It does not wait for the disk.
func (p *Partition) Propose(proposals []Proposal) {
	in := &p.inbox
	in.bytes.Add(sizeOf(proposals))
	in.mu.Lock()
	in.proposals = append(in.proposals, proposals...)
	in.mu.Unlock()
	p.bell.Ring()
}

// PendingBytes returns the size of the proposals that have not been answered.
func (p *Partition) PendingBytes() int64 { return p.inbox.bytes.Load() }

func sizeOf(proposals []Proposal) (bytes int64) {
	for i := range proposals {
		bytes += proposals[i].Size()
	}
	return bytes
}

// take appends the oldest proposals, up to about a size, and reports whether it left any.
func (in *inbox) take(dst []Proposal, bytes int64) (taken []Proposal, more bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := 0
	for ; n < len(in.proposals) && (bytes > 0 || in.proposals[n].IsCopy); n++ {
		bytes -= in.proposals[n].Size()
	}
	dst, in.proposals = append(dst, in.proposals[:n]...), slices.Delete(in.proposals, 0, n)
	return dst, len(in.proposals) > 0
}

// drop releases the proposals, unanswered.
func (in *inbox) drop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.bytes.Add(-sizeOf(in.proposals))
	for i := range in.proposals {
		in.proposals[i].Release()
	}
	in.proposals = nil
}

func (p *Partition) commitUntil(stop <-chan struct{}) {
	for {
		select {
		case <-p.bell:
			p.Flush()
		case <-stop:
			return
		}
	}
}

// Flush commits and answers all that has been proposed or noted.
func (p *Partition) Flush() {
	p.proposing.Lock()
	defer p.proposing.Unlock()
	for more := p.audience != nil; more; {
		p.taken, more = p.inbox.take(p.taken[:0], p.batchBytes())
		p.admit(p.taken)
		err := p.commit(p.taken)
		if disk.IsNoSpace(err) { // the reserve is free now, and old messages may make room
			p.admit(p.taken)
			err = p.commit(p.taken)
		}
		p.conclude(p.taken, err)
		clear(p.taken)
	}
}

// admit makes room for proposals, and marks those that do not fit as refused.
func (p *Partition) admit(proposals []Proposal) {
	if len(proposals) == 0 {
		return
	}
	ceiling, needed := p.ceiling(), int64(0)
	for i := range proposals {
		if size := proposals[i].Size(); size <= ceiling {
			needed += size
		}
	}
	// Once full it stays so until a batch fits, or small messages would get in between refused ones.
	if p.isFull.Load() && needed > 0 {
		needed = max(needed, p.batchBytes())
	}
	p.Lock()
	room, takesKeys := ceiling-p.used(), p.State.HasRoomForKeys(p.mostKeys(), time.Now().UnixMilli(), p.config.KeyWindow)
	p.Unlock()
	if room < needed || p.diskFull.Load() != nil {
		room = p.makeRoom(needed)
	}
	p.isFull.Store(p.isFull.Load() && room < p.batchBytes())
	diskFull, crowded := p.diskFull.Load(), p.share.crowded.Load()
	p.charged.reset()
	for i := range proposals {
		proposal := &proposals[i]
		switch gap := p.gaps.Behind(proposal); {
		case proposal.IsCopy:
			proposal.refusal = proposals[i-1].refusal
		case proposal.Denial != nil:
			proposal.refusal = proposal.Denial
		case proposal.Bytes == 0:
			proposal.refusal = p.chargeSession(proposal)
		case gap != nil:
			proposal.refusal = gap
		case diskFull != nil:
			proposal.refusal = Refusal(*diskFull)
		case proposal.Clears && p.makesRoom(proposal):
		case crowded != nil:
			proposal.refusal = *crowded
		case p.isFull.Load() || proposal.Size() > room:
			proposal.refusal = p.full(proposal.Size())
			p.isFull.Store(room < p.batchBytes())
		case proposal.Keyed && !takesKeys:
			proposal.refusal = codec.Errorf(codec.CodeBusy, "the key window holds %d keys, which is the most for a store of this size; try again", p.mostKeys())
		default:
			if proposal.refusal = p.charge(proposal); proposal.refusal == nil {
				room -= proposal.Size()
			}
		}
		p.gaps.Note(proposal, proposal.refusal)
	}
}

// conclude answers the proposals that a commit has not, and releases all.
func (p *Partition) conclude(proposals []Proposal, err error) {
	var bytes int64
	for i := range proposals {
		proposal := &proposals[i]
		if proposal.refusal == nil && err != nil {
			proposal.refusal = Refusal(err)
			p.gaps.Note(proposal, proposal.refusal)
		}
		if proposal.refusal != nil {
			p.refuse(proposal)
		}
		bytes += proposal.Size()
		proposal.Release()
		if awaiter, ok := proposal.Publisher.(Awaiter); ok {
			awaiter.Concluded()
		}
	}
	if len(proposals) > 0 {
		p.inbox.bytes.Add(-bytes)
		p.audience.Answered()
	}
}

// refuse refuses a proposal's messages, but for resends of those that are stored.
func (p *Partition) refuse(proposal *Proposal) {
	p.Lock()
	defer p.Unlock()
	failure, _ := errors.AsType[*codec.Error](proposal.refusal)
	refuse := codec.Refuse{Sequence: proposal.Next, Failure: failure}
	for place := range proposal.Count {
		receipt := p.State.Recall(proposal.Instance, proposal.SequenceAt(place))
		if receipt.Sequence = proposal.Next + uint64(place); receipt.Count == 0 {
			refuse.Count++
			continue
		}
		if refuse.Count > 0 {
			proposal.Publisher.Refuse(refuse)
		}
		p.confirm(proposal, receipt)
		refuse.Sequence, refuse.Count = receipt.Sequence+1, 0
	}
	if refuse.Count > 0 {
		proposal.Publisher.Refuse(refuse)
	}
}

func (p *Partition) confirm(proposal *Proposal, r store.Receipt) {
	proposal.Publisher.Confirm(codec.Confirm{Sequence: r.Sequence, Count: r.Count, ID: r.ID, Duplicate: r.Duplicate, Transient: p.Transient()})
}
