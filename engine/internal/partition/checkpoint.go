package partition

import (
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

func indexOf(f *store.File) disk.File { return disk.File{Kind: disk.Index, Number: f.Index} }

func namedFiles(files []*store.File) map[disk.File]bool {
	named := map[disk.File]bool{checkpointFile: true}
	for _, f := range files {
		named[f.Name], named[indexOf(f)] = true, true
	}
	return named
}

// checkpoint saves the State, and deletes the files that it no longer needs. No
// file is deleted in any other way, so a crash always finds all that the
// checkpoint on disk names.
func (p *Partition) checkpoint() error {
	// On the heap, these bytes would stay resident as garbage until it had doubled.
	scratch, err := unix.Mmap(-1, 0, int(max(checkpointBytes, 4*p.volume.Size(checkpointFile))), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	half := len(scratch) / 2
	return errors.Join(p.save(scratch[:0:half], scratch[half:half]), unix.Munmap(scratch))
}

// settle finishes the files that the State has, forgets the empty ones, and calls f with the lock. The log goes on with the entry next.
func (p *Partition) settle(f func(next uint64)) error {
	p.logging.Lock()
	defer p.logging.Unlock()
	settled := func(next uint64) {
		p.Lock()
		defer p.Unlock()
		p.State.Forget(func(*store.File) bool { return true })
		f(next)
	}
	if p.log != nil {
		return p.log.Settle(settled)
	}
	err := p.volume.Roll()
	if err == nil {
		settled(p.volume.Tail())
	}
	return err
}

// save is checkpoint with two empty buffers.
func (p *Partition) save(data, index []byte) error {
	var (
		unindexed []*store.File
		after     files
		saved     int64
	)
	if err := p.settle(func(next uint64) {
		for _, f := range p.State.Files() {
			if f.Index == 0 {
				f.Index = p.janitor.newNumber()
			}
			if !p.janitor.named[indexOf(f)] {
				unindexed = append(unindexed, f)
			}
		}
		if p.packer.Key() != 0 || p.janitor.oldKeys {
			p.State.RepackWills(p.repack)
		}
		after = files{namedFiles(p.State.Files()), next, p.hasOldKeys()}
		data, saved = p.State.AppendCheckpoint(data, store.Position{Entry: next, Key: p.packer.Key()}), p.unsavedBytes.Load()
	}); err != nil {
		return err
	}
	for _, f := range unindexed {
		index = disk.Protect(f.AppendIndex(index[:0]))
		if err := p.volume.Write(indexOf(f), index); err != nil {
			return err
		}
	}
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	if err := p.volume.Write(checkpointFile, disk.Protect(data)); err != nil {
		return err
	}
	if p.janitor.oldKeys {
		p.janitor.rekeyedAt = after.firstEntry
	}
	p.janitor.files = after
	p.unsavedBytes.Add(-saved)
	return p.sweep()
}

// repack puts a payload under the present key. One that cannot be read stays as it is.
func (p *Partition) repack(packed []byte) []byte {
	if disk.KeyOf(packed) == p.packer.Key() {
		return packed
	}
	plain, buffer, err := p.packer.Unpack(new(queue.Meter), packed)
	if err != nil {
		return packed
	}
	defer buffer.Release()
	return p.packer.Pack(nil, plain)
}

func (p *Partition) hasOldKeys() bool {
	return slices.ContainsFunc(p.State.Files(), func(f *store.File) bool { return f.Key != p.packer.Key() })
}

// sweep deletes what neither the checkpoint nor the log since needs, nor a copy that lags. The caller holds sweeping.
func (p *Partition) sweep() (err error) {
	j, first := &p.janitor, p.janitor.firstEntry
	if p.log != nil {
		first = p.log.Trim(first, p.canSpare())
	}
	p.Files.Lock()
	files := p.volume.Files() // from here on, no reader knows of those that go
	p.Files.Unlock()
	j.spareBytes, j.firstKept = 0, first
	for _, f := range files {
		switch {
		case j.named[f]:
		case f.Kind != disk.Segment || f.Number < first:
			err = errors.Join(err, p.volume.Remove(f))
		case f.Number < j.firstEntry:
			j.spareBytes += p.volume.Size(f)
		}
	}
	maps.DeleteFunc(j.linked, func(f disk.File, _ int64) bool { return !j.named[f] })
	p.tally()
	return err
}
