package mend

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/wal"
)

// Node is the data directory of a node of a cluster, and in it that of its copy of the catalog.
type Node struct {
	Config
	CatalogDir string
}

// Check is Check for each copy.
func (n Node) Check() (Report, error) { return n.examine(false) }

// Repair repairs the copies that are their group's only voter. Any other that is damaged is left as it is, and will ask to be rebuilt.
func (n Node) Repair() (Report, error) { return n.examine(true) }

// MakeAlone makes each copy its group's only voter, unless a partition would be left without any.
func (n Node) MakeAlone(partitions int) error {
	dirs := n.copies()
	for index := range partitions {
		if !slices.Contains(dirs, partition.Dir(n.Dir, index)) {
			return fmt.Errorf("this node cannot go on alone, as it has no copy of partition %d; restore a backup into a new cluster", index)
		}
	}
	for _, dir := range dirs { // none is changed while a node has them open
		log, err := wal.Open(filepath.Join(dir, "log"), wal.Options{})
		if err != nil {
			return err
		}
		defer log.Close() //nolint:errcheck // it is only the lock
	}
	for _, dir := range dirs {
		stopped, err := replica.Inspect(dir)
		if err == nil {
			err = stopped.MakeAlone()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n Node) copies() []string {
	dirs := []string{n.CatalogDir}
	for index := range codec.MaxPartitions {
		dirs = append(dirs, partition.Dir(n.Dir, index))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !replica.Exists(dir) })
}

func (n Node) examine(repair bool) (sum Report, err error) {
	var doneBytes, totalBytes int64
	for _, dir := range n.copies() {
		totalBytes, sum.Copies = totalBytes+sizeOf(dir), sum.Copies+1
	}
	for _, dir := range n.copies() {
		config, bytes := n.Config, sizeOf(dir)
		if config.Dir = dir; n.Progress != nil {
			config.Progress = func(done, total int64) {
				n.Progress(doneBytes+int64(float64(bytes)*float64(done)/float64(max(total, 1))), totalBytes)
			}
		}
		r, err := n.examineCopy(config, repair)
		sum.Files, sum.Bytes, sum.Messages, sum.Durables = sum.Files+r.Files, sum.Bytes+r.Bytes, sum.Messages+r.Messages, max(sum.Durables, r.Durables)
		if sum.Damage, sum.Lost, doneBytes = append(sum.Damage, r.Damage...), sum.Lost+r.Lost, doneBytes+bytes; err != nil {
			return sum, err
		}
	}
	return sum, nil
}

func (n Node) examineCopy(config Config, repair bool) (report Report, err error) {
	stopped, noRecord := replica.Inspect(config.Dir)
	if _, damaged := errors.AsType[*wal.DamageError](noRecord); noRecord != nil && !damaged {
		return report, noRecord
	}
	switch {
	case config.Dir == n.CatalogDir:
		if report.Damage, err = replica.CheckValue(config.Dir); repair && stopped.IsAlone() && len(report.Damage) > 0 {
			return report, fmt.Errorf("the only copy of the catalog cannot be repaired; restore a backup: %w", report.Damage[0])
		}
	case repair && stopped.IsAlone():
		if report, err = Repair(config); err == nil && len(report.Damage) > 0 {
			err = stopped.Repaired()
		}
	default:
		report, err = Check(config)
	}
	if err != nil || stopped.IsAlone() {
		return report, err
	}
	if noRecord != nil {
		report.Damage = append(report.Damage, noRecord)
	} else if repair && len(report.Damage) > 0 {
		err = stopped.Condemn(report.Damage[0])
	}
	for i, damage := range report.Damage {
		report.Damage[i] = fmt.Errorf("%w; the other nodes rebuild this copy", damage)
	}
	report.Lost = 0
	return report, err
}

// sizeOf is for the progress alone, so what cannot be read has none.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
