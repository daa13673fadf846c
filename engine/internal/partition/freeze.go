package partition

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/wal"
)

// Freeze makes a data directory of all that a copy has applied, and returns the keys that this needs. It is a new
// checkpoint and hard links to its files, and so lasts even if the copy is replaced or deleted.
func (p *Partition) Freeze(dir string) ([]disk.KeyID, error) {
	p.tidying.Lock()
	defer p.tidying.Unlock()
	if err := p.checkpoint(); err != nil {
		return nil, err
	}
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	if len(p.janitor.linked) > 0 { // or the backup would have the messages of all partitions, for each
		return nil, errors.New("the store is still being divided into partitions; try again")
	}
	return p.keys(), p.linkFiles(dir, p.janitor.firstEntry, slices.Collect(maps.Keys(p.janitor.named)), nil)
}

// Thaw makes a directory that Freeze has made the only voter of a new group.
func Thaw(dir string, self mesh.ID) error {
	log, err := wal.Open(filepath.Join(dir, filepath.Dir(disk.File{Kind: disk.Segment}.String())), wal.Options{})
	if err != nil {
		return err
	}
	return errors.Join(replica.Found(dir, self, log.Tail()), log.Close())
}
