//go:build !linux

package disk

import (
	"os"
	"syscall"
)

// blockBytes is the unit of a file system's counts.
func blockBytes(stat *syscall.Statfs_t) uint64 { return uint64(stat.Bsize) }

// allocate would give a file blocks without writing them.
func allocate(*os.File, int64) bool { return false }
