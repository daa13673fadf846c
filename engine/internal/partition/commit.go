package partition

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

// batch is one entry of the log while it is made: the notes, then the failure
// notices, then the proposals.
type batch struct {
	entry   []byte
	records []staged
	effects store.Effects
	// number and id are for the next record.
	number, id uint64
	// firstNumber comes from the clock, so that a client which remembers numbers
	// meets none of them again, even at a broker that has forgotten everything.
	firstNumber uint64
	// source is the place among the records of the last that holds no copies.
	source int
}

// firstNumberAt is below 2⁵⁵ whatever the clock says, which leaves half of the numbers that a partition has on the wire.
func firstNumberAt(now time.Time) uint64 {
	return codec.FirstID(now) >> (codec.IDTimeShift - codec.IDCounterBits)
}

// staged is a publish record in a batch, unless it has no bytes, and the notes that follow it.
type staged struct {
	store.Publish
	proposal      *Proposal // nil for a notice
	offset, bytes int
	notes         []byte
	// receipts is where its own end among those of the effects.
	receipts int
}

// commit logs and applies the notes and the proposals that are not refused, and confirms these.
func (p *Partition) commit(proposals []Proposal) error {
	p.logging.Lock()
	defer p.logging.Unlock()
	if p.audience == nil {
		return replica.ErrNotLeader
	}
	b, now := &p.batch, time.Now()

	p.Lock()
	p.audience.Gather()
	b.entry = p.beginEpoch(b.entry)
	noteBytes := len(b.entry)
	b.number, b.id = max(p.State.NextNumber, b.firstNumber), max(p.State.NextID, codec.FirstID(now))
	p.stageNotices()
	p.Unlock()

	for i := range proposals {
		if proposals[i].refusal == nil {
			p.stageProposal(&proposals[i])
		}
	}
	var (
		entry wal.Entry
		err   error
		took  time.Duration
	)
	if len(b.entry) > 0 {
		began := time.Now()
		entry, err = p.volume.Append(b.entry)
		took = time.Since(began)
		p.lastEntry.Store(now.UnixNano())
		p.noteOutcome(err)
	}

	p.Lock()
	defer p.Unlock()
	if len(b.entry) > 0 {
		p.Fsyncs.Add(took, 1)
		p.lastWrite = outcome{now, err}
	}
	if err == nil {
		p.apply(entry, noteBytes)
	}
	p.endEpoch(noteBytes, err)
	p.audience.Applied(&b.effects)
	p.confirmBatch()
	b.effects.Reset()
	clear(b.records)
	b.entry, b.records = shrunk(b.entry), b.records[:0]
	return err
}

func (p *Partition) stageProposal(proposal *Proposal) {
	b := &p.batch
	if proposal.Bytes > 0 {
		p.stageMessages(proposal)
	} else {
		b.records = append(b.records, staged{proposal: proposal})
	}
	notes := bytesOf(proposal.Notes)
	b.records[len(b.records)-1].notes, b.entry = notes, append(b.entry, notes...)
}

func (p *Partition) stageMessages(proposal *Proposal) {
	b, record := &p.batch, store.Publish{
		Sender: proposal.Sender, Space: proposal.Space, User: proposal.User, Instance: proposal.Instance, Sequence: proposal.Sequence,
		Offsets: bytesOf(proposal.Offsets), Terms: bytesOf(proposal.Terms), Heard: proposal.Heard, TTL: proposal.TTL, Alias: proposal.Alias,
	}
	var tail []byte
	if proposal.IsCopy {
		source := &b.records[b.source]
		record.CopyOf, tail = source.ID+uint64(proposal.Source), source.Messages[len(source.Messages)-proposal.TailBytes:]
	} else {
		b.source = len(b.records)
	}
	if chain := proposal.Messages; len(chain.B) < proposal.Bytes {
		cursor := queue.NewCursor(chain)
		proposal.Messages = queue.Take(proposal.Bytes)
		proposal.Messages.B = append(cursor.Append(proposal.Messages.B, proposal.Bytes-len(tail)), tail...)
		chain.Release()
	}
	record.Messages = proposal.Messages.B
	p.stage(proposal, proposal.Count, proposal.Subjects, &record)
}

