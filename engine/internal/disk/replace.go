package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"github.com/gannetmq/gannet/wal"
)

// replace puts a whole, synced file at path. The caller syncs the directory.
func replace(path string, content io.Reader) error {
	return replaceWith(path, func(f *os.File) error {
		_, err := io.Copy(f, content)
		return err
	})
}

// replaceWith is replace for a file that fill makes.
func replaceWith(path string, fill func(*os.File) error) error {
	f, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	if err = fill(f.File); err == nil {
		err = f.CloseAtomicallyReplace()
	}
	return errors.Join(err, f.Cleanup())
}

// WriteFile durably makes or replaces a file, whole or not at all.
func WriteFile(path string, data []byte) error {
	if err := replace(path, bytes.NewReader(data)); err != nil {
		return err
	}
	return wal.Sync(filepath.Dir(path))
}

// MemberName is the file in which a replicated copy keeps its identity and its vote.
const MemberName = "member"

// renameio names a temporary file with a dot, the final name and a random number.
var temporaryName = regexp.MustCompile(`^\.(` + formatName + `|` + MemberName + `|` + reserveName + `|` + kindNames[Checkpoint] + `|\d{20})\d+$`)

// temporaryFor returns the name that a temporary file was to get, or "" for any other file.
func temporaryFor(name string) string {
	if match := temporaryName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// removeTemporaries deletes what a crash during replace has left.
func (d *directory) removeTemporaries() error {
	for _, name := range []string{".", kindNames[Segment], kindNames[Side], kindNames[Index]} {
		dir := filepath.Join(d.dir, name)
		files, err := os.ReadDir(dir)
		for _, f := range files {
			if temporaryFor(f.Name()) != "" {
				err = errors.Join(err, os.Remove(filepath.Join(dir, f.Name())))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
