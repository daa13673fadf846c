package partition

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

var checkpointFile = disk.File{Kind: disk.Checkpoint}

// load restores the checkpoint and replays the log since. It reads none of the
// messages before that. If it fails for damage or a key, it has changed nothing.
func (p *Partition) load() error {
	at, err := p.restore()
	if err == nil {
		p.State.Own(p.index, len(p.tenants))
		p.janitor.named = namedFiles(p.State.Files())
		err = p.volume.Recover(at.Entry, p.applyEntry)
	}
	if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
		return fmt.Errorf("%w; 'gannet store repair' saves the rest", err)
	} else if err != nil {
		return err
	}
	for _, f := range p.volume.Files() {
		if f.Kind != disk.Segment {
			p.janitor.lastNumber = max(p.janitor.lastNumber, f.Number)
		}
	}
	newKey := at.Key != p.packer.Key()
	// The checkpoint says which key the log has from there on. A copy's must wait for its leader.
	if p.volume.Size(checkpointFile) == 0 || newKey && p.log == nil {
		p.metOldKey.Store(false)
		return p.checkpoint()
	}
	p.janitor.firstEntry, p.janitor.rekeyedAt, p.janitor.oldKeys = at.Entry, at.Entry, newKey || p.hasOldKeys()
	if p.log != nil {
		p.findLinked()
	}
	return p.sweep()
}

func (p *Partition) loader() *Loader {
	return &Loader{Config: p.config, Volume: p.volume, Packer: p.packer, Mended: func(_ disk.File, damage error) {
		p.config.Logger.Warn("read a damaged file whole, by its parity; 'gannet store repair' rewrites it", "error", damage)
	}}
}

// restore reads the checkpoint and the indexes into the State.
func (p *Partition) restore() (at store.Position, err error) {
	if p.volume.Bytes() == 0 { // a new store gets its checkpoint before its first entry
		p.State = store.New()
		return store.Position{Entry: 1}, nil
	}
	loader := p.loader()
	restoration, err := loader.Checkpoint()
	if err != nil {
		return at, err
	}
	if p.volume.Tail() == 0 { // which the log alone would take for a new one
		return at, p.damage(disk.File{Number: restoration.Entry}, 0, "the file is missing")
	}
	for _, f := range restoration.Files() {
		if p.volume.Size(f.Name) == 0 {
			return at, p.damage(f.Name, 0, "the file is missing or empty")
		}
		if err := loader.Index(f); err != nil {
			return at, err
		}
	}
	var missing int
	if p.State, missing, err = restoration.Finish(); err != nil {
		return at, p.damage(checkpointFile, 0, err.Error())
	} else if missing > 0 {
		return at, p.damage(checkpointFile, 0, fmt.Sprintf("no index has %d of its messages", missing))
	}
	return restoration.Position, nil
}

// applyEntry applies an entry that this process has not made.
func (p *Partition) applyEntry(entry wal.Entry) error {
	if entry.Marked { // it is Raft's own
		return nil
	}
	fx, at := &p.batch.effects, store.Place{File: disk.File{Number: entry.Segment}, Offset: entry.Offset}
	defer fx.Reset()
	p.unsavedBytes.Add(int64(len(entry.Data)))
	err := eachRecord(entry.Data, func(record store.Record, offset int) error {
		if at.Offset, at.Bytes = entry.Offset+int64(offset), len(record); !record.IsPublish() {
			if will := record.Will(); len(will) > 0 && disk.KeyOf(will) != p.packer.Key() {
				p.metOldKey.Store(true)
			}
			return p.State.Apply(record, fx)
		}
		var (
			publish   store.Publish
			unmetered queue.Meter
		)
		packed, err := publish.Parse(record)
		if err != nil {
			return err
		}
		at.Key = disk.KeyOf(packed)
		plain, buffer, err := p.packer.Unpack(&unmetered, packed)
		if err != nil {
			return err
		}
		defer buffer.Release()
		publish.Messages = plain
		err = p.State.Publish(&publish, at, fx)
		// Leaders may differ in their keys while those are changed. Such a file is rewritten.
		if files := p.State.Files(); at.Key != p.packer.Key() {
			if p.metOldKey.Store(true); len(files) > 0 && files[len(files)-1].Name == at.File {
				files[len(files)-1].Key = at.Key
			}
		}
		return err
	})
	if err == nil {
		return nil
	}
	return cmp.Or(p.loader().CheckKey(at.Key), p.damage(at.File, at.Offset, err.Error()))
}

// eachRecord verifies and visits records that lie end to end.
func eachRecord(data []byte, visit func(record store.Record, offset int) error) error {
	for offset := 0; offset < len(data); {
		record, err := store.NextRecord(data[offset:])
		if err == nil {
			err = visit(record, offset)
		}
		if err != nil {
			return err
		}
		offset += len(record)
	}
	return nil
}

func (p *Partition) damage(f disk.File, offset int64, cause string) error {
	return &wal.DamageError{Path: p.volume.Path(f), Offset: offset, Cause: cause}
}
