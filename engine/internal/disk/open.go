package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/wal"
)

const (
	formatName    = "format"
	formatPrefix  = "gannet data format "
	formatVersion = "1"
	formatText    = formatPrefix + formatVersion + "\n"

	// RestoringName is the directory in which a restore gathers the files of the one around it.
	RestoringName = ".restoring"
)

// Open locks a data directory, and makes it if it is missing or empty. It
// changes nothing in one that it refuses.
func Open(dir string, segmentBytes int, logger *slog.Logger) (Directory, error) {
	if err := Claim(dir); err != nil {
		return nil, err
	}
	if IsNode(dir) {
		return nil, fmt.Errorf("%s belongs to a node of a cluster: start it as one (--cluster), or use another directory", dir)
	}
	log, err := wal.Open(filepath.Join(dir, kindNames[Segment]), wal.Options{SegmentBytes: segmentBytes, Logger: logger})
	if err != nil {
		return nil, err
	}
	d := &directory{dir: dir, log: log, readers: newReaders()}
	if err := d.load(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	// A mounted volume may belong to another user. What is inside is private all the same.
	if err := makePrivate(dir); err != nil && logger != nil {
		logger.Warn("other users can list the data directory", "error", err)
	}
	return d, nil
}

// Claim checks the format of dir, or writes it if dir holds nothing yet.
func Claim(dir string) error {
	if err := wal.MakeDir(dir); err != nil {
		return err
	}
	// The listing comes first, or a broker that starts at the same moment would look foreign.
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, formatName)
	if text, err := os.ReadFile(path); err == nil {
		return checkFormat(path, string(text))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, f := range files {
		if name := f.Name(); name == RestoringName {
			return fmt.Errorf("a restore into %s has not finished: wait for it, or run it again", dir)
		} else if name != "lost+found" && temporaryFor(name) != formatName {
			return fmt.Errorf("%s is not a Gannet data directory: it holds %q and no file %q; use a new or empty directory", dir, name, formatName)
		}
	}
	if err := syncParents(dir); err != nil {
		return err
	}
	if err := replace(path, strings.NewReader(formatText)); err != nil {
		return err
	}
	return wal.Sync(dir)
}

// syncParents makes the path to a new store durable. Whoever made its directories
// may not have synced them, or was killed first.
func syncParents(dir string) error {
	dir, err := filepath.Abs(dir)
	for err == nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		_ = wal.Sync(dir) // one far up may be unreadable, or on a file system without fsync
	}
	return err
}

func checkFormat(path, text string) error {
	version, ok := strings.CutPrefix(strings.TrimSpace(text), formatPrefix)
	if !ok {
		return fmt.Errorf("%s does not say %q: it is damaged, or this is not a Gannet data directory", path, formatPrefix+formatVersion)
	}
	if version != formatVersion {
		return fmt.Errorf("%s names data format %.20q, and this Gannet reads format %s: run the release that wrote it, or use another directory", path, version, formatVersion)
	}
	return nil
}

func makePrivate(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		return os.Chmod(dir, 0o700)
	}
	return err
}

// load completes the directory and fills the ledger. It syncs each directory: a
// process that was killed may have left a name, such as a new checkpoint's, in
// the page cache only, and nothing may be deleted on the strength of that.
func (d *directory) load() error {
	for kind := range Checkpoint {
		if err := d.loadKind(kind); err != nil {
			return err
		}
	}
	if err := d.measure(File{Kind: Checkpoint}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.tail.Store(d.log.Tail())
	return wal.Sync(d.dir)
}

func (d *directory) loadKind(kind Kind) error {
	dir := filepath.Join(d.dir, kindNames[kind])
	if err := wal.MakeDir(dir); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, f := range files {
		if number, err := strconv.ParseUint(f.Name(), 10, 64); err == nil && len(f.Name()) == 20 {
			if err := d.measure(File{kind, number}); err != nil {
				return err
			}
		}
	}
	return wal.Sync(dir)
}

func (d *directory) measure(f File) error {
	info, err := os.Stat(d.Path(f))
	if err == nil {
		d.note(f, info.Size())
	}
	return err
}
