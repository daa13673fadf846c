package partition

import (
	"errors"
	"syscall"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

const (
	// MinLimitBytes is the smallest store.
	MinLimitBytes = 1 << 20
	// The index is in memory, so a store is also full with this many messages or subjects.
	maxMessages = 250_000_000
	maxSubjects = 4_000_000
	// Keys are in memory and in the checkpoint, of which they can fill all that counts.
	maxKeys     = 1 << 24
	limitPerKey = 256

	maxHeadroomBytes = 128 << 20
)

// segmentFor returns the size of a segment, which is the unit in which space comes back.
func segmentFor(limitBytes int64) int64 { return min(limitBytes/16, wal.DefaultSegmentBytes) }

// adjustLimit sets the limit. The default never falls, or whatever fills the disk could have messages evicted.
func (p *Partition) adjustLimit() {
	limit := p.config.LimitBytes
	if limit == 0 {
		own := p.volume.Bytes()
		free, _ := disk.FreeBytes(p.config.Dir) // a disk that cannot tell has none
		if limit = max((free+own)/2, p.limitBytes.Load()); p.limitBytes.Load() == 0 {
			limit = max(limit, own+headroomFor(2*own), MinLimitBytes)
		}
	}
	p.limitBytes.Store(limit)
}

// headroomFor returns the part of a limit that is kept for acknowledgements, side files and checkpoints.
func headroomFor(limitBytes int64) int64 { return min(limitBytes/8, maxHeadroomBytes) }

func (p *Partition) headroom() int64 { return headroomFor(p.limitBytes.Load()) }

// ceiling returns how much may be used before messages are refused.
func (p *Partition) ceiling() int64 { return p.limitBytes.Load() - p.headroom() }

// used returns how full the store is by the nearest of its limits, in bytes. The caller holds the lock.
func (p *Partition) used() int64 {
	share := max(float64(p.State.Messages)/maxMessages, float64(p.State.Subjects())/maxSubjects)
	return max(p.volume.Bytes()-p.volume.Size(checkpointFile)+p.checkpointCost(), int64(share*float64(p.ceiling())))
}

// checkpointCost returns how much of the checkpoint counts. No removal shrinks
// what it knows of clients and keys, so that must never fill the store.
func (p *Partition) checkpointCost() int64 {
	return min(p.volume.Size(checkpointFile), p.limitBytes.Load()/8)
}

func (p *Partition) batchBytes() int64 { return min(maxBatchBytes, p.limitBytes.Load()/16) }

func (p *Partition) mostKeys() int { return int(min(maxKeys, p.limitBytes.Load()/limitPerKey)) }

// full returns the refusal of a proposal that has no room.
func (p *Partition) full(size int64) error {
	limit := p.limitBytes.Load()
	switch {
	case size > p.ceiling():
		return codec.Errorf(codec.CodeTooLarge, "the message can never fit into the store's limit of %d bytes", limit)
	case p.volume.Bytes()+size <= p.ceiling()/2:
		return codec.Errorf(codec.CodeStoreFull, "it holds at most %d messages on %d subjects", maxMessages, maxSubjects)
	}
	return codec.Errorf(codec.CodeStoreFull, "messages that are still owed fill its limit of %d bytes", limit)
}

func isNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// releaseReserve starts refusing messages, so that what space is left serves acknowledgements.
func (p *Partition) releaseReserve(cause error) {
	p.volume.Release()
	p.diskFull.Store(&cause)
}

// reserve sets space aside for that, and ends the refusing if it can.
func (p *Partition) reserve() {
	switch err := p.volume.Reserve(); {
	case isNoSpace(err):
		if p.diskFull.CompareAndSwap(nil, &err) {
			p.config.Logger.Error("the disk is full; persistent messages are refused until it has room", "error", err)
		}
	case err != nil:
		p.config.Logger.Error("cannot set space aside", "error", err)
	case p.diskFull.Swap(nil) != nil:
		p.config.Logger.Info("the disk has room again")
	}
}
