package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/wal"
)

// slackBytes is how far a value's log may grow beyond the size of its checkpoint.
const slackBytes = 256 << 10

var checkpointFile = disk.File{Kind: disk.Checkpoint}

// Value is a state that is small enough to be saved whole. Apply, Save and Restore never overlap.
type Value interface {
	// Apply applies a committed change. An error halts the copy.
	Apply(change []byte) error
	Save() []byte
	// Restore replaces all of the state with what Save returned. An empty copy gets no such call.
	Restore(saved []byte) error
	// Lead is a Machine's. Commit returns once a majority has fsynced a change, which is not empty, and Apply has run here.
	Lead(term uint64, commit func(change []byte) error) (resign func())
}

// FoundValue makes a directory the only voter of a new group, unless it is a copy already.
func FoundValue(dir string, node mesh.ID, saved []byte) error {
	const firstEntry = 2
	d := directory(dir)
	if err := d.finishSwap(); err != nil || Exists(dir) {
		return err
	}
	if err := os.RemoveAll(d.incoming()); err != nil {
		return err
	}
	volume, err := disk.Open(d.incoming(), 0, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(volume.Restart(firstEntry), writeValue(volume, firstEntry, saved), volume.Close()); err != nil {
		return err
	}
	if err := Found(d.incoming(), node, firstEntry); err != nil {
		return err
	}
	return d.finishSwap()
}

// OpenValue is Open for a value. It returns with all applied that this copy had applied before.
func (h *Host) OpenValue(id GroupID, dir string, value Value, changed func()) (*Group, error) {
	return h.Open(valueConfig(id, dir, value, changed))
}

func valueConfig(id GroupID, dir string, value Value, changed func()) Config {
	return Config{
		ID: id, Dir: dir, SegmentBytes: slackBytes, Eager: true, Changed: changed,
		Open: func(log *Log) (Machine, error) { return openValue(log, value) },
		Verify: func(volume disk.Volume) error {
			next, _, err := readValue(volume)
			if err != nil {
				return err
			}
			return volume.Recover(next, func(wal.Entry) error { return nil })
		},
	}
}

// A value's checkpoint is a protected file: the index of the entry to go on with as a little-endian u64, and what was saved.
func writeValue(volume disk.Volume, next uint64, saved []byte) error {
	return volume.Write(checkpointFile, disk.Protect(append(binary.LittleEndian.AppendUint64(nil, next), saved...)))
}

func readValue(volume disk.Volume) (next uint64, saved []byte, err error) {
	path := volume.Path(checkpointFile)
	file, err := volume.Read(checkpointFile)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil, &wal.DamageError{Path: path, Cause: "the file is missing"}
	} else if err != nil {
		return 0, nil, err
	}
	data, damage := disk.Unprotect(path, file)
	if data == nil {
		return 0, nil, damage
	} else if len(data) < 8 {
		return 0, nil, &wal.DamageError{Path: path, Cause: "the file is too short"}
	}
	return binary.LittleEndian.Uint64(data), data[8:], nil
}

// valueMachine keeps a Value on a log. Locks are taken in the order of its fields.
type valueMachine struct {
	log   *Log
	value Value
	chore sync.WaitGroup

	// committing is held to commit and to make a checkpoint.
	committing sync.Mutex
	// replacing is held to replace the checkpoint, whose log goes on with the entry next.
	replacing sync.Mutex
	next      uint64
	// mu is held to use the value, and guards the rest.
	mu           sync.Mutex
	unsavedBytes int64
	isTidying    bool
}

func openValue(log *Log, value Value) (Machine, error) {
	v, next := &valueMachine{log: log, value: value}, uint64(1)
	if log.Bytes() > 0 {
		var (
			saved []byte
			err   error
		)
		if next, saved, err = readValue(log); err != nil {
			return nil, err
		}
		if err := value.Restore(saved); err != nil {
			return nil, fmt.Errorf("reading %s: %w", log.Path(checkpointFile), err)
		}
	}
	v.next = next
	return v, log.Recover(next, v.apply)
}

func (v *valueMachine) apply(entry wal.Entry) error {
	v.unsavedBytes += wal.MinHeadBytes + int64(len(entry.Data))
	return v.value.Apply(entry.Data)
}

func (v *valueMachine) Apply(entry wal.Entry) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.isTidying && v.unsavedBytes > slackBytes+v.log.Size(checkpointFile) {
		v.isTidying = true
		v.chore.Go(v.tidy)
	}
	return v.apply(entry)
}

func (v *valueMachine) Lead(term uint64) func() {
	resigned := false
	resign := v.value.Lead(term, func(change []byte) error {
		v.committing.Lock()
		defer v.committing.Unlock()
		if resigned {
			return ErrNotLeader
		}
		return v.commit(change)
	})
	return func() {
		resign()
		v.committing.Lock()
		defer v.committing.Unlock()
		resigned = true
	}
}

func (v *valueMachine) commit(change []byte) error {
	entry, err := v.log.Append(change)
	switch {
	case errors.Is(err, ErrNotLeader):
		return err
	case errors.Is(err, wal.ErrUncertain):
		return codec.Errorf(codec.CodeUnknownOutcome, "the change is not in force, but may be after a crash: %v", err)
	case err != nil:
		return codec.Errorf(codec.CodeDiskFailed, "nothing was changed: %v", err)
	}
	if err = v.Apply(entry); err != nil {
		g := v.log.group
		g.input(func() { g.halt(err) })
	}
	return err
}

func (v *valueMachine) tidy() {
	v.committing.Lock()
	defer v.committing.Unlock()
	if err := v.checkpoint(); err != nil && !errors.Is(err, ErrNotYet) {
		v.log.group.logger.Warn("cannot make a checkpoint", "error", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.isTidying = false
}

func (v *valueMachine) checkpoint() error {
	var (
		next  uint64
		saved []byte
	)
	if err := v.log.Settle(func(entry uint64) {
		v.mu.Lock()
		defer v.mu.Unlock()
		next, saved, v.unsavedBytes = entry, v.value.Save(), 0
	}); err != nil {
		return err
	}
	v.replacing.Lock()
	defer v.replacing.Unlock()
	err := writeValue(v.log, next, saved)
	if err != nil {
		return err
	}
	v.next = next
	first := v.log.Trim(next, true)
	for _, f := range v.log.Files() {
		if f.Kind == disk.Segment && f.Number < first {
			err = errors.Join(err, v.log.Remove(f))
		}
	}
	return err
}

func (v *valueMachine) Export() (*Image, error) {
	v.replacing.Lock()
	defer v.replacing.Unlock()
	return v.log.Image(v.next, func(f disk.File) bool { return f == checkpointFile })
}

func (*valueMachine) WriteFailed(error) {}

func (v *valueMachine) Close() error {
	v.chore.Wait()
	return nil
}
