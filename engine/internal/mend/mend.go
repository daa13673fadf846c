// Package mend checks and repairs the data directory of a broker that is not
// running. Both first work out, with one file in memory at a time, the state
// that the intact records lead to. Only a repair goes on to write it.
//
//	restore.go             the checkpoint and the indexes
//	replay.go              the log since
//	rebuild.go             all files, for want of a checkpoint
//	verify.go              each message, against its record
//	rewrite.go             side files and a new checkpoint
//	sheet.go, salvage.go   the records of one file
//	doubt.go               which of those to believe
//	node.go                each copy that a node of a cluster has
//	survive.go             those copies, without the other nodes
package mend

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
	"github.com/gannetmq/gannet/wal"
)

// Config says what to check or repair.
type Config struct {
	Dir, KeyFile string
	// Progress may be nil.
	Progress func(doneBytes, totalBytes int64)
	// Interrupted, unless nil, is asked before each file. Its error ends the work.
	Interrupted func() error
}

// Report is what was found. Files and Bytes are those before a repair, and Messages the readable ones.
type Report struct {
	Files, Messages, Durables int
	Bytes                     int64
	Damage                    []error
	Lost                      int
	// Copies counts those in a node's directory, or is 0.
	Copies int
}

// Check verifies a data directory, and changes nothing.
func Check(config Config) (Report, error) { return run(config, func(*job) error { return nil }) }

// Repair saves all that is intact. It changes nothing if there is no damage.
func Repair(config Config) (Report, error) {
	return run(config, func(j *job) error { return j.rewrite(j.examined) })
}

// job is one check or repair.
type job struct {
	partition.Loader
	examined *disk.Examined
	audit    *wal.Audit
	now      time.Time

	state *store.State
	at    store.Position
	// rebuilding says that there is no checkpoint to start from.
	rebuilding bool
	// lastNumber is that of the newest side file or index, even if it is missing.
	lastNumber uint64
	// freeEntry is where the log can start again.
	freeEntry uint64

	report Report
	// seen has the data files that have been read, and damaged the files that must not stay.
	seen, damaged map[disk.File]bool
	// Of some messages, only the numbers are left: in the checkpoint, or as gaps in the log since.
	unindexed, hidden queue.Set

	interrupted           func() error
	progress              func(doneBytes, totalBytes int64)
	doneBytes, totalBytes int64
}

func run(config Config, ifDamaged func(*job) error) (_ Report, err error) {
	packer, err := disk.NewPacker(config.KeyFile, codec.Uncompressed)
	if err != nil {
		return Report{}, err
	}
	examined, err := disk.Examine(config.Dir)
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, examined.Close()) }()
	j := &job{
		examined: examined, now: time.Now(), interrupted: config.Interrupted, seen: map[disk.File]bool{}, damaged: map[disk.File]bool{},
		report: Report{Files: len(examined.Files()), Bytes: examined.Bytes()}, progress: config.Progress, totalBytes: examined.Bytes(),
	}
	j.Loader = partition.Loader{Config: partition.Config{Dir: config.Dir, KeyFile: config.KeyFile}, Volume: examined, Packer: packer, Mended: j.condemn}
	if err := j.survey(); err != nil {
		return Report{}, err
	}
	if len(j.report.Damage) > 0 {
		err = ifDamaged(j)
	}
	j.advance(j.totalBytes)
	return j.report, err
}

// survey works out the state, and finds all damage.
func (j *job) survey() error {
	if j.examined.BadFormat != nil {
		j.report.Damage = append(j.report.Damage, j.examined.BadFormat)
	}
	if isNew, err := j.restore(); isNew || err != nil {
		return err
	}
	if err := j.replay(); err != nil {
		return err
	}
	if err := j.verify(); err != nil {
		return err
	}
	j.report.Messages, j.report.Durables = j.state.Messages, j.state.DurableCount()
	return nil
}

// condemn reports damage to a file, which a repair replaces.
func (j *job) condemn(f disk.File, damage error) {
	j.damaged[f], j.report.Damage = true, append(j.report.Damage, damage)
}

func (j *job) damage(f disk.File, offset int64, cause string) *wal.DamageError {
	return &wal.DamageError{Path: j.Volume.Path(f), Offset: offset, Cause: cause}
}

func (j *job) advance(bytes int64) {
	if j.doneBytes = min(j.doneBytes+bytes, j.totalBytes); j.progress != nil {
		j.progress(j.doneBytes, j.totalBytes)
	}
}
