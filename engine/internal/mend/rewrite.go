package mend

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// target is all that a repair does to a directory. Tests make it stop at each step.
type target interface {
	Prepare() error
	Keep(disk.File) error
	Write(disk.File, []byte) error
	Restart(index uint64) error
	Remove(disk.File) error
}

// rewrite saves the state. Until the checkpoint is replaced it touches only
// files that nothing names, so another repair finds what this one found. From
// then until Restart the log ends before the checkpoint's entry: that keeps a
// broker from starting, and another repair has only that to mend.
func (j *job) rewrite(to target) error {
	if err := to.Prepare(); err != nil {
		return err
	}
	if err := j.setAside(to); err != nil {
		return err
	}
	j.state.Forget(func(*store.File) bool { return true })
	for _, f := range slices.Clone(j.state.Files()) {
		if j.damaged[f.Name] {
			if err := j.move(f, to); err != nil {
				return err
			}
		}
	}
	err := j.checkpoint(to)
	if err == nil {
		err = to.Restart(j.freeEntry)
	}
	if err != nil {
		return err
	}
	named := j.named()
	for _, f := range j.Volume.Files() {
		if !named[f] {
			err = errors.Join(err, to.Remove(f))
		}
	}
	return err
}

// named returns the files that the state needs.
func (j *job) named() map[disk.File]bool {
	named := map[disk.File]bool{checkpointFile: true, {Kind: disk.Segment, Number: j.freeEntry}: true}
	for _, f := range j.state.Files() {
		named[f.Name], named[indexOf(f)] = true, true
	}
	return named
}

// setAside keeps the damaged files, and frees the space of what an unfinished repair has written.
func (j *job) setAside(to target) (err error) {
	named := j.named()
	for _, f := range j.Volume.Files() {
		if j.damaged[f] {
			err = to.Keep(f)
		} else if !named[f] && f.Kind != disk.Segment && !j.rebuilding {
			err = to.Remove(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// move puts a side file in the place of a damaged file. The records are copied as they are, under the same key.
func (j *job) move(f *store.File, to target) error {
	s, err := j.read(f.Name)
	if err != nil {
		return err
	}
	var (
		data  []byte
		moves []store.Move
		last  = -1
	)
	for row := range j.state.Rows(f.Span()) {
		r, ok := s.recordOf(row)
		if !ok {
			return fmt.Errorf("%s reads differently each time: copy the data directory to a sound disk, and repair the copy", j.Volume.Path(f.Name))
		}
		if r.offset != last {
			moves = append(moves, store.Move{Number: row.Number(), Offset: int64(len(data))})
			data, last = append(data, s.bytes(r)...), r.offset
		}
	}
	side := &store.File{Name: disk.File{Kind: disk.Side, Number: j.newNumber()}, Key: f.Key}
	j.state.Replace([]*store.File{f}, side, int64(len(data)), moves)
	return to.Write(side.Name, data)
}

// checkpoint writes the indexes that are lacking, and then the checkpoint.
func (j *job) checkpoint(to target) error {
	for _, f := range j.state.Files() {
		if f.Index == 0 || j.damaged[indexOf(f)] {
			f.Index = j.newNumber()
			if err := to.Write(indexOf(f), disk.Protect(f.AppendIndex(nil))); err != nil {
				return err
			}
		}
	}
	data := j.state.AppendCheckpoint(nil, store.Position{Entry: j.freeEntry, Key: j.at.Key})
	return to.Write(checkpointFile, disk.Protect(data))
}

func (j *job) newNumber() uint64 {
	j.lastNumber++
	return j.lastNumber
}
