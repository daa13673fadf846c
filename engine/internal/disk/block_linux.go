package disk

import (
	"os"
	"syscall"
)

// blockBytes is the unit of a file system's counts. Bsize is not: it can be 256 times as much on a shared folder.
func blockBytes(stat *syscall.Statfs_t) uint64 { return uint64(stat.Frsize) }

// allocate gives a file blocks without writing them, and reports whether it has them. ZFS says yes, and sets none aside.
func allocate(f *os.File, bytes int64) bool {
	var stat syscall.Stat_t
	return syscall.Fallocate(int(f.Fd()), 0, 0, bytes) == nil && syscall.Fstat(int(f.Fd()), &stat) == nil && stat.Blocks*512 >= bytes
}
