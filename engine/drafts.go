package engine

import (
	"math/bits"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// maxDraftSpan is how far the sequence numbers of a draft may lie apart. It leaves room in an offset for a record of repeats.
const maxDraftSpan = store.MaxOffset - partition.RecordBytes

// proposing is the proposals that a loop is putting together from the frames of a read, one for each partition.
type proposing struct {
	drafts []draft
	// begun has a bit for each that may have messages.
	begun uint64
	// head is the last frame from its type up to its body, if a frame with the same needs no checking, and last its draft.
	head []byte
	last *draft
}

// draft is one of them.
type draft struct {
	partition.Proposal
	source        *conn
	frames, notes []byte
	offsets       store.Offsets
	copies        copies
}

// draftFor returns the draft of a message's partition, and whether the message must be alone in it.
func (p *proposing) draftFor(c *conn, one *partition.Proposal) (d *draft, alone bool) {
	if p.drafts == nil {
		p.drafts = make([]draft, max(c.loop.broker.partitions, 1))
	}
	d = &p.drafts[one.Partition]
	// Its other subjects may be of other partitions, where it must not overtake what came before it.
	divided := one.Subjects > 1 && len(p.drafts) > 1
	if divided || d.Count > 0 && d.source != c {
		p.finish()
	}
	p.begun, p.head = p.begun|1<<one.Partition, nil
	return d, divided || one.Clears || one.Terms != nil
}

// finish sends them all on their way.
func (p *proposing) finish() {
	for p.head = nil; p.begun != 0; p.begun &= p.begun - 1 {
		p.drafts[bits.TrailingZeros64(p.begun)].finish()
	}
}

// takeRepeats is that of a gathering, for the frames that follow a call of propose.
func (p *proposing) takeRepeats(data []byte) int {
	d := p.last
	length, count, _ := codec.Repeats(data[:min(len(data), partition.RecordBytes-len(d.frames))], p.head, d.source.largestPayload())
	sequence := &d.source.custody.sequence
	if p.head = nil; count == 0 || runsAhead(*sequence, count) {
		return 0
	}
	d.number(sequence.Next, count)
	d.frames, d.Subjects, sequence.Next = append(d.frames, data[:length]...), d.Subjects+count, sequence.Next+uint64(count)
	return length
}

// takes reports whether a message of the same connection can be added.
func (d *draft) takes(one *partition.Proposal, bytes int) bool {
	if d.Count == 0 || len(d.frames)+bytes > partition.RecordBytes || d.CopyBytes >= fullCopyBytes || d.TTL != one.TTL {
		return false
	}
	// Only a node skips numbers, as only its relay can tell the publisher of them.
	end := d.Next + d.offsets.At(d.Count-1) + 1
	return one.Next == end || one.Next > end && one.Next-d.Next < maxDraftSpan && d.source.loop.broker.isNode()
}

// add adds a message, but for its bytes, and what is to be stored with it or not at all.
func (d *draft) add(c *conn, one *partition.Proposal, e *codec.Envelope) {
	if d.Count == 0 {
		d.Proposal, d.source = *one, c
	} else {
		d.number(one.Next, 1)
		d.Subjects, d.Keyed = d.Subjects+one.Subjects, d.Keyed || one.Keyed
	}
	if c.mqtt != nil && e.Assurance == codec.ExactlyOnce {
		d.notes = c.mqtt.appendReceipt(d.notes, one.Next, d.Partition)
	}
}

// number counts some more messages, whose sequence numbers follow each other.
func (d *draft) number(first uint64, count int) {
	d.offsets = d.offsets.Append(d.Count, first-d.Next, count)
	d.Count += count
}

// finish sends it on its way, unless it is empty.
func (d *draft) finish() {
	if d.Count == 0 {
		return
	}
	if d.Messages == nil {
		d.Messages, d.Bytes = queue.Copy(d.frames), len(d.frames)
	}
	if len(d.notes) > 0 {
		d.Notes = queue.Copy(d.notes)
	}
	if len(d.offsets) > 0 {
		d.Offsets = queue.Copy(d.offsets)
	}
	client := d.source.asClient()
	client.Publish(&d.Proposal)
	for i := range d.copies.list {
		client.Publish(&d.copies.list[i])
	}
	clear(d.copies.list)
	*d = draft{frames: d.frames[:0], notes: d.notes[:0], offsets: d.offsets[:0], copies: copies{d.copies.list[:0], d.copies.last}}
}
