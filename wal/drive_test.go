package wal

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"pgregory.net/rapid"
)

// drive stands between a log and its directory, and knows what a power cut would
// leave. Each write and each fsync is a step, at which it can fail or take a picture.
type drive struct {
	writer
	t   *rapid.T
	log *Log

	synced   durable
	steps    int // until the mishap
	failures int // in a row from there; with none, the mishap is a crash
	crash    *picture
}

// durable is what has been synced.
type durable struct {
	content files
	names   []string
}

// picture is a directory at the moment of a crash.
type picture struct {
	synced durable
	cached files
}

func (d *drive) attach(l *Log) {
	d.log, d.writer = l, l.writer
	l.writer, l.sync = d, d.syncFile
}

func (d *drive) picture() *picture {
	return &picture{durable{maps.Clone(d.synced.content), d.synced.names}, readFiles(d.t, d.log.dir)}
}

func (d *drive) step() error {
	d.steps--
	if d.steps < 0 && d.failures > 0 {
		d.failures--
		return syscall.EIO
	}
	if d.steps == -1 {
		d.crash = d.picture()
	}
	return nil
}

func (d *drive) keep(path string) { d.synced.content[filepath.Base(path)] = read(d.t, path) }

func (d *drive) write(index uint64, head, data []byte) error {
	tail := d.log.Path(d.log.Tail())
	failure := d.step()
	must(d.t, d.writer.write(index, head, data))
	if _, err := os.Stat(d.log.Path(index + 1)); err == nil {
		d.keep(tail) // tidwall syncs a segment before it begins the next
	} else if failure != nil {
		written := rapid.IntRange(0, len(head)+len(data)).Draw(d.t, "written")
		must(d.t, os.Truncate(tail, d.log.tailBytes+int64(written)))
	}
	return failure
}

func (d *drive) sync() error {
	err := d.step()
	if err == nil {
		d.keep(d.log.Path(d.log.Tail()))
	}
	return err
}

func (d *drive) syncFile(f *os.File) error {
	if err := d.step(); err != nil {
		return err
	}
	if f != d.log.names {
		d.keep(f.Name())
		return nil
	}
	cached := readFiles(d.t, d.log.dir)
	d.synced.names = slices.Collect(maps.Keys(cached))
	maps.DeleteFunc(d.synced.content, func(name string, _ []byte) bool { return cached[name] == nil })
	return nil
}

// cutPower loses any part of what was not synced.
func (p *picture) cutPower(t *rapid.T) {
	names := slices.Concat(p.synced.names, slices.Collect(maps.Keys(p.cached)))
	slices.Sort(names)
	left := files{}
	for _, name := range slices.Compact(names) {
		content, there := p.cached[name]
		if there != slices.Contains(p.synced.names, name) && rapid.Bool().Draw(t, "lose "+name) {
			continue
		}
		if left[name] = p.synced.content[name]; there {
			left[name] = tear(t, p.synced.content[name], content)
		}
	}
	p.cached, p.synced = left, durable{maps.Clone(left), slices.Collect(maps.Keys(left))}
}

// tear returns a file that was on its way from one content to another.
func tear(t *rapid.T, before, after []byte) []byte {
	switch {
	case bytes.Equal(before, after) || rapid.IntRange(0, 3).Draw(t, "whole") == 3:
		return after
	case bytes.HasPrefix(before, after):
		return before
	case bytes.HasPrefix(after, before):
		torn := bytes.Clone(after[:rapid.IntRange(len(before), len(after)).Draw(t, "size")])
		from := rapid.IntRange(len(before), len(torn)).Draw(t, "hole")
		clear(torn[from:rapid.IntRange(from, len(torn)).Draw(t, "hole end")])
		return torn
	}
	same := 0
	for before[same] == after[same] {
		same++
	}
	at := min(same+rapid.IntRange(0, slotBytes).Draw(t, "overwritten"), len(before), len(after))
	return slices.Concat(after[:at], before[at:])
}
