package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	dirMode  = 0o700
	fileMode = 0o600
)

// Sync makes a file's content durable, or the names in a directory.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir durably makes dir and any missing parents, for their owner only.
func MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// segmentName is the name that tidwall gives a segment.
func segmentName(segment uint64) string { return fmt.Sprintf("%020d", segment) }

func parseSegmentName(name string) (segment uint64, ok bool) {
	segment, err := strconv.ParseUint(name, 10, 64)
	return segment, err == nil && segment > 0 && len(name) == 20
}

// Segments returns the first index of each segment, in order.
func (l *Log) Segments() ([]uint64, error) {
	files, err := os.ReadDir(l.dir)
	var segments []uint64
	for _, f := range files {
		if segment, ok := parseSegmentName(f.Name()); ok {
			segments = append(segments, segment)
		}
	}
	return segments, err
}

// segmentsFrom lists the last segment that starts at or before index, and all
// later ones. It lists none if there is no such segment.
func (l *Log) segmentsFrom(index uint64) ([]uint64, error) {
	segments, err := l.Segments()
	for i, segment := range slices.Backward(segments) {
		if segment <= index {
			return segments[i:], err
		}
	}
	return nil, err
}

// readFile returns the content of a file, in buffer if that has room.
func readFile(path string, buffer []byte) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(info.Size()))[:info.Size()]
	if _, err := io.ReadFull(f, buffer); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return buffer, nil
}
