package engine

import (
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mend"
)

// StoreReport is what CheckStore or RepairStore found.
type StoreReport struct {
	// Messages counts the readable ones. Files and Bytes are those before a repair.
	Files, Messages, Durables int
	Bytes                     int64
	// Damage has an error for each place, which names the file and the offset.
	Damage []error
	// Lost is how many messages are known to be unreadable. Damage in the log
	// since the last checkpoint may hide more.
	Lost int
	// Copies counts those of the catalog and of partitions, if the directory is a node's.
	Copies int
}

// Progress is told how many of all bytes are done. It may be nil.
type Progress func(doneBytes, totalBytes int64)

// CheckStore verifies all of the data directory of a broker that is not running,
// and changes nothing. It uses Dir and KeyFile.
func CheckStore(config StoreConfig, progress Progress) (StoreReport, error) {
	report, err := examine(mend.Check, mend.Node.Check, config, progress)
	if err != nil {
		return report, err
	}
	damage, err := catalog.Check(config.Dir)
	report.Damage = append(report.Damage, damage...)
	return report, err
}

// RepairStore saves all that is intact, so that a broker starts and CheckStore
// passes. Damaged files are kept under "damaged" in the data directory. A repair
// that was stopped can be run again. A missing key is an error, not damage, and so
// is damage to the users, which it cannot mend.
//
// Of a node, it repairs only the copies that no other node has. Any other that is
// damaged stays so until the node runs, and is then rebuilt from the others.
func RepairStore(config StoreConfig, progress Progress) (StoreReport, error) {
	report, err := examine(mend.Repair, mend.Node.Repair, config, progress)
	if err != nil {
		return report, err
	}
	damage, err := catalog.Check(config.Dir)
	return report, errors.Join(append(damage, err)...)
}

// MakeSurvivor makes the data directory of a node that is not running the only voter, for a cluster
// whose majority is lost for good. It must have a copy of each partition. What was confirmed without this
// node is lost. The other nodes must come back with empty directories, or never.
func MakeSurvivor(dir string) error {
	if !cluster.IsNode(dir) {
		return fmt.Errorf("%s is not the data directory of a node of a cluster", dir)
	}
	partitions, err := cluster.PartitionsOf(dir)
	if err != nil {
		return err
	}
	return mend.Node{Config: mend.Config{Dir: dir}, CatalogDir: cluster.CatalogDir(dir)}.MakeAlone(partitions)
}

func examine(single func(mend.Config) (mend.Report, error), node func(mend.Node) (mend.Report, error), config StoreConfig, progress Progress) (StoreReport, error) {
	if config.Dir == "" {
		return StoreReport{}, errors.New("there is no data directory to examine: set Dir")
	}
	work := single
	if disk.IsNode(config.Dir) {
		work = func(c mend.Config) (mend.Report, error) {
			return node(mend.Node{Config: c, CatalogDir: cluster.CatalogDir(c.Dir)})
		}
	}
	report, err := work(mend.Config{Dir: config.Dir, KeyFile: config.KeyFile, Progress: progress})
	return StoreReport(report), err
}
