package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gannetmq/gannet/wal"
)

const (
	damagedName = "damaged"
	sectorBytes = 4096
)

// Keep durably puts a file, if it is there, under "damaged" as well.
func (e *Examined) Keep(f File) error { return e.keep(f.String()) }

func (e *Examined) keep(name string) error {
	from := filepath.Join(e.dir, name)
	original, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	first := filepath.Join(e.dir, damagedName, name)
	if err := errors.Join(wal.MakeDir(filepath.Dir(first)), makePrivate(filepath.Join(e.dir, damagedName))); err != nil {
		return err
	}
	// What an earlier repair has kept stays.
	to := first
	for n := 2; ; n++ {
		kept, err := os.Stat(to)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		if os.SameFile(kept, original) {
			return wal.Sync(filepath.Dir(to))
		}
		to = fmt.Sprintf("%s.%d", first, n)
	}
	// A link needs no space, but not every file system has links.
	if os.Link(from, to) != nil {
		content, err := readAround(from)
		if err == nil {
			err = replace(to, bytes.NewReader(content))
		}
		if err != nil {
			return err
		}
	}
	return wal.Sync(filepath.Dir(to))
}

// readAround reads a file, with zeros for the sectors that the disk cannot read.
func readAround(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return readSectors(f, info.Size())
}

func readSectors(file io.ReaderAt, size int64) ([]byte, error) {
	content := make([]byte, size)
	for at := 0; at < len(content); {
		n, err := file.ReadAt(content[at:], int64(at))
		if at += n; errors.Is(err, syscall.EIO) {
			end := min(at-at%sectorBytes+sectorBytes, len(content))
			clear(content[at:end])
			at = end
		} else if err != nil && at < len(content) {
			return nil, err
		}
	}
	return content, nil
}

// KeyOf returns the key that a packed payload names.
func KeyOf(packed []byte) KeyID {
	if len(packed) < bodyAt || packed[0]&encrypted == 0 {
		return 0
	}
	return KeyID(binary.LittleEndian.Uint32(packed[keyIDAt:]))
}
