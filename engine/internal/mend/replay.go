package mend

import (
	"fmt"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// The messages that damage hides are taken to reach at most this far beyond the
// known ones, even if the clock has been set back.
const (
	hiddenNumbers = 1 << 26
	hiddenIDs     = 1000 << codec.IDTimeShift
)

// source is a file to replay.
type source struct {
	name disk.File
	// extent is nil until it is needed.
	extent *extent
}

// replay applies the log since the checkpoint, or all files for want of one.
func (j *job) replay() error {
	before := len(j.report.Damage)
	var sources []source
	for _, f := range j.Volume.Files() {
		if f.Kind == disk.Segment && f.Number >= j.at.Entry || j.rebuilding && f.Kind <= disk.Side {
			sources = append(sources, source{name: f})
		}
	}
	if j.rebuilding {
		if err := j.arrange(sources); err != nil {
			return err
		}
	}
	for i := range sources {
		if err := j.replayFile(sources[i].name, sources[i+1:]); err != nil {
			return err
		}
	}
	missing, free := j.audit.Finish()
	for _, damage := range missing {
		j.report.Damage = append(j.report.Damage, damage)
	}
	if j.freeEntry = free; j.rebuilding {
		// With acknowledgements lost, these would tell of messages that did arrive.
		j.state.Notices = nil
	}
	broken := j.rebuilding || len(j.report.Damage) > before
	if j.report.Lost += j.unindexed.Len(); broken {
		j.report.Lost += j.hidden.Len()
	}
	// What looks like a torn write may be damage too.
	if broken || j.damaged[disk.File{Number: j.Volume.Tail()}] {
		j.state.ExtendLeases()
		end := j.horizon()
		j.state.NextNumber, j.state.NextID = end.number, end.id
	}
	return nil
}

func (j *job) next() mark { return mark{j.state.NextNumber, j.state.NextID} }

// horizon is above all that the store may have held.
func (j *job) horizon() mark {
	next := j.next()
	return mark{next.number + hiddenNumbers, next.id + hiddenIDs}.atLeast(markAt(j.now.Add(time.Millisecond)))
}

func (j *job) replayFile(name disk.File, later []source) error {
	s, err := j.read(name)
	if err != nil {
		return err
	}
	records := s.records
	if slices.ContainsFunc(records, func(r record) bool { return r.publish && !r.isSure() }) {
		after, err := j.startAfter(s.extent().end, later)
		if err != nil {
			return err
		}
		records = s.believed(j.next(), after)
	}
	// Among the files of a lost checkpoint, gaps are usual.
	unbroken := !j.rebuilding
	var fx store.Effects
	for _, r := range records {
		switch next := j.next(); {
		case !r.publish || r.broken:
		case j.rebuilding && !next.atMost(r.from): // it repeats another file, and is kept in case it does not
			j.damaged[name] = true
		case unbroken && next.continuedBy(r.from.number):
			j.hidden.Add(codec.Span{From: next.number, To: r.from.number})
		}
		if err := j.apply(s, r, &fx); err != nil {
			j.condemn(name, j.damage(name, int64(r.offset), err.Error()))
		}
		fx.Reset()
		unbroken = unbroken || r.publish && name.Kind == disk.Segment
	}
	return nil
}

// startAfter returns where the first of some files starts that goes beyond a mark.
func (j *job) startAfter(end mark, sources []source) (mark, error) {
	for i := range sources {
		if err := j.measure(&sources[i]); err != nil {
			return mark{}, err
		}
		if e := sources[i].extent; e.end.number > end.number {
			return e.least, nil
		}
	}
	return j.horizon().atLeast(mark{end.number + hiddenNumbers, end.id + hiddenIDs}), nil
}

func (j *job) measure(f *source) error {
	if f.extent != nil {
		return nil
	}
	if !j.rebuilding { // which expects it
		j.totalBytes += j.Volume.Size(f.name)
	}
	s, err := j.read(f.name)
	if err == nil {
		f.extent = new(s.extent())
	}
	return err
}

// apply applies a record. A broken one gives rows that verify then removes, so
// that those who are owed its messages learn of the loss.
func (j *job) apply(s *sheet, r record, fx *store.Effects) error {
	switch {
	case !r.publish:
		cause, spans := s.bytes(r).Removal()
		for _, span := range spans {
			j.unindexed.Remove(span)
			j.hidden.Remove(span)
		}
		// Cleaning spared what was owed, and those who were owed it may be lost.
		if j.rebuilding && cause == store.Cleaned && len(spans) > 0 {
			return nil
		}
		return j.state.Apply(s.bytes(r), fx)
	case r.opaque:
		j.hidden.Add(codec.Span{From: r.from.number, To: r.from.number + 1})
		return nil
	case j.rebuilding && !r.broken:
		j.at.Key = r.key
	}
	return s.open(r, func(p *store.Publish) error {
		if r.broken { // no later message may be taken for a repeat of these
			p.Instance, p.User, p.Notices = codec.Instance{}, fmt.Appendf(nil, "\x00%d", p.ID), min(p.Notices, 1)
			p.KeyWindow = codec.MaxTTL
		}
		return j.state.Publish(p, store.Place{File: s.name, Key: r.key, Offset: int64(r.offset), Bytes: r.end - r.offset}, fx)
	})
}
