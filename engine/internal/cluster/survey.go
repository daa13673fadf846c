package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const (
	callDescribe = "describe"
	// surveyTime is how long an address has to answer, and surveyEvery the pause before it is asked again.
	surveyTime  = time.Second
	surveyEvery = 250 * time.Millisecond
	// reminderEvery is how often a node that cannot start says what it waits for.
	reminderEvery = 10 * time.Second
)

// description is what a node tells anybody with a certificate.
type description struct {
	// Run tells its process from any other.
	Run string `json:"run"`
	// Cluster is "" if it is in none. View is nil until it has the catalog.
	Cluster  string     `json:"cluster,omitempty"`
	Node     mesh.ID    `json:"node,omitempty"`
	View     *view      `json:"view,omitempty"`
	HasUsers bool       `json:"has_users,omitempty"`
	Key      disk.KeyID `json:"key"`
}

// sighting is the answer of an address, or why there is none.
type sighting struct {
	description
	address string
	err     error
}

func (n *Node) describe(context.Context, mesh.ID, none) (description, error) {
	return description{Run: n.Mesh.Run(), Cluster: n.cluster, Node: n.self, View: n.shared.view.Load(), HasUsers: n.Catalog.HasUsers(), Key: n.store.KeyID()}, nil
}

// survey asks all addresses at once.
func (n *Node) survey(ctx context.Context, addresses []string) []sighting {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	var calls sync.WaitGroup
	all := make([]sighting, len(addresses))
	for i, address := range addresses {
		s := &all[i]
		if s.address = address; address == n.address() {
			s.Run = n.Mesh.Run() // it may not be reachable from here
			continue
		}
		calls.Go(func() {
			s.description, s.err = mesh.CallAddress[none, description](ctx, n.Mesh, address, callDescribe, none{})
		})
	}
	calls.Wait()
	return all
}

// peers is the newest that a node has heard of the members, from its own catalog or from a survey.
type peers struct {
	mu       sync.Mutex
	identity identity
	revision uint64
}

func (n *Node) withOwnAddress(addresses map[mesh.ID]string) map[mesh.ID]string {
	addresses = maps.Clone(addresses)
	addresses[n.self] = n.address()
	return addresses
}

// learn connects to the members of a view, unless that is out of date, and remembers them for the next start.
func (n *Node) learn(v *view) {
	p := &n.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	if v == nil || v.Revision <= p.revision || v.Roster.LastID < n.self || p.identity.Removed {
		return
	}
	p.revision = v.Revision
	addresses, removed := n.withOwnAddress(v.Roster.addresses()), v.Roster.hasRemoved(n.self)
	if maps.Equal(addresses, p.identity.Peers) && !removed {
		return
	}
	p.identity.Peers, p.identity.Removed = addresses, removed
	if err := p.identity.save(n.config.Store.Dir); err != nil {
		n.log().Warn("cannot note the cluster's members", "error", err)
	}
	if n.Mesh.SetPeers(addresses); removed {
		close(n.removed)
		n.news.ring()
	}
}

func (n *Node) isRemoved() bool {
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	return n.peers.identity.Removed
}

// askAround learns what the other members and some more addresses know, and returns the newest revision that any has.
func (n *Node) askAround(ctx context.Context, more []string) (newest uint64, sightings []sighting) {
	n.peers.mu.Lock()
	addresses := slices.AppendSeq(slices.Clone(more), maps.Values(n.withOwnAddress(n.peers.identity.Peers)))
	n.peers.mu.Unlock()
	slices.Sort(addresses)
	sightings = n.survey(ctx, slices.Compact(addresses))
	for _, s := range sightings {
		if s.Cluster == n.cluster && s.View != nil {
			n.learn(s.View)
			newest = max(newest, s.View.Revision)
		}
	}
	return newest, sightings
}

// watchRoster keeps the mesh and the catalog's group in step with the roster.
func (n *Node) watchRoster() {
	var wanted *roster
	n.news.repeat(n.life, 0, func() {
		if v := n.shared.view.Load(); v != nil && v.Roster != wanted {
			wanted = v.Roster
			n.learn(v)
			n.catalogGroup.Want(wanted.catalogVoters(), wanted.catalogLearners()...)
		}
	})
}

