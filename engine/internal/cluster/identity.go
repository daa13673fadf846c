package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/wal"
)

// What a node has in its data directory, beside its partitions.
const (
	identityFile = "node"
	rosterDir    = "roster"
)

// ErrRemoved is why a node stops, or does not start.
var ErrRemoved = errors.New("this node has been removed from its cluster; to join again, it needs an empty data directory")

// identity is all that a node must know to find its cluster, even if it has lost everything else.
type identity struct {
	Cluster    string  `json:"cluster"`
	Node       mesh.ID `json:"node"`
	Partitions int     `json:"partitions"`
	// Peers is the members' addresses, as last heard of.
	Peers map[mesh.ID]string `json:"peers"`
	// Founding is set until the single broker's data has become the cluster's.
	Founding *codec.Topology `json:"founding,omitempty"`
	Removed  bool            `json:"removed,omitempty"`
}

// IsNode reports whether a data directory, which may be "", is a node's.
func IsNode(dir string) bool { return dir != "" && exists(filepath.Join(dir, identityFile)) }

// CatalogDir returns where in its data directory a node has its copy of the catalog.
func CatalogDir(dir string) string { return filepath.Join(dir, rosterDir) }

// WhileStopped keeps the node of a data directory from running while f works on that.
func WhileStopped(dir string, f func(self mesh.ID, partitions int) error) error {
	if !IsNode(dir) {
		return fmt.Errorf("%s is not the data directory of a node of a cluster", dir)
	}
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	id, err := readIdentity(dir)
	if err == nil {
		err = f(id.Node, id.Partitions)
	}
	return errors.Join(err, lock.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lockDir makes a data directory if need be, and keeps other nodes out of it.
func lockDir(dir string) (*flock.Flock, error) {
	if err := disk.Claim(dir); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is %w: stop that one, or use another directory", dir, wal.ErrLocked)
	}
	return lock, nil
}

// readIdentity returns the zero value for a directory that is no node's.
func readIdentity(dir string) (id identity, err error) {
	path := filepath.Join(dir, identityFile)
	text, err := os.ReadFile(path)
	held, _ := os.ReadDir(filepath.Join(dir, disk.PartitionsName))
	if isRestored := catalog.Exists(dir); errors.Is(err, fs.ErrNotExist) && (len(held) == 0 || isRestored) && !exists(filepath.Join(dir, rosterDir)) {
		return id, nil
	} else if err == nil {
		id, err = parseIdentity(text)
	}
	if err != nil {
		return id, fmt.Errorf("%s does not say which node this is: %w; put it back from a copy, or move the directory aside and let the other nodes fill a new one", path, err)
	}
	return id, nil
}

func parseIdentity(text []byte) (id identity, err error) {
	if err := json.Unmarshal(text, &id); err != nil {
		return id, err
	}
	if id.Cluster == "" || byte(id.Node) == 0 || id.Peers[id.Node] == "" {
		return id, errors.New("it lacks the cluster, the node or its address")
	}
	return id, codec.CheckRange("the number of partitions", id.Partitions, 1, codec.MaxPartitions)
}

func (id *identity) save(dir string) error {
	text, _ := json.MarshalIndent(id, "", "\t") // which has nothing that JSON lacks
	if err := renameio.WriteFile(filepath.Join(dir, identityFile), append(text, '\n'), 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return wal.Sync(dir)
}
