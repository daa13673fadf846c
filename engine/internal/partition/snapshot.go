package partition

import (
	"slices"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

// Snapshot returns the files as a crash would leave them now, and the keys that they
// need. It waits for any compaction, and holds up commits only to copy the list of files.
func (p *Partition) Snapshot() (snapshot *disk.Snapshot, keys []disk.KeyID, err error) {
	p.tidying.Lock()
	defer p.tidying.Unlock()
	p.logging.Lock()
	defer p.logging.Unlock()
	snapshot, err = p.volume.Snapshot()
	return snapshot, p.keys(), err
}

// keys returns those that the messages are encrypted with.
func (p *Partition) keys() []disk.KeyID {
	p.Lock()
	defer p.Unlock()
	keys := []disk.KeyID{p.packer.Key()}
	for _, f := range p.State.Files() {
		if !slices.Contains(keys, f.Key) {
			keys = append(keys, f.Key)
		}
	}
	return slices.DeleteFunc(keys, func(key disk.KeyID) bool { return key == 0 })
}
