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

func (n Node) dirOf(group replica.GroupID) string {
	if group == replica.CatalogGroup {
		return n.CatalogDir
	}
	return partition.Dir(n.Dir, int(group))
}

// groupsOf returns those of a cluster with so many partitions.
func groupsOf(partitions int) []replica.GroupID {
	groups := []replica.GroupID{replica.CatalogGroup}
	for index := range partitions {
		groups = append(groups, replica.GroupID(index))
	}
	return groups
}

func (n Node) examine(repair bool) (sum Report, err error) {
	var doneBytes, totalBytes int64
	held := slices.DeleteFunc(groupsOf(codec.MaxPartitions), func(group replica.GroupID) bool { return !replica.Exists(n.dirOf(group)) })
	for _, group := range held {
		totalBytes, sum.Copies = totalBytes+sizeOf(n.dirOf(group)), sum.Copies+1
	}
	for _, group := range held {
		dir := n.dirOf(group)
		config, bytes := n.Config, sizeOf(dir)
		if config.Dir = dir; n.Progress != nil {
			config.Progress = func(done, total int64) {
				n.Progress(doneBytes+int64(float64(bytes)*float64(done)/float64(max(total, 1))), totalBytes)
			}
		}
		r, err := examineCopy(group, config, repair)
		sum.Files, sum.Bytes, sum.Messages, sum.Durables = sum.Files+r.Files, sum.Bytes+r.Bytes, sum.Messages+r.Messages, max(sum.Durables, r.Durables)
		if sum.Damage, sum.Lost, doneBytes = append(sum.Damage, r.Damage...), sum.Lost+r.Lost, doneBytes+bytes; err != nil {
			return sum, err
		}
	}
	return sum, nil
}

func examineCopy(group replica.GroupID, config Config, repair bool) (report Report, err error) {
	stopped, noRecord := replica.Inspect(config.Dir)
	if _, damaged := errors.AsType[*wal.DamageError](noRecord); noRecord != nil && !damaged {
		return report, noRecord
	}
	switch {
	case group == replica.CatalogGroup:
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
	remedy := "the other nodes rebuild this copy if they have one, and otherwise " + surviveCommand(group) + " brings it back"
	switch kept := stopped.SetAside(); {
	case noRecord != nil:
		report.Damage = append(report.Damage, noRecord)
	case kept != "":
		report.Damage = append(report.Damage, fmt.Errorf("%s is empty, and its files have been set aside as %s", config.Dir, kept))
	case len(report.Damage) > 0:
		if remedy = "the other nodes rebuild this copy"; repair {
			err = stopped.Condemn(report.Damage[0])
		}
	}
	for i, damage := range report.Damage {
		report.Damage[i] = fmt.Errorf("%w; %s", damage, remedy)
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
