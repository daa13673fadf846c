//go:build !linux

package disk

import "syscall"

// blockBytes is the unit of a file system's counts.
func blockBytes(stat *syscall.Statfs_t) uint64 { return uint64(stat.Bsize) }
