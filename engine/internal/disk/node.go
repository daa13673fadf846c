package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gannetmq/gannet/wal"
)

// PartitionsName is the directory in which a node of a cluster has a data directory for each partition.
const PartitionsName = "partitions"

func has(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// IsNode reports whether a data directory belongs to a node of a cluster.
func IsNode(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, PartitionsName))
	return err == nil && info.IsDir()
}

// HasStore reports whether a single broker has begun to store in a data directory.
func HasStore(dir string) bool {
	return has(dir, kindNames[Segment]) || has(dir, kindNames[Checkpoint])
}

// RemoveStore deletes what is left of a single broker's store in a node's directory.
func RemoveStore(dir string) (err error) {
	for _, name := range kindNames {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

// Link durably gives one data directory some finished files of another, as hard links. It is opened again before they are used.
func Link(from, to Volume, files []File) (err error) {
	for _, f := range files {
		if err := os.Link(from.Path(f), to.Path(f)); err != nil {
			return fmt.Errorf("a node takes a file system with hard links: %w", err)
		}
	}
	for kind := range Checkpoint {
		err = errors.Join(err, wal.Sync(filepath.Dir(to.Path(File{Kind: kind}))))
	}
	return err
}

// IsLinked reports whether a file has more than one name.
func IsLinked(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Nlink > 1
}