// stage numbers a record, and adds it to the entry.
func (p *Partition) stage(proposal *Proposal, count, subjects int, record *store.Publish) {
	b := &p.batch
	b.id = nextID(b.id, p.index, count)
	record.Number, record.ID, record.TTL, record.KeyWindow = b.number, b.id, cmp.Or(record.TTL, p.config.TTL), p.config.KeyWindow
	b.number, b.id = b.number+uint64(subjects), b.id+uint64(count)
	offset := len(b.entry)
	b.records = append(b.records, staged{Publish: *record, proposal: proposal, offset: offset})
	added := &b.records[len(b.records)-1]
	b.entry = added.Append(b.entry, p.packer)
	added.bytes = len(b.entry) - offset
}

// nextID returns the first ID from a least one on that has a partition in it, and room in its counter.
func nextID(least uint64, partition, count int) uint64 {
	const counters, millisecond = 1 << codec.IDCounterBits, 1 << codec.IDTimeShift
	first := least&^(millisecond-1) + uint64(partition)*counters
	if id := max(least, first); id+uint64(count) < first+counters {
		return id
	}
	return first + millisecond // which it borrows
}

// apply is applyEntry for a batch, whose messages need no unpacking.
func (p *Partition) apply(entry wal.Entry, noteBytes int) {
	b := &p.batch
	p.unsavedBytes.Add(int64(len(b.entry)))
	applyNote := func(note store.Record, _ int) error { return p.State.Apply(note, &b.effects) }
	err := eachRecord(b.entry[:noteBytes], applyNote)
	for i := range b.records {
		r := &b.records[i]
		if r.bytes > 0 {
			at := store.Place{File: disk.File{Number: entry.Segment}, Key: p.packer.Key(), Offset: entry.Offset + int64(r.offset), Bytes: r.bytes}
			err = errors.Join(err, p.State.Publish(&r.Publish, at, &b.effects))
		} else {
			b.effects.Receipts = append(b.effects.Receipts, store.Receipt{Sequence: r.proposal.Next, Count: uint32(r.proposal.Count)})
		}
		err, r.receipts = errors.Join(err, eachRecord(r.notes, applyNote)), len(b.effects.Receipts)
	}
	if err != nil {
		panic(fmt.Sprintf("the store cannot apply entry %d, which it has made itself: %v", entry.Index, err))
	}
	for i := range b.effects.Removals {
		if r := &b.effects.Removals[i]; r.Owed > 0 {
			p.config.Logger.Warn("removed messages that were still owed", "cause", r.Cause, "count", r.Owed, "first_subject", r.Subject.Address.String())
		}
	}
	if p.noticesMayGo() {
		p.bell.Ring()
	}
}

func (p *Partition) confirmBatch() {
	from := 0
	for i := range p.batch.records {
		r := &p.batch.records[i]
		for ; from < r.receipts; from++ {
			if r.proposal != nil {
				p.confirm(r.proposal, p.batch.effects.Receipts[from])
			}
		}
	}
}

// outcome is how a write to the log has gone.
type outcome struct {
	at  time.Time
	err error
}

// failsLately reports whether the disk still counts as failing. Only the next write can tell, and none may come.
// A full disk is watched by other means.
func (o outcome) failsLately() bool {
	return o.err != nil && !disk.IsNoSpace(o.err) && time.Since(o.at) < time.Minute
}

// noteOutcome follows each write to the log.
func (p *Partition) noteOutcome(err error) {
	switch failing := p.lastWrite.err != nil; { // which only commits change
	case errors.Is(err, replica.ErrNotLeader):
	case err != nil && !failing:
		p.config.Logger.Error("cannot write the log; persistent messages are refused until that passes", "error", err)
	case err == nil && failing && p.diskFull.Load() == nil:
		p.config.Logger.Info("writing the log again")
	}
	if disk.IsNoSpace(err) {
		p.releaseReserve(err)
	}
}

// Refusal returns what a client is told of a commit that failed.
func Refusal(err error) error {
	if errors.Is(err, replica.ErrNotLeader) {
		return replica.ErrNotLeader
	}
	if errors.Is(err, wal.ErrUncertain) {
		return codec.Errorf(codec.CodeUnknownOutcome, "%v", err)
	}
	return codec.Errorf(codec.CodeDiskFailed, "%v", err)
}
