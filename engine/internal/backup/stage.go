package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// moveOrder is all that a stage can have. A broker takes nothing for a store without
// the format, and a repair nothing without the log.
var moveOrder = []string{"catalog", "checkpoint", "index", "side", "log", disk.PartitionsName, "format"}

// stage is where the files wait until they are verified. For a target that does not exist it is
// a hidden directory beside it, which is renamed. One that exists may be a mount point, so the
// stage is inside, and its entries are moved up. No broker starts there meanwhile.
//
// A restore that is killed leaves its stage, and the next one clears that away.
type stage struct {
	dir, target string
	inside      bool
	lock        *flock.Flock
	buffer      []byte
	// dirs is those that it has.
	dirs []string
}

func newStage(target string, stores []string) (*stage, error) {
	target = filepath.Clean(target)
	s := &stage{target: target, buffer: make([]byte, copyBytes)}
	beside := filepath.Join(nearestAbove(target), "."+filepath.Base(target)+disk.RestoringName)
	if _, err := os.Lstat(target); err == nil {
		s.dir, s.inside = filepath.Join(target, disk.RestoringName), true
	} else if errors.Is(err, fs.ErrNotExist) {
		s.dir = beside
	} else {
		return nil, err
	}
	if err := s.checkTarget(); err != nil {
		return nil, err
	}
	// One that is there is made anew, as it may be anybody's.
	if err := s.clear(); err != nil {
		return nil, err
	}
	if s.inside { // The target may be newer than a killed restore, whose stage is not in the way if it has to stay.
		_ = (&stage{dir: beside, target: target}).clear()
	}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot restore into %s: %w", target, err)
	}
	if err := s.claim(); err != nil {
		return nil, err
	}
	s.dirs = []string{"catalog"}
	for _, prefix := range stores {
		s.dirs = append(s.dirs, prefix+"index", prefix+"side", prefix+"log", prefix+".")
	}
	for _, name := range s.dirs {
		if err := wal.MakeDir(filepath.Join(s.dir, name)); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

// nearestAbove returns the innermost directory around a path that exists.
func nearestAbove(path string) string {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		return nearestAbove(parent)
	}
	return parent
}

// clear removes what an earlier restore has left, unless that is still running.
func (s *stage) clear() error {
	if _, err := os.Lstat(s.dir); err != nil {
		return nil //nolint:nilerr // there is none, or Mkdir says what is wrong
	}
	if err := s.claim(); err != nil {
		return err
	}
	return s.close()
}

func (s *stage) claim() error {
	s.lock = flock.New(s.dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := s.lock.TryLock(); err != nil || locked {
		return err
	}
	return fmt.Errorf("another restore into %s is running", s.target)
}

// checkTarget refuses one that holds anything but the work of a restore.
func (s *stage) checkTarget() error {
	if !s.inside {
		return nil
	}
	entries, err := os.ReadDir(s.target)
	allowed := append(s.moved(), disk.RestoringName, "lost+found")
	for _, entry := range entries {
		if !slices.Contains(allowed, entry.Name()) {
			return fmt.Errorf("%s is not empty: it holds %q; restore into a new or empty directory", s.target, entry.Name())
		}
	}
	return err
}

// moved returns what a commit that has not ended has taken out of the stage.
func (s *stage) moved() []string {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(s.dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if !s.inside || !has("format") || has(moveOrder[0]) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(moveOrder), has)
}

func (s *stage) write(name string, content io.Reader) error {
	file, err := os.OpenFile(filepath.Join(s.dir, filepath.FromSlash(name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides ReadFrom, which would not use the buffer.
	if _, err = io.CopyBuffer(struct{ io.Writer }{file}, content, s.buffer); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// commit durably gives the target the files.
func (s *stage) commit() error {
	for _, name := range append(s.dirs, ".") {
		if err := wal.Sync(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	if s.inside {
		return s.moveUp()
	}
	parent := filepath.Dir(s.target)
	if err := wal.MakeDir(parent); err != nil {
		return err
	}
	if err := os.Rename(s.dir, s.target); err != nil {
		return err
	}
	return wal.Sync(parent)
}

func (s *stage) moveUp() error {
	if err := s.checkTarget(); err != nil {
		return err
	}
	for _, name := range moveOrder {
		if err := os.Rename(filepath.Join(s.dir, name), filepath.Join(s.target, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := wal.Sync(s.target); err != nil {
			return err
		}
	}
	return nil
}

// close removes all that has not been committed. The stage goes last, as it says what that is.
func (s *stage) close() (err error) {
	for _, name := range slices.Backward(s.moved()) {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.target, name)))
	}
	if err == nil {
		err = os.RemoveAll(s.dir)
	}
	return errors.Join(err, s.lock.Close())
}
