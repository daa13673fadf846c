package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/wal"
)

// Examined is a data directory that may be damaged. Nothing in it changes before
// Prepare, and only the methods that read may be called until then.
type Examined struct {
	*directory
	// BadFormat is the damage to the file that names the format, or nil.
	BadFormat *wal.DamageError
}

// Examine locks a data directory for a check or a repair.
func Examine(dir string) (*Examined, error) {
	if _, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no data directory %s: %w", dir, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	e := &Examined{directory: &directory{dir: dir, readers: newReaders()}}
	if err := e.readFormat(); err != nil {
		return nil, err
	}
	// The lock is on the log's directory. Without that, no broker is running.
	if e.has(kindNames[Segment]) {
		if err := e.lock(); err != nil {
			return nil, err
		}
	}
	if err := e.list(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Examined) has(name string) bool { return has(e.dir, name) }

func (e *Examined) logDir() string { return filepath.Join(e.dir, kindNames[Segment]) }

func (e *Examined) lock() (err error) {
	if e.log, err = wal.Open(e.logDir(), wal.Options{}); err == nil {
		e.tail.Store(e.log.Tail())
	}
	return err
}

var anyFormat = regexp.MustCompile(`^` + formatPrefix + `\d+\s*$`)

// readFormat takes a bad format file for damage if it names no other format,
// and the directory has the layout of a store.
func (e *Examined) readFormat() error {
	path := filepath.Join(e.dir, formatName)
	text, err := readAround(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	refusal := checkFormat(path, string(text))
	switch {
	case refusal == nil || anyFormat.Match(text):
		return refusal
	case e.has(kindNames[Segment]) && e.has(kindNames[Side]) && e.has(kindNames[Index]):
		e.BadFormat = &wal.DamageError{Path: path, Cause: fmt.Sprintf("the file is missing, or does not say %q", formatPrefix+formatVersion)}
		return nil
	case err != nil:
		return fmt.Errorf("%s is not a Gannet data directory: it has no file %q", e.dir, formatName)
	}
	return refusal
}

// list fills the ledger.
func (e *Examined) list() error {
	files := []File{{Kind: Checkpoint}}
	for kind := range Checkpoint {
		names, err := os.ReadDir(filepath.Join(e.dir, kindNames[kind]))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, f := range names {
			if number, err := strconv.ParseUint(f.Name(), 10, 64); err == nil && len(f.Name()) == 20 {
				files = append(files, File{kind, number})
			}
		}
	}
	for _, f := range files {
		if err := e.measure(f); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Read returns a whole file, with zeros for the blocks that the disk cannot read.
func (e *Examined) Read(f File) ([]byte, error) { return readAround(e.Path(f)) }

// Audit is that of wal.Log.
func (e *Examined) Audit(from uint64) (*wal.Audit, error) {
	if e.log == nil {
		return wal.AuditAbsent(e.logDir(), from)
	}
	return e.log.Audit(from)
}

// Prepare mends the format file and the directories, and makes some room. Restart takes the place of Recover.
func (e *Examined) Prepare() error {
	if e.log == nil {
		if err := e.lock(); err != nil {
			return err
		}
	}
	if err := e.load(); err != nil {
		return err
	}
	_ = os.Remove(e.reservePath()) // a broker makes it again, and the repair may not need the space
	if err := e.removeTemporaries(); err != nil || e.BadFormat == nil {
		return err
	}
	if err := e.keep(formatName); err != nil {
		return err
	}
	return replace(e.BadFormat.Path, strings.NewReader(formatText))
}

// Close unlocks the directory.
func (e *Examined) Close() error {
	if e.log == nil {
		return nil
	}
	return e.directory.Close()
}