// watchForRemoval asks around while the catalog has no leader. Nobody tells a node that has been removed, or of members that it has never met.
func (n *Node) watchForRemoval() {
	for ticks := time.Tick(surveyTime); ; {
		select {
		case <-ticks:
		case <-n.life.Done():
			return
		}
		if n.catalogLeader() == 0 {
			n.askAround(n.life, n.config.Join)
		}
	}
}

// fill waits until the node has the catalog. If it has one already, it waits only a moment for what others have more,
// so that a right which was taken away meanwhile does not come back. If that is anonymous access, it waits for good.
func (n *Node) fill(ctx context.Context) error {
	for remind, warned := n.reminder(), map[string]bool{}; ; {
		newest, sightings := n.askAround(ctx, n.config.Join)
		if err := cmp.Or(n.checkSameCluster(sightings, warned), n.checkNoTwin(ctx, sightings)); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, mesh.SilenceLimit)
		n.news.await(limited, func() bool { return n.hasCatalog() && n.shared.revision() >= newest || n.isRemoved() })
		switch cancel(); {
		case n.isRemoved():
			return ErrRemoved
		case n.hasCatalog() && (n.Catalog.HasUsers() || !slices.ContainsFunc(sightings, n.knowsUsers)):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		remind("waiting for the cluster's users, topics and links, which takes a majority of its nodes, and that they can reach this one", "at", n.address())
	}
}

func (n *Node) knowsUsers(s sighting) bool { return s.Cluster == n.cluster && s.HasUsers }

// hasCatalog is false for a copy that is empty, or has been set aside after its first entries were read.
func (n *Node) hasCatalog() bool {
	v := n.shared.view.Load()
	return v != nil && v.Roster.member(n.self) != nil && len(n.catalogGroup.Status().Members) > 0
}

// checkSameCluster refuses a cluster of one that is told to join another. A node that has peers only warns, once for
// each address: that may be a peer's, under any name, which has lost its directory and founded a second cluster.
func (n *Node) checkSameCluster(sightings []sighting, warned map[string]bool) error {
	for _, s := range sightings {
		switch {
		case s.Cluster == "" || s.Cluster == n.cluster || warned[s.address]:
		case n.hasPeers():
			warned[s.address] = true
			n.log().Warn("going on without a node that is in another cluster; if it should be a member, start it with --join on an empty data directory",
				"address", s.address, "its_cluster", s.Cluster, "cluster", n.cluster)
		default:
			return fmt.Errorf("%s belongs to the cluster %s, and the node at %s to the cluster %s; to keep its data, start without --join, and to join that one, use an empty data directory",
				n.config.Store.Dir, n.cluster, s.address, s.Cluster)
		}
	}
	return nil
}

// checkNoTwin refuses a copy of a data directory whose original runs where the others know it.
func (n *Node) checkNoTwin(ctx context.Context, sightings []sighting) error {
	for _, s := range sightings {
		if s.Cluster != n.cluster || s.View == nil || s.View.Roster.member(n.self) == nil {
			continue
		}
		twin := n.survey(ctx, []string{s.View.Roster.member(n.self).Address})[0]
		if twin.Cluster == n.cluster && twin.Node == n.self && twin.Run != n.Mesh.Run() {
			return fmt.Errorf("%s belongs to node %d, which runs at %s; a new node needs an empty data directory", n.config.Store.Dir, n.self, twin.address)
		}
		break
	}
	return nil
}

func (n *Node) hasPeers() bool {
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	return len(n.peers.identity.Peers) > 1
}

// reminder returns a function that logs only now and then.
func (n *Node) reminder() func(message string, attributes ...any) {
	next := time.Now().Add(surveyTime)
	return func(message string, attributes ...any) {
		if now := time.Now(); now.After(next) {
			next = now.Add(reminderEvery)
			n.log().Warn(message, attributes...)
		}
	}
}
