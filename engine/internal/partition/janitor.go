package partition

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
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
	segmentBytes int64
	// named is the files of the checkpoint on disk, and firstEntry where its log starts.
	named      map[disk.File]bool
	firstEntry uint64
	// oldKeys says that one of them is not under the present key.
	oldKeys, toldOfKeys bool
	// lastNumber is that of the newest side file or index.
	lastNumber uint64
	damaged    map[disk.File]bool

	// warned says that the store has passed the mark, and not come down since.
	warned bool
	// nextChores is when the work is due that is not for every round.
	nextChores time.Time
	failing    bool
}

func (j *janitor) newNumber() uint64 {
	j.lastNumber++
	return j.lastNumber
}

func (p *Partition) tidyUntilStopped() {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			p.expire(now)
			p.tidying.Lock()
			p.noteTidying(p.tidy(now))
			p.tidying.Unlock()
		case <-p.stop:
			return
		}
	}
}

func (p *Partition) expire(now time.Time) {
	for more := true; more; {
		p.Lock()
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
	p.adjustLimit()
	idle, err := p.sealIfIdle(now)
	if err = errors.Join(err, p.keepBelowMark(), p.recoverDisk()); err != nil {
		return err
	}
	worthwhile := j.segmentBytes
	if idle {
		worthwhile = idleGainBytes
	}
	if j.oldKeys && len(j.damaged) == 0 {
		j.nextChores = time.Time{} // and go on with the next round
		return p.compact(sparsePercent)
	}
	if !j.oldKeys && !j.toldOfKeys && p.packer.Key() != 0 {
		j.toldOfKeys = true
		p.config.Logger.Info("all stored messages are under the first key; any others can be removed", "key", p.packer.Key())
	}
	p.Lock()
	found := p.survey(sparsePercent)
	p.Unlock()
	if found.gain >= max(worthwhile, saving) {
		return p.compact(sparsePercent)
	}
	return nil
}

func (p *Partition) sealIfIdle(now time.Time) (idle bool, err error) {
	p.logging.Lock()
	defer p.logging.Unlock()
	if now.Sub(p.batch.lastCommit) < idleTime {
		return false, nil
	}
	return true, p.volume.Seal()
}

// noteTidying follows all tidying. What failed is tried again with the next chores.
func (p *Partition) noteTidying(err error) {
	if err == nil {
		return
	}
	p.janitor.nextChores = time.Now().Add(idleTime / 2)
	if p.janitor.failing = true; p.diskFull.Load() == nil {
		p.config.Logger.Error("cannot tidy the store", "error", err)
	}
	if isNoSpace(err) {
		p.releaseReserve(err)
	}
}
