package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
)

const (
	reserveName  = "reserve"
	reserveBytes = 8 << 20
	reserveShare = 16 // a tiny disk gives one part in this many

	leastReleaseBytes = 64 << 10
)

// IsNoSpace reports whether an error says that the disk is full.
func IsNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// FreeBytes returns the space that is left for dir, which need not exist yet.
func FreeBytes(dir string) (int64, error) {
	free, _, err := space(dir)
	return free, err
}

func space(dir string) (free, total int64, err error) {
	var stat syscall.Statfs_t
	err = syscall.Statfs(dir, &stat)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return space(parent)
	}
	if err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := blockBytes(&stat)
	return int64(stat.Bavail * block), int64(stat.Blocks * block), nil
}

// Reserve is the space that is set aside in a data directory, which it names.
type Reserve string

func (r Reserve) path() string { return filepath.Join(string(r), reserveName) }

func (r Reserve) size() int64 {
	info, err := os.Stat(r.path())
	if err != nil {
		return 0
	}
	return info.Size()
}

// Fill is a Volume's Reserve. Space comes back only with a new checkpoint, so there must be room for one.
func (r Reserve) Fill(checkpointBytes int64) error {
	free, total, err := space(string(r))
	size := min(max(reserveBytes, int64(2)<<bits.Len64(uint64(checkpointBytes))), total/reserveShare)
	switch {
	case err != nil || r.size() >= size:
		return err
	case free < 2*size:
		return fmt.Errorf("%s has %d bytes free and needs %d: %w", r, free, 2*size, syscall.ENOSPC)
	}
	return replaceWith(r.path(), func(f *os.File) error {
		if allocate(f, size) {
			return nil
		}
		// Zeros would take no space on a file system that compresses.
		_, err := io.CopyN(f, rand.NewChaCha8([32]byte{}), size)
		return err
	})
}

// Release frees a part at a time, as whatever has filled the disk may take that too.
func (r Reserve) Release() {
	size := r.size()
	_ = os.Truncate(r.path(), max(size-max(size/4, leastReleaseBytes), 0)) // the next write tells whether it helped
}

func (d *directory) reservePath() string { return Reserve(d.dir).path() }

func (d *directory) Reserve() error { return Reserve(d.dir).Fill(d.Size(File{Kind: Checkpoint})) }

func (d *directory) Release() {
	d.snapshot.Load().yield(errNeedsSpace)
	Reserve(d.dir).Release()
}
