package disk

import (
	"io/fs"
	"os"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxReaders = 128

// readers keeps the files open that were read last. It needs no reference
// counts, because an os.File that is closed lets a read in progress finish.
type readers struct {
	cache *lru.Cache[File, *os.File]
	// opening keeps a file that is being dropped from getting back into the cache.
	opening sync.Mutex
	closed  bool
}

func newReaders() *readers {
	// The constructor fails only on a size below 1, and closing a file that was only read loses nothing.
	cache, _ := lru.NewWithEvict(maxReaders, func(_ File, file *os.File) { _ = file.Close() })
	return &readers{cache: cache}
}

func (r *readers) get(f File, path func(File) string) (*os.File, error) {
	if file, ok := r.cache.Get(f); ok {
		return file, nil
	}
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.closed {
		return nil, &fs.PathError{Op: "read", Path: path(f), Err: fs.ErrClosed}
	}
	if file, ok := r.cache.Get(f); ok {
		return file, nil
	}
	file, err := os.Open(path(f))
	if err == nil {
		r.cache.Add(f, file)
	}
	return file, err
}

// drop closes a file that has been replaced or removed, which frees its space.
func (r *readers) drop(f File) {
	r.opening.Lock()
	defer r.opening.Unlock()
	r.cache.Remove(f)
}

func (r *readers) close() {
	r.opening.Lock()
	defer r.opening.Unlock()
	r.closed = true
	r.cache.Purge()
}
