// Package disk is where a store keeps its bytes: a data directory, or memory in
// its place. It also guards them, with parity for files that are written whole
// and with compression and encryption for payloads.
package disk

import (
	"fmt"

	"github.com/gannetmq/gannet/wal"
)

// Kind is what a file is for.
type Kind uint8

// The kinds of file.
const (
	Segment    Kind = iota // a part of the log
	Side                   // messages that outlived their segment
	Index                  // where messages are
	Checkpoint             // the state at one entry of the log; its number is 0
)

var kindNames = [...]string{Segment: "log", Side: "side", Index: "index", Checkpoint: "checkpoint"}

// File names a file of a volume.
type File struct {
	Kind   Kind
	Number uint64
}

// String returns the file's path inside the data directory.
func (f File) String() string {
	if f.Kind == Checkpoint {
		return kindNames[Checkpoint]
	}
	return fmt.Sprintf("%s/%020d", kindNames[f.Kind], f.Number)
}

// term is the term of every entry of a broker that is in no cluster.
const term = 1

// Volume is a log and the files beside it. The methods down to Snapshot, and
// Close, are for one goroutine at a time. Any goroutine may call the others, and
// they never wait for the fsync of an Append.
type Volume interface {
	// Recover, Append, Seal, Roll and Restart are those of wal.Log.
	Recover(from uint64, visit func(wal.Entry) error) error
	Append(data []byte) (wal.Entry, error)
	Seal() error
	Roll() error
	Restart(index uint64) error
	// Snapshot returns the files as they are now. It must not overlap Write or Remove, or an earlier one that is open.
	Snapshot() (*Snapshot, error)

	// Reserve sets some space aside, unless that is done. If less than as much
	// again would stay free it does not, and its error matches syscall.ENOSPC.
	Reserve() error
	// Release frees some of that space, so that acknowledgements can be logged on a full disk.
	Release()
	// Tail returns the segment that the next entry goes to.
	Tail() uint64
	// ReadAt fills p. A file that is missing or too short is a *wal.DamageError.
	ReadAt(f File, p []byte, offset int64) error
	// Write durably makes or replaces a file, whole or not at all. It does not keep data.
	Write(f File, data []byte) error
	// Read returns a whole file, or an error that matches fs.ErrNotExist.
	Read(f File) ([]byte, error)
	// Remove deletes any file but the tail, if it is there. It may be back after a power cut.
	Remove(f File) error
	// Size returns the size of a file, or 0 if there is none.
	Size(f File) int64
	// Files lists the files, by kind and then by number.
	Files() []File
	// Bytes returns the sum of their sizes.
	Bytes() int64
	// Path returns what to call a file in a message.
	Path(f File) string
	Close() error
}

// Directory is a volume on a disk, with what a replicated log needs.
// Its own methods are those of wal.Log, and for one goroutine at a time.
type Directory interface {
	Volume
	AppendSome([]wal.Entry) (int, error)
	CutTail(index uint64) error
	Torn() uint64
	Rest()
}

func missing(path string, offset int64) error {
	return &wal.DamageError{Path: path, Offset: offset, Cause: "the file is missing"}
}

func tooShort(path string, offset int64, wanted int) error {
	return &wal.DamageError{Path: path, Offset: offset, Cause: fmt.Sprintf("the file ends before the %d bytes that belong here", wanted)}
}
