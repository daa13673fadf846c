package partition

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

// splittingName is where the partitions are made. One rename then turns a single broker's directory into a node's.
const splittingName = ".splitting"

// Split turns the store of a single broker, or nothing, into so many partitions whose only voter is
// this node. It copies no message: they share its files, until each has compacted its part out of them.
// After a crash the directory is a single broker's or a node's, and Split can be called again.
func Split(config Config, partitions int, self mesh.ID) error {
	if config.Dir == "" {
		return errTransient
	}
	if !disk.IsNode(config.Dir) {
		whole, err := Open(config)
		if err != nil {
			return err
		}
		if err := errors.Join(whole.split(partitions, self), whole.Close()); err != nil {
			return err
		}
	}
	return disk.RemoveStore(config.Dir)
}

func (p *Partition) split(partitions int, self mesh.ID) error {
	staging := filepath.Join(p.dir, splittingName)
	if err := errors.Join(os.RemoveAll(staging), p.checkpoint()); err != nil {
		return err
	}
	for index := range partitions {
		at, err := p.restore()
		if err != nil {
			return err
		}
		p.State.Narrow(index, partitions)
		at.Entry++ // as Found needs
		dir := filepath.Join(staging, strconv.Itoa(index))
		if err := p.linkInto(dir, at); err != nil {
			return err
		}
		if err := replica.Found(dir, self, at.Entry); err != nil {
			return err
		}
	}
	if err := os.Rename(staging, filepath.Join(p.dir, disk.PartitionsName)); err != nil {
		return err
	}
	return wal.Sync(p.dir)
}

// linkInto makes a data directory for the State.
func (p *Partition) linkInto(dir string, at store.Position) error {
	var files []disk.File
	for _, f := range p.State.Files() {
		files = append(files, f.Name, indexOf(f))
	}
	return p.linkFiles(dir, at.Entry, files, disk.Protect(p.State.AppendCheckpoint(nil, at)))
}

// linkFiles makes a data directory whose log goes on with an entry. The checkpoint is nil if it is among the files.
func (p *Partition) linkFiles(dir string, next uint64, files []disk.File, checkpoint []byte) (err error) {
	volume, err := disk.Open(dir, 0, p.config.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, volume.Close()) }()
	if err := volume.Restart(next); err != nil {
		return err
	}
	if err := disk.Link(p.volume, volume, files); err != nil || checkpoint == nil {
		return err
	}
	return volume.Write(checkpointFile, checkpoint)
}

// findLinked notes the files that other partitions have too. Only this one's part of them counts towards the limit.
func (p *Partition) findLinked() {
	p.janitor.linked = map[disk.File]int64{}
	for _, f := range p.State.Files() {
		size := p.volume.Size(f.Name) + p.volume.Size(indexOf(f))
		if live := f.LiveBytes(); live < size/10*9 && p.janitor.named[f.Name] && disk.IsLinked(p.volume.Path(f.Name)) {
			p.janitor.linked[f.Name] = size - live
		}
	}
}
