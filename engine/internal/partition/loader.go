package partition

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

// Loader reads a store's files, for a start or for a repair. A fault in their
// bytes is a *wal.DamageError. A key that is missing is not.
type Loader struct {
	Config Config
	Volume disk.Volume
	Packer *disk.Packer
	// Mended is told of a file that could be read only by its parity.
	Mended func(f disk.File, damage error)
}

// Checkpoint reads the checkpoint, and checks that all of its keys are at hand.
func (l *Loader) Checkpoint() (r *store.Restoration, err error) {
	if err := l.readProtected(checkpointFile, func(data []byte) (err error) {
		r, err = store.Restore(data)
		return err
	}); err != nil {
		return nil, err
	}
	for _, f := range r.Files() {
		if err := l.CheckKey(f.Key); err != nil {
			return nil, err
		}
	}
	return r, l.CheckKey(r.Key)
}

// Index gives a file of the checkpoint its index.
func (l *Loader) Index(f *store.File) error { return l.readProtected(indexOf(f), f.ParseIndex) }

// CheckKey returns an error unless a key is at hand.
func (l *Loader) CheckKey(needed disk.KeyID) error {
	switch {
	case l.Packer.Has(needed):
		return nil
	case l.Config.KeyFile == "":
		return fmt.Errorf("%s is encrypted with key %s, and no key file was given", l.Config.Dir, needed)
	}
	return fmt.Errorf("%s is encrypted with key %s, which the key file %s lacks", l.Config.Dir, needed, l.Config.KeyFile)
}

// Unpack parses a publish record with its messages. These borrow from the
// record, or else from a buffer that the caller releases.
func (l *Loader) Unpack(record store.Record, p *store.Publish) (*queue.Buffer, error) {
	return unpack(l.Packer, record, p)
}

// readProtected parses a checkpoint or an index, with the help of its parity if need be.
func (l *Loader) readProtected(f disk.File, parse func([]byte) error) error {
	path := l.Volume.Path(f)
	file, err := l.Volume.Read(f)
	if errors.Is(err, fs.ErrNotExist) {
		return &wal.DamageError{Path: path, Cause: "the file is missing"}
	} else if err != nil {
		return err
	}
	data, damage := disk.Unprotect(path, file)
	if data == nil {
		return damage
	}
	if err := parse(data); err != nil {
		return &wal.DamageError{Path: path, Cause: err.Error()}
	}
	if damage != nil {
		l.Mended(f, damage)
	}
	return nil
}
