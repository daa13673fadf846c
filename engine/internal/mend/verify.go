package mend

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

// verify finds each message in its record, and removes those that are not there.
func (j *job) verify() error {
	for _, f := range j.state.Files() {
		if j.seen[f.Name] && !j.damaged[f.Name] && f.Index == 0 { // its rows have just been made from its records
			continue
		}
		s, err := j.read(f.Name)
		if err != nil {
			return err
		}
		if len(s.content) == 0 {
			s.faults = append(s.faults, j.damage(f.Name, 0, "the file is missing or empty"))
			j.condemn(f.Name, s.faults[0])
		}
		if unreadable := j.unreadable(f, s); len(unreadable) > 0 {
			before := j.state.Messages
			if err := j.state.Apply(store.AppendRemove(nil, store.Damaged, j.now.UnixMilli(), unreadable), new(store.Effects)); err != nil {
				return err
			}
			j.report.Lost += before - j.state.Messages
		}
	}
	return nil
}

// unreadable returns the messages that a file lacks, and reports each run of them that no known fault explains.
func (j *job) unreadable(f *store.File, s *sheet) (spans []codec.Span) {
	goodEnd, inRun := int64(0), false
	for row := range j.state.Rows(f.Span()) {
		if r, ok := s.recordOf(row); ok {
			goodEnd, inRun = int64(r.end), false
			continue
		}
		explains := func(fault *wal.DamageError) bool { return goodEnd <= fault.Offset && fault.Offset <= row.Offset() }
		if !inRun && !slices.ContainsFunc(s.faults, explains) {
			cause := "the record that belongs here is not intact"
			if row.Offset() >= int64(len(s.content)) {
				cause = "the file ends before a message that it must have"
			}
			j.condemn(f.Name, j.damage(f.Name, min(row.Offset(), int64(len(s.content))), cause))
		}
		spans, inRun = store.Extend(spans, row.Span()), true
	}
	return spans
}
