package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	smallAppendBytes = 256
	largeAppendBytes = 4 << 20
)

// requireDisk refuses a directory whose files are kept in memory.
func requireDisk(dir string) error {
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); err != nil {
		return fmt.Errorf("look at %s: %w", dir, err)
	}
	if kind := uint32(system.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is in memory, where an fsync costs nothing: name a directory on a disk with --data", dir)
	}
	return nil
}

// probeDisk measures the disk as it is now, and keeps the figures for the report.
func (l *lab) probeDisk() (figures, error) {
	small, err := timeAppends(l.data, smallAppendBytes, l.duration/10)
	if err != nil {
		return nil, err
	}
	large, err := timeAppends(l.data, largeAppendBytes, l.duration/4)
	if err != nil {
		return nil, err
	}
	probe := figures{fsyncTime: small.Seconds() * 1e6, megabytes: largeAppendBytes / large.Seconds() / 1e6}
	l.probes = append(l.probes, probe)
	return probe, syncDisk(l.data)
}

// timeAppends returns the median time to add size bytes to a file and fsync it.
func timeAppends(dir string, size int, window time.Duration) (time.Duration, error) {
	file, err := os.CreateTemp(dir, "gannet-probe-")
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	noise := make([]byte, size)
	_, _ = rand.Read(noise) // never fails
	var times []time.Duration
	for end := time.Now().Add(window); len(times) == 0 || time.Now().Before(end); {
		began := time.Now()
		if _, err := file.Write(noise); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// syncDisk finishes the writing that is pending on dir's file system, so that
// nobody is timed while it is done.
func syncDisk(dir string) error {
	return withFile(dir, unix.Syncfs)
}

// uncache drops the files under dir from the page cache, and returns their size.
func uncache(dir string) (totalBytes float64, err error) {
	if err := syncDisk(dir); err != nil {
		return 0, err
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = withFile(path, func(fd int) error {
				var stat unix.Stat_t
				err := unix.Fstat(fd, &stat)
				totalBytes += float64(stat.Size)
				return errors.Join(err, unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
			})
		}
		if errors.Is(err, fs.ErrNotExist) { // the broker is running, and may remove files
			return nil
		}
		return err
	})
	return totalBytes, err
}

func withFile(path string, use func(fd int) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(use(int(file.Fd())), file.Close())
}

// diskReadBytes is how much a process has had fetched from disk, read-ahead included.
func diskReadBytes(pid int) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err != nil {
		return 0, err
	}
	var other, read float64
	const format = "rchar: %f\nwchar: %f\nsyscr: %f\nsyscw: %f\nread_bytes: %f"
	if _, err := fmt.Sscanf(string(text), format, &other, &other, &other, &other, &read); err != nil {
		return 0, fmt.Errorf("read the broker's disk traffic: %w", err)
	}
	return read, nil
}
