package partition

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const (
	tidyEvery = 100 * time.Millisecond
	// idleTime without a commit makes the log worth sealing, and small gains worth a checkpoint.
	idleTime      = time.Second
	idleGainBytes = 4 << 10
	// A checkpoint is due after this much log, or four times its own size.
	checkpointBytes = 64 << 20
	// sparsePercent is how little of a file must be needed for it to be rewritten when there is room.
	sparsePercent = 25
)

// janitor is what tidying guards.
type janitor struct {
	files
	// spareBytes is the log that is kept only for copies that lag, and firstKept is where all that is kept starts.
	spareBytes int64
	firstKept  uint64
	// linked has the files that are still shared since a split, with the bytes of each that are other partitions'.
	linked map[disk.File]int64
	// rekeyedAt is the entry from which on the log has only the present key.
	rekeyedAt uint64
	// relievedAt is the entry that was applied when it last made room for other copies.
	relievedAt uint64
	// lastNumber is that of the newest side file or index.
	lastNumber uint64
	damaged    map[disk.File]bool

	// nextChores is when the work is due that is not for every round.
	nextChores time.Time
	failing    bool
}

// files is what the checkpoint on disk needs.
type files struct {
	named map[disk.File]bool
	// firstEntry is where its log starts.
	firstEntry uint64
	// oldKeys says that a file, or the log, is not under the present key.
	oldKeys bool
}

func (j *janitor) newNumber() uint64 {
	j.lastNumber++
	return j.lastNumber
}

func (p *Partition) tidyUntil(stop <-chan struct{}) {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			p.expire(now)
			p.tidying.Lock()
			p.noteTidying(p.tidy(now))
			p.tidying.Unlock()
		case <-stop:
			return
		}
	}
}

func (p *Partition) expire(now time.Time) {
	for more := true; more; {
		p.Lock()
		if p.audience == nil {
			p.Unlock()
			return
		}
		spans, left := p.State.Expiring(now.UnixMilli())
		if more = left; len(spans) > 0 {
			p.NoteNow(store.AppendRemove(nil, store.Expired, now.UnixMilli(), spans))
		} else if p.noticesMayGo() { // they have waited for room
			p.bell.Ring()
		}
		p.Unlock()
	}
}

func (p *Partition) tidy(now time.Time) error {
	j := &p.janitor
	saving := p.volume.Size(checkpointFile)
	if !j.failing && p.unsavedBytes.Load() >= max(checkpointBytes, 4*saving) {
		return p.compact(sparsePercent)
	}
	if now.Before(j.nextChores) {
		return nil
	}
	j.nextChores, j.failing = now.Add(idleTime/2), false
	p.adjustLimit(false)
	idle, err := p.sealIfIdle(now)
	if err = errors.Join(err, p.keepBelowMark(), p.recoverDisk(), p.shareRoom()); err != nil {
		return err
	}
	worthwhile := p.segmentBytes
	if idle {
		worthwhile = idleGainBytes
	}
	moreMayFollow := p.metOldKey.Swap(false) // until its leader has the present key
	if moreMayFollow {
		j.oldKeys = true
		p.share.rekeyed.Store(false)
		p.toldOfKeys.Store(false)
	}
	if (j.oldKeys && !moreMayFollow || len(j.linked) > 0) && len(j.damaged) == 0 {
		j.nextChores = time.Time{} // and go on with the next round
		return p.compact(sparsePercent)
	}
	if !j.oldKeys && j.firstKept >= j.rekeyedAt && p.packer.Key() != 0 {
		p.tellOfKeys()
	}
	p.Lock()
	found := p.survey(sparsePercent)
	p.Unlock()
	if found.gain >= max(worthwhile, saving) {
		return p.compact(sparsePercent)
	}
	return nil
}

// tellOfKeys is for a partition that needs only the first key. It logs that once the same holds for all that are on the disk.
func (p *Partition) tellOfKeys() {
	if p.share.rekeyed.Store(true); p.toldOfKeys.Load() {
		return
	}
	for index := range p.tenants {
		if tenant := p.tenants[index].Load(); tenant != nil && !tenant.share.rekeyed.Load() || tenant == nil && replica.Exists(Dir(p.dir, index)) {
			return
		}
	}
	if !p.toldOfKeys.Swap(true) {
		p.logger.Info("all stored messages are under the first key; any others can be removed", "key", p.packer.Key())
	}
}

func (p *Partition) sealIfIdle(now time.Time) (idle bool, err error) {
	if now.Sub(time.Unix(0, p.lastEntry.Load())) < idleTime {
		return false, nil
	}
	p.logging.Lock()
	defer p.logging.Unlock()
	return true, p.volume.Seal()
}

// noteTidying follows all tidying. What failed is tried again with the next chores.
func (p *Partition) noteTidying(err error) {
	if err == nil {
		return
	}
	p.janitor.nextChores = time.Now().Add(idleTime / 2)
	if p.janitor.failing = true; p.diskFull.Load() == nil && !errors.Is(err, replica.ErrNotYet) && !errors.Is(err, replica.ErrNotLeader) {
		p.config.Logger.Error("cannot tidy the store", "error", err)
	}
	if disk.IsNoSpace(err) {
		p.releaseReserve(err)
	}
}
