package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// callerTime is a few times the longest pause between a node's attempts to reach a member.
const callerTime = 1200 * time.Millisecond

// listenForCallers gives the members of an older cluster the time to call, in case this is their founder after a wipe.
// There is no need if it has others to ask, or if it has picked a port that nobody can know.
func (n *Node) listenForCallers(ctx context.Context) {
	if len(n.config.Join) > 1 || n.config.Advertise == "" && strings.HasSuffix(n.config.Listen, ":0") {
		return
	}
	if len(n.config.Join) == 1 && n.survey(ctx, n.config.Join)[0].Run != n.Mesh.Run() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callerTime)
	defer cancel()
	if n.news.until(ctx, retryEvery, func() bool { return n.Mesh.Caller() != "" }) {
		n.log().Warn("founding no cluster, as one knows this address as that of a member; joining that instead", "caller", n.Mesh.Caller())
	}
}

// readOwnCatalog returns a copy in memory of what a single broker has left in a directory.
func readOwnCatalog(dir string) (*catalog.Catalog, error) {
	own := catalog.InMemory()
	if !catalog.Exists(dir) {
		return own, nil
	}
	stored, err := catalog.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	_, err = own.Apply(stored.Whole())
	return own, errors.Join(err, stored.Close())
}

// beginFounding notes the intent. From then on no single broker uses the directory, and each start goes on with the founding.
func (n *Node) beginFounding(own *catalog.Catalog) (identity, error) {
	c := &n.config
	id := identity{Cluster: rand.Text(), Node: mesh.Founder, Partitions: c.Partitions, Peers: map[mesh.ID]string{mesh.Founder: n.address()}, Founding: &c.Topology}
	if text, _ := own.Roster(); text != nil { // it has been restored from the backup of a cluster
		old, err := parseRoster(text)
		if err != nil {
			return id, fmt.Errorf("the catalog in %s does not describe a cluster: %w", c.Store.Dir, err)
		}
		id.Partitions, id.Founding = len(old.Placement), &old.Topology
	}
	if err := c.CheckUsers(own.HasUsers()); err != nil {
		return id, err
	}
	return id, id.save(c.Store.Dir)
}

// found turns a single broker's data, or a backup's, into the first copies. Each step can be done again after a crash.
func (n *Node) found(id *identity) error {
	c := &n.config
	n.unmarkStore()
	if err := partition.Split(c.Store, id.Partitions, id.Node); err != nil {
		if !disk.IsNode(c.Store.Dir) { // as with a wrong key; the directory is still a single broker's
			err = errors.Join(err, os.Remove(n.path(identityFile)))
		}
		return err
	}
	first, err := readOwnCatalog(c.Store.Dir)
	if err != nil {
		return err
	}
	r := &roster{Cluster: id.Cluster, Topology: *id.Founding, LastID: id.Node, Members: []member{{ID: id.Node, presence: n.presence()}}}
	r.Placement = make([][]mesh.ID, id.Partitions)
	r.place()
	if err := first.Make(catalog.SetRoster(func(json.RawMessage) (json.RawMessage, error) { return json.Marshal(r) })); err != nil {
		return err
	}
	if err := replica.FoundValue(n.path(rosterDir), id.Node, first.Whole()); err != nil {
		return err
	}
	n.log().Info("founded a cluster", "cluster", id.Cluster, "topology", r.Topology, "partitions", id.Partitions)
	id.Founding = nil
	return id.save(c.Store.Dir)
}
