package partition

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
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

// save is checkpoint with two empty buffers.
func (p *Partition) save(data, index []byte) error {
	p.logging.Lock()
	if err := p.volume.Roll(); err != nil {
		p.logging.Unlock()
		return err
	}
	p.Lock()
	p.State.Forget(func(*store.File) bool { return true })
	var unindexed []*store.File
	for _, f := range p.State.Files() {
		if f.Index == 0 {
			f.Index = p.janitor.newNumber()
		}
		if !p.janitor.named[indexOf(f)] {
			unindexed = append(unindexed, f)
		}
	}
	at, named := store.Position{Entry: p.volume.Tail(), Key: p.packer.Key()}, namedFiles(p.State.Files())
	data, saved := p.State.AppendCheckpoint(data, at), p.unsavedBytes.Load()
	oldKeys := p.hasOldKeys()
	p.Unlock()
	p.logging.Unlock()

	for _, f := range unindexed {
		index = disk.Protect(f.AppendIndex(index[:0]))
		if err := p.volume.Write(indexOf(f), index); err != nil {
			return err
		}
	}
	if err := p.volume.Write(checkpointFile, disk.Protect(data)); err != nil {
		return err
	}
	p.janitor.named, p.janitor.firstEntry, p.janitor.oldKeys = named, at.Entry, oldKeys
	p.unsavedBytes.Add(-saved)
	return p.sweep()
}

func (p *Partition) hasOldKeys() bool {
	return slices.ContainsFunc(p.State.Files(), func(f *store.File) bool { return f.Key != p.packer.Key() })
}

// sweep deletes what neither the checkpoint nor the log since needs.
func (p *Partition) sweep() (err error) {
	p.Files.Lock()
	files := p.volume.Files() // from here on, no reader knows of those that go
	p.Files.Unlock()
	for _, f := range files {
		if !p.janitor.named[f] && (f.Kind != disk.Segment || f.Number < p.janitor.firstEntry) {
			err = errors.Join(err, p.volume.Remove(f))
		}
	}
	return err
}
