package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/wal"
)

// directory is that of a copy. It comes and goes whole, by renaming.
type directory string

// incoming is where its successor is made, which is complete once it has a record.
func (d directory) incoming() string { return string(d) + ".incoming" }

// old is on its way out.
func (d directory) old() string { return string(d) + ".old" }

// damaged is kept until the copy has been rebuilt.
func (d directory) damaged() string { return string(d) + ".damaged" }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// move renames a directory, if it is there, in place of any that has the name.
func move(from, to string) error {
	if !exists(from) {
		return nil
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return wal.Sync(filepath.Dir(to))
}

// swap puts the incoming directory in place, with a record.
func (d directory) swap(r *record) error {
	if err := r.write(d.incoming()); err != nil {
		return err
	}
	return d.finishSwap()
}

// finishSwap completes one that has got as far as its record.
func (d directory) finishSwap() error {
	if exists(recordPath(d.incoming())) {
		if err := move(string(d), d.old()); err != nil {
			return err
		}
		if err := move(d.incoming(), string(d)); err != nil {
			return err
		}
	}
	return os.RemoveAll(d.old())
}

// dropIncoming frees the space of a transfer that has come to nothing. The next one tries again.
func (d directory) dropIncoming() {
	if !exists(recordPath(d.incoming())) {
		_ = os.RemoveAll(d.incoming())
	}
}

// record reads the copy's record. Without a directory, it makes that of a new, empty copy.
func (d directory) record(node mesh.ID) (record, error) {
	if !exists(string(d)) {
		r := record{Self: newMember(node)}
		if err := errors.Join(os.RemoveAll(d.incoming()), disk.Claim(d.incoming())); err != nil {
			return record{}, err
		}
		return r, d.swap(&r)
	}
	r, err := readRecord(string(d))
	if err == nil && r.Self.node() != node {
		return record{}, fmt.Errorf("%s is the copy of node %d, and this is node %d: remove it, or start the node that it belongs to", d, r.Self.node(), node)
	}
	return r, err
}

func (d directory) setAside() error { return move(string(d), d.damaged()) }

func (d directory) remove() error {
	if err := move(string(d), d.old()); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.old()), os.RemoveAll(d.damaged()))
}

// Found makes a data directory the only voter of a new group. Its checkpoint is before an entry
// above 1, where its log goes on. So no other copy can start from the log alone.
func Found(dir string, node mesh.ID, checkpoint uint64) error {
	self := newMember(node)
	r := record{Self: self, Term: 1, Applied: checkpoint - 1, Voters: []member{self}, Terms: []entryID{{0, 1}}}
	return r.write(dir)
}

// Exists reports whether there is a copy in a directory, or one on its way in.
func Exists(dir string) bool { return exists(dir) || exists(recordPath(directory(dir).incoming())) }
