package engine

import (
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mend"
	"github.com/gannetmq/gannet/engine/internal/mesh"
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
// damaged stays so until the node runs, and is then rebuilt from the others. So is one that has
// lost the record of who else has a copy: if nobody has, see MakePartitionSurvivor.
func RepairStore(config StoreConfig, progress Progress) (StoreReport, error) {
	report, err := examine(mend.Repair, mend.Node.Repair, config, progress)
	if err != nil {
		return report, err
	}
	damage, err := catalog.Check(config.Dir)
	return report, errors.Join(append(damage, err)...)
}

// MakeSurvivor makes the data directory of a node that is not running the only voter, for a cluster
// whose majority is lost for good. It must have a copy of the catalog and of each partition, and none that is empty.
// What was confirmed without this node is lost. The other nodes must come back with empty directories, or never.
func MakeSurvivor(dir string) error {
	return cluster.WhileStopped(dir, stoppedNode(mend.Config{Dir: dir}).MakeAlone)
}

// MakePartitionSurvivor is MakeSurvivor for one partition, of which no other node may keep a copy. It
// also takes back a copy that has been set aside as damaged, which may then need RepairStore.
func MakePartitionSurvivor(dir string, partition int) error {
	return cluster.WhileStopped(dir, func(self mesh.ID, partitions int) error {
		if err := codec.CheckRange("the partition", partition, 0, partitions-1); err != nil {
			return err
		}
		return stoppedNode(mend.Config{Dir: dir}).MakePartitionAlone(self, partition)
	})
}

func stoppedNode(config mend.Config) mend.Node {
	return mend.Node{Config: config, CatalogDir: cluster.CatalogDir(config.Dir)}
}

func examine(single func(mend.Config) (mend.Report, error), node func(mend.Node) (mend.Report, error), config StoreConfig, progress Progress) (StoreReport, error) {
	if config.Dir == "" {
		return StoreReport{}, errors.New("there is no data directory to examine: set Dir")
	}
	work := single
	if disk.IsNode(config.Dir) {
		work = func(c mend.Config) (mend.Report, error) { return node(stoppedNode(c)) }
	}
	report, err := work(mend.Config{Dir: config.Dir, KeyFile: config.KeyFile, Progress: progress})
	return StoreReport(report), err
}
