package disk

import "syscall"

// blockBytes is the unit of a file system's counts. Bsize is not: it can be 256 times as much on a shared folder.
func blockBytes(stat *syscall.Statfs_t) uint64 { return uint64(stat.Frsize) }
