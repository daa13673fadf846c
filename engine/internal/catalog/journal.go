package catalog

import (
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

const (
	dirName = "catalog"
	term    = 1
	// slackBytes is how far the log may grow beyond twice the state.
	slackBytes = 256 << 10
)

// journal is the catalog's log. The state is that of all entries, or of those from
// a whole state on. A segment ends only to let a whole state begin the next.
type journal struct {
	dir    string
	log    *wal.Log
	logger *slog.Logger
	// bytes counts all entries, and wholeBytes the last whole state.
	bytes, wholeBytes int
}

// Exists reports whether a data directory, which may be "", has a catalog.
func Exists(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, dirName))
	return dataDir != "" && !errors.Is(err, os.ErrNotExist)
}

// Discard removes the catalog of a data directory, once a cluster has taken its place.
func Discard(dataDir string) error { return os.RemoveAll(filepath.Join(dataDir, dirName)) }

func openJournal(dataDir string, logger *slog.Logger, apply func(*change) error) (j *journal, err error) {
	if err := disk.Claim(dataDir); err != nil {
		return nil, err
	}
	j = &journal{dir: filepath.Join(dataDir, dirName), logger: logger}
	if j.log, err = wal.Open(j.dir, wal.Options{SegmentBytes: math.MaxInt32, Logger: logger}); err != nil {
		return nil, err
	}
	if err := j.replay(apply); err != nil {
		if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
			err = j.withRemedy(err)
		}
		return nil, errors.Join(err, j.log.Close())
	}
	return j, nil
}

func (j *journal) replay(apply func(*change) error) error {
	segments, err := j.log.Segments()
	if err != nil {
		return err
	}
	first := append(segments, 1)[0]
	begun := first == 1
	err = j.log.Recover(first, func(e wal.Entry) error {
		var ch change
		err := json.Unmarshal(e.Data, &ch)
		if begun = begun || ch.Whole; err == nil && begun {
			err = apply(&ch)
		}
		if err != nil {
			return &wal.DamageError{Path: j.log.Path(e.Segment), Offset: e.Offset, Cause: err.Error()}
		}
		j.count(&ch, e.Data)
		return nil
	})
	if err == nil && !begun {
		return &wal.DamageError{Path: j.log.Path(first), Cause: "the entries before it are missing"}
	}
	return err
}

func (j *journal) count(ch *change, data []byte) {
	if j.bytes += len(data); ch.Whole {
		j.wholeBytes = len(data)
	}
}

// append seals each entry, so that damage to it is never taken for a torn write.
func (j *journal) append(ch *change) error {
	data, _ := json.Marshal(ch) // which has nothing that JSON lacks
	if _, err := j.log.Append(term, data); errors.Is(err, wal.ErrUncertain) {
		return codec.Errorf(codec.CodeUnknownOutcome, "the change is not in force, but may be after a crash: %v", err)
	} else if err != nil {
		return codec.Errorf(codec.CodeDiskFailed, "nothing was changed: %v", err)
	}
	j.count(ch, data)
	if err := j.log.Seal(); err != nil {
		j.logger.Warn("cannot seal the catalog", "error", err)
	}
	return nil
}

func (j *journal) compactIfDue(whole func() *change) {
	if j.bytes <= 2*j.wholeBytes+slackBytes {
		return
	}
	if err := j.compact(whole()); err != nil {
		j.logger.Warn("cannot compact the catalog", "error", err)
	}
}

func (j *journal) compact(whole *change) error {
	if err := j.log.Roll(); err != nil {
		return err
	}
	start := j.log.Tail()
	if err := j.append(whole); err != nil {
		return err
	}
	j.bytes = j.wholeBytes
	segments, err := j.log.Segments()
	for i := 0; err == nil && segments[i] < start; i++ {
		err = errors.Join(j.log.Remove(segments[i]), wal.Sync(j.dir)) // so that a power cut leaves no gap
	}
	return err
}
