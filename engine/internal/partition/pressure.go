package partition

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// A node's limit is for all of its copies, but only a partition's leader can remove messages,
// and that may be elsewhere. So each copy reports its part of the node's excess, and the
// leader sheds the most that any asks for.

// patience is how long a partition that has no room waits for the others to make some.
const patience = 3 * idleTime / 2

// share is what a partition tells the others of its node, and its own committer, without a lock.
type share struct {
	messages, subjects atomic.Int64
	// uncountedBytes is in its files, but is given up as soon as room is needed, or counts for another.
	uncountedBytes atomic.Int64
	// crowded is the refusal of messages while too few copies have room.
	crowded atomic.Pointer[error]
	// rekeyed says that it has been found to need no key but the first.
	rekeyed atomic.Bool
}

// count is for a caller that holds the lock.
func (p *Partition) count() {
	p.share.messages.Store(int64(p.State.Messages))
	p.share.subjects.Store(int64(p.State.Subjects()))
}

// tally follows a sweep.
func (p *Partition) tally() {
	bytes := p.janitor.spareBytes
	for _, others := range p.janitor.linked {
		bytes += others
	}
	p.share.uncountedBytes.Store(bytes)
}

// canSpare reports whether the log can be kept for copies that lag.
func (p *Partition) canSpare() bool {
	return p.diskFull.Load() == nil && (p.janitor.spareBytes == 0 || p.bytes() < p.ceiling())
}

// canClean reports whether cleaning up would free enough to matter. It takes the lock.
func (p *Partition) canClean() bool {
	p.Lock()
	defer p.Unlock()
	var bytes int64
	for _, f := range p.State.Files() {
		if size, owed := p.volume.Size(f.Name), f.OwedBytes(); owed*100 < size*cleanUp.percent {
			bytes += size - owed
		}
	}
	return bytes-p.share.uncountedBytes.Load() > p.segmentBytes
}

func (p *Partition) othersCanClean() bool {
	for tenant := range p.all {
		if tenant != p && tenant.canClean() {
			return true
		}
	}
	return false
}

// awaitOthers waits for the node's other partitions to make room, if there is hope of that.
// A store that is known to be full refuses at once.
func (p *Partition) awaitOthers(needed int64, hope func() bool) {
	lacksRoom := func() bool { return p.usedNow() > p.ceiling()-needed }
	if len(p.tenants) == 1 || p.isFull.Load() || !lacksRoom() || !hope() {
		return
	}
	p.wantedBytes.Add(needed)
	defer p.wantedBytes.Add(-needed)
	for deadline := time.Now().Add(patience); lacksRoom() && time.Now().Before(deadline); {
		time.Sleep(tidyEvery / 4)
	}
}

// pressure returns what this copy asks of its leader.
func (p *Partition) pressure() replica.Pressure {
	limit, used, most := p.limitBytes.Load(), p.usedNow(), p.ceiling()-max(p.batchBytes(), p.wantedBytes.Load())
	own := replica.Pressure{DiskFull: p.diskFull.Load() != nil}
	if used >= limit/100*markPercent {
		own.SpareBytes = p.excess(limit / 100 * goalPercent)
	}
	if own.DiskFull {
		own.SpareBytes = max(own.SpareBytes, diskReliefBytes)
	}
	if used > most {
		own.NeededBytes, own.StoreFull = p.excess(most-p.headroom()/2), !p.canClean() && !p.othersCanClean()
	}
	return own
}

// shareRoom is the chore of a replicated partition.
func (p *Partition) shareRoom() (err error) {
	if p.log == nil {
		return nil
	}
	if p.janitor.firstKept < p.janitor.firstEntry {
		p.sweeping.Lock()
		err = p.sweep()
		p.sweeping.Unlock()
	}
	most := p.pressure()
	p.log.Report(most)
	others, voters, _ := p.log.Pressures()
	p.noteCrowding(others, voters)
	most.SpareBytes = 0 // which has been seen to
	for _, other := range others {
		if other.Applied >= p.janitor.relievedAt { // or else it asks for what has been done
			most.SpareBytes, most.NeededBytes = max(most.SpareBytes, other.SpareBytes), max(most.NeededBytes, other.NeededBytes)
			most.StoreFull = most.StoreFull || other.StoreFull
		}
	}
	return errors.Join(err, p.relieve(most))
}

func (p *Partition) relieve(most replica.Pressure) error {
	if most.SpareBytes <= 0 && most.NeededBytes <= 0 {
		return nil
	}
	before := p.ownUsedNow()
	err := p.shrink(cleanUp, most.SpareBytes)
	for _, m := range append([]measure{cleanUpHard}, harshMeasures(p.config.Evict && most.StoreFull)...) {
		if err == nil && most.NeededBytes > 0 {
			err = p.shrink(m, most.NeededBytes-(before-p.ownUsedNow()))
		}
	}
	if p.ownUsedNow() < before {
		_, _, p.janitor.relievedAt = p.log.Pressures()
	}
	return err
}

// noteCrowding refuses messages while the copies that have room are no majority. The rest of it then serves acknowledgements.
func (p *Partition) noteCrowding(others []replica.Pressure, voters int) {
	var refusal error
	roomy := voters
	for _, other := range others {
		if other.DiskFull {
			roomy, refusal = roomy-1, codec.Errorf(codec.CodeDiskFailed, "too many nodes with a copy of partition %d have a full disk", p.index)
		} else if other.StoreFull && !p.config.Evict {
			roomy, refusal = roomy-1, codec.Errorf(codec.CodeStoreFull, "messages that are still owed fill the limit of too many nodes with a copy of partition %d", p.index)
		}
	}
	if refusal == nil || roomy > voters/2 {
		p.share.crowded.Store(nil)
	} else {
		p.share.crowded.Store(&refusal)
	}
}
