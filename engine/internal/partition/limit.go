package partition

import (
	"log/slog"
	"sync"
	"sync/atomic"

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
	// leastShareBytes is the smallest segment and batch.
	leastShareBytes = 8 << 10
)

// quarters is the room that the partitions of a node share. A single broker's has one.
type quarters struct {
	dir          string
	logger       *slog.Logger
	fixedLimit   int64
	segmentBytes int64
	// tenants has those that are open.
	tenants    []atomic.Pointer[Partition]
	limitBytes atomic.Int64
	// reserving is held to change the reserve, and diskFull is why that is not in place.
	reserving sync.Mutex
	diskFull  atomic.Pointer[error]
	// warned says that the store has passed the mark, and not come down since.
	warned     atomic.Bool
	toldOfKeys atomic.Bool
	// wantedBytes is the room that a tenant waits for.
	wantedBytes atomic.Int64
}

func newQuarters(config Config, partitions int) *quarters {
	limit := config.LimitBytes
	if limit == 0 {
		free, _ := disk.FreeBytes(config.Dir) // the disk may be full only for now, and errors are Open's to report
		limit = max(free/2, 16<<20)
	}
	// A segment is the unit in which space comes back.
	segmentBytes := max(min(limit/16, 8*wal.DefaultSegmentBytes)/int64(partitions), leastShareBytes)
	return &quarters{
		dir: config.Dir, logger: config.Logger, fixedLimit: config.LimitBytes, segmentBytes: min(segmentBytes, wal.DefaultSegmentBytes),
		tenants: make([]atomic.Pointer[Partition], partitions),
	}
}

func (q *quarters) all(yield func(*Partition) bool) {
	for i := range q.tenants {
		if p := q.tenants[i].Load(); p != nil && !yield(p) {
			return
		}
	}
}

// bytes returns the size of all files.
func (q *quarters) bytes() (bytes int64) {
	for p := range q.all {
		bytes += p.volume.Bytes()
	}
	return bytes
}

// adjustLimit sets the limit. The default never falls, or whatever fills the disk could have messages evicted.
// It has room for all that is there on opening.
func (q *quarters) adjustLimit(opening bool) {
	limit := q.fixedLimit
	if limit == 0 {
		own := q.countedBytes()
		free, _ := disk.FreeBytes(q.dir) // a disk that cannot tell has none
		if limit = max((free+own)/2, q.limitBytes.Load()); opening {
			limit = max(limit, own+headroomFor(2*own), MinLimitBytes)
		}
	}
	q.limitBytes.Store(limit)
}

// headroomFor returns the part of a limit that is kept for acknowledgements, side files and checkpoints.
func headroomFor(limitBytes int64) int64 { return min(limitBytes/8, maxHeadroomBytes) }

func (q *quarters) headroom() int64 { return headroomFor(q.limitBytes.Load()) }

// ceiling returns how much may be used before messages are refused.
func (q *quarters) ceiling() int64 { return q.limitBytes.Load() - q.headroom() }

// countedBytes returns what counts of all files.
func (q *quarters) countedBytes() (bytes int64) {
	for p := range q.all {
		bytes += p.ownBytes()
	}
	return bytes
}

func (p *Partition) ownBytes() int64 {
	return p.volume.Bytes() - p.volume.Size(checkpointFile) + p.checkpointCost() - p.share.uncountedBytes.Load()
}

// used returns how full the store is by the nearest of its limits, in bytes. The caller holds the lock.
func (p *Partition) used() int64 {
	p.count()
	var messages, subjects int64
	for tenant := range p.all {
		messages, subjects = messages+tenant.share.messages.Load(), subjects+tenant.share.subjects.Load()
	}
	return max(p.countedBytes(), p.asBytes(messages, subjects))
}

// ownUsed is used for this partition alone.
func (p *Partition) ownUsed() int64 {
	return max(p.ownBytes(), p.asBytes(int64(p.State.Messages), int64(p.State.Subjects())))
}

func (q *quarters) asBytes(messages, subjects int64) int64 {
	return int64(max(float64(messages)/maxMessages, float64(subjects)/maxSubjects) * float64(q.ceiling()))
}

// checkpointCost returns how much of the checkpoint counts. No removal shrinks
// what it knows of clients and keys, so that must never fill the store.
func (p *Partition) checkpointCost() int64 {
	return min(p.volume.Size(checkpointFile), p.limitBytes.Load()/8/int64(len(p.tenants)))
}

// batchBytes is small enough for the headroom to take one of each partition, which admit at the same time.
func (q *quarters) batchBytes() int64 {
	return min(maxBatchBytes, max(q.limitBytes.Load()/16/int64(len(q.tenants)), leastShareBytes))
}

func (p *Partition) mostKeys() int { return int(min(maxKeys, p.limitBytes.Load()/limitPerKey)) }

// full returns the refusal of a proposal that has no room.
func (p *Partition) full(size int64) error {
	limit := p.limitBytes.Load()
	switch {
	case size > p.ceiling():
		return codec.Errorf(codec.CodeTooLarge, "the message can never fit into the store's limit of %d bytes", limit)
	case p.bytes()+size <= p.ceiling()/2:
		return codec.Errorf(codec.CodeStoreFull, "it holds at most %d messages on %d subjects", maxMessages, maxSubjects)
	}
	return codec.Errorf(codec.CodeStoreFull, "messages that are still owed fill its limit of %d bytes", limit)
}

// releaseReserve starts refusing messages, so that what space is left serves acknowledgements.
func (p *Partition) releaseReserve(cause error) {
	p.reserving.Lock()
	defer p.reserving.Unlock()
	if p.volume.Release(); p.log != nil {
		disk.Reserve(p.dir).Release()
	}
	p.diskFull.Store(&cause)
}

// reserve sets space aside for that, and ends the refusing if it can.
func (p *Partition) reserve() {
	p.reserving.Lock()
	defer p.reserving.Unlock()
	switch err := p.fillReserve(); {
	case disk.IsNoSpace(err):
		if p.diskFull.CompareAndSwap(nil, &err) {
			p.config.Logger.Error("the disk is full; persistent messages are refused until it has room", "error", err)
		}
	case err != nil:
		p.config.Logger.Error("cannot set space aside", "error", err)
	case p.diskFull.Swap(nil) != nil:
		p.config.Logger.Info("the disk has room again")
	}
}

func (p *Partition) fillReserve() error {
	if p.log == nil {
		return p.volume.Reserve()
	}
	var checkpoints int64
	for tenant := range p.all {
		checkpoints += tenant.volume.Size(checkpointFile)
	}
	return disk.Reserve(p.dir).Fill(checkpoints)
}
