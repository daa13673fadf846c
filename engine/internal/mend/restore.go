package mend

import (
	"errors"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

const withoutCheckpoint = "; without it, only the messages can be rebuilt: durable subscriptions and acknowledgements " +
	"are lost unless the remaining log has them, and messages that were acknowledged or removed may come back"

var (
	checkpointFile = disk.File{Kind: disk.Checkpoint}

	errMisfit = errors.New("this index or another does not fit the checkpoint")
)

func indexOf(f *store.File) disk.File { return disk.File{Kind: disk.Index, Number: f.Index} }

// restore sets the state to that of the checkpoint, or to an empty one if that is lost.
// It reports whether the store is one that has never got so far.
func (j *job) restore() (isNew bool, err error) {
	for _, f := range j.Volume.Files() {
		if f.Kind != disk.Segment {
			j.lastNumber = max(j.lastNumber, f.Number)
		}
	}
	if err = j.restoreCheckpoint(j.Index); errors.Is(err, errMisfit) {
		err = j.restoreCheckpoint(func(f *store.File) error { return j.damage(indexOf(f), 0, errMisfit.Error()) })
	}
	if errors.Is(err, errMisfit) {
		err = j.damage(checkpointFile, 0, "it does not fit the files that it names")
	}
	damage, lost := errors.AsType[*wal.DamageError](err)
	if !lost {
		return false, err
	}
	j.state, j.at, j.rebuilding = store.New(), store.Position{Entry: j.Volume.Tail()}, true
	if j.audit, err = j.examined.Audit(j.at.Entry); err != nil {
		return false, err
	}
	if j.Volume.Bytes() == 0 && j.audit.IsNew() && len(j.report.Damage) == 0 {
		return true, nil
	}
	j.condemn(checkpointFile, j.damage(checkpointFile, damage.Offset, damage.Cause+withoutCheckpoint))
	return false, nil
}

// restoreCheckpoint returns a *wal.DamageError if the checkpoint cannot be read.
func (j *job) restoreCheckpoint(index func(*store.File) error) error {
	r, err := j.Checkpoint()
	if err != nil {
		return err
	}
	j.advance(j.Volume.Size(checkpointFile))
	if j.audit, err = j.examined.Audit(r.Entry); err != nil {
		return err
	}
	described := false
	for i, f := range r.Files() {
		if j.lastNumber = max(j.lastNumber, f.Index); f.Name.Kind == disk.Side {
			j.lastNumber = max(j.lastNumber, f.Name.Number)
		}
		err := index(f)
		if _, lost := errors.AsType[*wal.DamageError](err); lost {
			j.condemn(indexOf(f), err)
			described, err = true, j.describe(r, f, r.Live(i))
		}
		if err != nil {
			return err
		}
		j.advance(j.Volume.Size(indexOf(f)))
	}
	state, missing, err := r.Finish()
	if err != nil || missing > 0 && !described {
		return errMisfit
	}
	j.state, j.at = state, r.Position
	for i := 0; j.unindexed.Len() < missing && i < len(r.Files()); i++ {
		j.noteUnindexed(r.Live(i))
	}
	return nil
}

func (j *job) noteUnindexed(live *queue.Set) {
	for span := range live.Spans(queue.Everything) {
		j.unindexed.Add(span)
		for row := range j.state.Rows(span) {
			j.unindexed.Remove(row.Span())
		}
	}
}

// describe makes a file's index from its records.
func (j *job) describe(r *store.Restoration, f *store.File, live *queue.Set) error {
	j.totalBytes += j.Volume.Size(f.Name)
	s, err := j.read(f.Name)
	if err != nil {
		return err
	}
	for _, record := range s.believed(mark{}, endOfTime) {
		if !record.publish || record.broken || live.First(record.numbers()).Empty() {
			continue
		}
		// A record that is out of order is left out, and its messages count as missing.
		_ = s.open(record, func(p *store.Publish) error { return r.Describe(f, p, int64(record.offset)) })
	}
	return nil
}
