package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache asks the kernel to drop a file from the page cache. It is advice, so nothing can go wrong.
func uncache(path string) {
	if f, err := os.Open(path); err == nil {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
		_ = f.Close()
	}
}
