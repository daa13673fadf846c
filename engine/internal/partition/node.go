package partition

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/wal"
)

// Node is the store of a node of a cluster: copies of some partitions, with one limit and one reserve.
type Node struct {
	config Config
	packer *disk.Packer
	*quarters
	// mount, unless nil, is where tests make the disk fail.
	mount func(disk.Directory) disk.Directory
}

// Lead is called when this node leads a partition, and has applied all earlier entries. It calls
// Start. After a state transfer, the same partition is another Partition.
type Lead func(term uint64, p *Partition) (resign func())

var errTransient = errors.New("a node of a cluster needs a data directory")

// Dir returns the data directory of a partition, in that of a node.
func Dir(nodeDir string, index int) string {
	return filepath.Join(nodeDir, disk.PartitionsName, strconv.Itoa(index))
}

// OpenNode opens the store of a cluster with so many partitions. It refuses a directory in which a single broker has left anything.
func OpenNode(config Config, partitions int) (*Node, error) {
	if config.Dir == "" {
		return nil, errTransient
	}
	packer, err := disk.NewPacker(config.KeyFile, config.Compression)
	if err == nil {
		err = disk.Claim(config.Dir)
	}
	if err == nil && !disk.IsNode(config.Dir) {
		err = becomeNode(config)
	}
	if err == nil {
		err = disk.RemoveStore(config.Dir)
	}
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, packer: packer, quarters: newQuarters(config, partitions)}
	n.adjustLimit(true)
	return n, nil
}

func becomeNode(config Config) error {
	if disk.HasStore(config.Dir) {
		p, err := Open(config)
		if err != nil {
			return err
		}
		if err := p.Close(); err != nil {
			return err
		}
		if messages, durables := p.State.Messages, p.State.DurableCount(); messages+durables > 0 {
			return fmt.Errorf("%s has a single broker's %d messages and %d durable subscriptions, which only the first node of a cluster keeps: "+
				"found the cluster with it, or join with an empty directory", config.Dir, messages, durables)
		}
	}
	return wal.MakeDir(filepath.Join(config.Dir, disk.PartitionsName))
}

// Held returns the partitions of which it has a copy, open or not.
func (n *Node) Held() (indexes []int) {
	for index := range n.tenants {
		if replica.Exists(Dir(n.dir, index)) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// KeyID returns the fingerprint of the key that encrypts, or 0.
func (n *Node) KeyID() disk.KeyID { return n.packer.Key() }

// Packer returns what compresses and encrypts messages, in all partitions.
func (n *Node) Packer() *disk.Packer { return n.packer }

// Info tells how full the store is, with all of its copies.
func (n *Node) Info() codec.StoreInfo {
	info := codec.StoreInfo{Bytes: n.bytes(), LimitBytes: n.limitBytes.Load()}
	for p := range n.all {
		p.Lock()
		if own := p.Info(); own.Failure != "" {
			info.Failure = own.Failure
		}
		info.Messages += p.State.Messages
		p.Unlock()
	}
	return info
}

// Open opens this node's copy of a partition. Changed is as in replica.Config.
func (n *Node) Open(host *replica.Host, index int, lead Lead, changed func()) (*replica.Group, error) {
	config := n.config
	config.Dir, config.Logger = Dir(n.dir, index), config.Logger.With("partition", index)
	return host.Open(replica.Config{
		ID: replica.GroupID(index), Dir: config.Dir, SegmentBytes: int(n.segmentBytes), Changed: changed,
		Open: func(log *replica.Log) (replica.Machine, error) {
			if n.mount != nil {
				log.Directory = n.mount(log.Directory)
			}
			p := newPartition(config, n.packer, n.quarters, index)
			p.volume, p.log = log, log
			if err := p.open(); err != nil {
				return nil, err
			}
			p.tidier.start(p.tidyUntil)
			return machine{p, lead}, nil
		},
		Verify: func(volume disk.Volume) error {
			p := newPartition(config, n.packer, n.quarters, index)
			p.volume = volume
			return p.verify()
		},
	})
}
