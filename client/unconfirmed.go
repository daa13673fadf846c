package client

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// slabConfirmations is how many Confirmations are allocated at a time.
const slabConfirmations = 512

// unconfirmed holds the persistent messages that may have to be sent again, by
// their sequence numbers. The Conn's mutex guards it.
type unconfirmed struct {
	// floor is the first number without an outcome, and next the first not given out.
	floor, next uint64
	// sentTo is above every number that has left, on any link, and doubtfulTo above those that left on an earlier one.
	sentTo, doubtfulTo uint64
	// slabs starts with the one that has floor.
	slabs []*[slabConfirmations]Confirmation
	// runs has a reference to each run, in order, and bytes is their size.
	runs  *queue.Ring[keptRun]
	bytes int
	// largest is the largest split message since the last such one left runs.
	largest keptRun
	// withdrawing makes the backlog let go of all persistent messages.
	withdrawing bool
}

type keptRun struct {
	queue.Run
	first uint64
}

func (r *keptRun) end() uint64 { return r.first + uint64(r.Count) }

func (r *keptRun) size() int { return len(r.Frames) + int(r.SplitBytes) }

func (u *unconfirmed) span() codec.Span { return codec.Span{From: u.floor, To: u.next} }

// at returns the Confirmation of a number within span.
func (u *unconfirmed) at(sequence uint64) *Confirmation {
	return &u.slabs[sequence/slabConfirmations-u.floor/slabConfirmations][sequence%slabConfirmations]
}

func (u *unconfirmed) isOpen(sequence uint64) bool {
	return sequence >= u.floor && !u.at(sequence).concluded.Load()
}

// open gives out the next number.
func (u *unconfirmed) open(c *Conn) (*Confirmation, uint64) {
	if u.next%slabConfirmations == 0 {
		u.slabs = append(u.slabs, new([slabConfirmations]Confirmation))
	}
	r := u.at(u.next)
	r.conn, r.persistent = c, true
	u.next++
	return r, u.next - 1
}

func (u *unconfirmed) keep(run queue.Run, first uint64) {
	if u.runs == nil {
		u.runs = queue.NewRing[keptRun]()
	}
	run.Buffer.Retain()
	kept := keptRun{run, first}
	u.bytes += kept.size()
	u.runs.Push(&kept)
	if run.SplitBytes > u.largest.SplitBytes {
		u.largest = kept
	}
}

// advance lets go of what has an outcome, as far as there is no gap.
func (u *unconfirmed) advance() {
	floor := u.floor
	for floor < u.next && u.at(floor).concluded.Load() {
		floor++
	}
	u.slabs = slices.Delete(u.slabs, 0, int(floor/slabConfirmations-u.floor/slabConfirmations))
	if u.floor = floor; u.largest.end() <= floor {
		u.largest = keptRun{}
	}
	for u.bytes > 0 && u.runs.Front().end() <= floor {
		run := u.runs.Front()
		u.bytes -= run.size()
		run.Buffer.Release()
		u.runs.Pop()
	}
}

func (u *unconfirmed) wants(e *entry) bool {
	return !u.withdrawing && (e.SplitBytes == 0 || u.isOpen(e.Tag.sequence))
}

// requeueUnconfirmed readies the backlog for a new link: it then has each
// persistent message without an outcome once, in order. One that was refused
// stays out, or it might be stored after all.
func (c *Conn) requeueUnconfirmed() {
	b, u, now := &c.backlog, &c.unconfirmed, c.now()
	if b.seal(); u.bytes == 0 {
		return
	}
	u.withdrawing = true
	b.Sweep(now)
	u.withdrawing = false
	for left := u.bytes; left > 0; {
		kept := *u.runs.Front()
		u.runs.Pop()
		u.runs.Push(&kept)
		for left -= kept.size(); kept.Count > 0; {
			open, part := u.isOpen(kept.first), kept.Run
			part.Frames, part.Count = kept.Frames[:0], 0
			for part.Count < kept.Count && u.isOpen(kept.first+uint64(part.Count)) == open {
				end := len(part.Frames)
				part.Frames, part.Count = kept.Frames[:end+len(codec.First(kept.Frames[end:]))], part.Count+1
			}
			if open {
				b.Push(&part, tag{sequence: kept.first}, now)
			}
			kept.Advance(part.Frames, part.Count)
			kept.first += uint64(part.Count)
		}
	}
}
