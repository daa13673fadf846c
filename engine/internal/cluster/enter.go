package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/internal/dial"
)

const callAdmit = "admit"

// address is where the other nodes reach this one.
func (n *Node) address() string { return cmp.Or(n.config.Advertise, n.Mesh.Addr()) }

func (n *Node) presence() presence {
	return presence{Address: n.address(), ClientAddress: n.config.ClientAddress(n.address()), Exposed: n.config.Exposed}
}

// identify makes the data directory a node's, unless it is, and opens its store.
func (n *Node) identify(ctx context.Context) (id identity, err error) {
	if id, err = readIdentity(n.config.Store.Dir); err == nil && id.Node == 0 {
		id, err = n.enter(ctx)
	}
	if err == nil && id.Founding != nil {
		err = n.found(&id)
	}
	switch {
	case err != nil:
		return id, err
	case id.Removed:
		return id, ErrRemoved
	}
	if n.store, err = partition.OpenNode(n.config.Store, id.Partitions); err != nil {
		return id, err
	}
	return id, errors.Join(catalog.Discard(n.config.Store.Dir), os.RemoveAll(n.path(frozenDir)))
}

// unmarkStore undoes the opening of a store that has got no partition, so that the directory is fit for any use.
func (n *Node) unmarkStore() { _ = os.Remove(n.path(disk.PartitionsName)) } // which fails unless it is empty

// enter joins the cluster of any node that it can find. It founds one only if it is the first to join and nobody else is in any.
func (n *Node) enter(ctx context.Context) (identity, error) {
	mesh.Handle(n.Mesh, callDescribe, func(context.Context, mesh.ID, none) (description, error) { return description{Run: n.Mesh.Run()}, nil })
	own, err := readOwnCatalog(n.config.Store.Dir)
	if err != nil {
		return identity{}, err
	}
	n.listenForCallers(ctx)
	for remind := n.reminder(); ; {
		addresses := n.config.Join
		if caller := n.Mesh.Caller(); caller != "" {
			addresses = append(slices.Clone(addresses), caller)
		}
		sightings := n.survey(ctx, addresses)
		isFirst := len(addresses) == 0 || sightings[0].Run == n.Mesh.Run()
		obstacle := obstacleToFounding(sightings)
		switch _, revision := own.Roster(); {
		case ctx.Err() != nil:
			return identity{}, fmt.Errorf("gave up joining a cluster: %w", errors.Join(ctx.Err(), obstacle))
		case isFirst && obstacle == nil:
			return n.beginFounding(own)
		case revision > 0 && (!isFirst || slices.ContainsFunc(sightings, isMember)):
			return identity{}, n.refuseOwnCatalog()
		}
		if i := slices.IndexFunc(sightings, isMember); i >= 0 {
			id, err := n.join(ctx, sightings[i])
			if _, passes := errors.AsType[temporary](err); !passes {
				return id, err
			}
			obstacle = err
		}
		remind("waiting to join a cluster", "error", cmp.Or(obstacle, errors.New("the first node to join has yet to found it")))
		dial.Pause(ctx, retryEvery*2)
	}
}

func isMember(s sighting) bool { return s.View != nil }

// obstacleToFounding returns nil if all have answered that they are in no cluster.
func obstacleToFounding(sightings []sighting) (err error) {
	for _, s := range sightings {
		if s.err != nil {
			err = errors.Join(err, fmt.Errorf("%s does not answer as the port of a node for other nodes would: %w", s.address, s.err))
		} else if s.Cluster != "" {
			err = errors.Join(err, fmt.Errorf("the node at %s is in a cluster", s.address))
		}
	}
	return err
}

func (n *Node) refuseOwnCatalog() error {
	err := fmt.Errorf("%s has users, topics or links of its own, which only the first node of a cluster keeps: join with an empty directory", n.config.Store.Dir)
	if caller := n.Mesh.Caller(); caller != "" {
		return fmt.Errorf("the node at %s knows this address as that of a member, but %w", caller, err)
	}
	return err
}

// temporary marks an error after which trying again may help.
type temporary struct{ error }

// application is a node's request to become a member.
type application struct {
	Cluster string `json:"cluster"`
	presence
}

// admission is the answer to that.
type admission struct {
	Node  mesh.ID            `json:"node"`
	Peers map[mesh.ID]string `json:"peers"`
}

// join makes all checks first, so that a node which cannot serve leaves no trace in the cluster.
func (n *Node) join(ctx context.Context, through sighting) (identity, error) {
	id := identity{Cluster: through.Cluster, Partitions: len(through.View.Roster.Placement)}
	if err := n.config.CheckUsers(through.HasUsers); err != nil {
		return id, err
	}
	store, err := partition.OpenNode(n.config.Store, id.Partitions)
	if err != nil {
		return id, err
	}
	n.unmarkStore()
	if key := store.KeyID(); key != through.Key {
		return id, fmt.Errorf("this node encrypts messages with %v, and the one at %s with %v; all need the same key file", key, through.address, through.Key)
	}
	limited, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	answer, err := mesh.CallAddress[application, admission](limited, n.Mesh, through.address, callAdmit, application{id.Cluster, n.presence()})
	if errors.Is(err, codec.CodeOutOfRange) {
		return id, err
	} else if err != nil {
		return id, temporary{err}
	}
	id.Node, id.Peers = answer.Node, answer.Peers
	n.log().Info("joining a cluster", "cluster", id.Cluster, "node", id.Node, "through", through.address)
	return id, id.save(n.config.Store.Dir)
}

// admit gives a node the ID of the member at its address, whose directory has been wiped, or else a new one.
// The copies of a wiped node are new ones to their groups, so it inherits no vote.
func (n *Node) admit(ctx context.Context, _ mesh.ID, a application) (answer admission, err error) {
	if a.Cluster != n.cluster || n.shared.view.Load() == nil {
		return answer, codec.Errorf(codec.CodeBusy, "the node is not the one that was asked before")
	}
	if min(len(a.Address), len(a.ClientAddress)) == 0 || max(len(a.Address), len(a.ClientAddress)) > codec.MaxNameBytes {
		return answer, codec.Errorf(codec.CodeOutOfRange, "a node's addresses have 1 to %d bytes", codec.MaxNameBytes)
	}
	errKnown := errors.New("there is a member at that address")
	err = n.change(ctx, func(r *roster) (err error) {
		if old := r.memberAt(a.Address); old != nil {
			answer.Node, err = old.ID, errKnown
		} else {
			answer.Node, err = r.add(a.presence)
		}
		answer.Peers = r.addresses()
		return err
	})
	switch {
	case err == nil:
		n.log().Info("a node has joined", "node", answer.Node, "address", a.Address)
	case !errors.Is(err, errKnown):
	case n.Mesh.IsUp(answer.Node):
		err = codec.Errorf(codec.CodeConflict, "node %d has the address %s, and is up; each node needs its own", answer.Node, a.Address)
	default:
		err = nil
		n.log().Warn("a node has come back without its data, and is rebuilt", "node", answer.Node, "address", a.Address)
	}
	return answer, err
}

// introduce corrects what the roster says of this node, as soon as there is a majority.
func (n *Node) introduce() {
	own := n.presence()
	n.news.until(n.life, surveyTime, func() bool {
		if m := n.roster().member(n.self); m == nil || m.presence == own {
			return true
		}
		return n.change(n.life, func(r *roster) error {
			if m := r.member(n.self); m != nil {
				m.presence = own
			}
			return nil
		}) == nil
	})
}
