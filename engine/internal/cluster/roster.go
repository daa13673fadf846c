package cluster

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const (
	// MaxNodes is as many as the low byte of an ID tells apart.
	MaxNodes = 255
	// maxCatalogVoters keeps a change from waiting for half of a large cluster.
	maxCatalogVoters = 5
)

// roster is what a cluster keeps of itself. One that has been shared is never changed.
type roster struct {
	Cluster  string         `json:"cluster"`
	Topology codec.Topology `json:"topology"`
	// LastID is the highest that any node has had.
	LastID mesh.ID `json:"last_id"`
	// Members is in the order of their IDs.
	Members []member `json:"members"`
	// Placement has, for each partition, the nodes that are to hold it. The first is to lead.
	Placement [][]mesh.ID `json:"placement"`
}

type member struct {
	ID mesh.ID `json:"id"`
	presence
	Draining bool `json:"draining,omitempty"`
}

// presence is what a node says of itself, and may say otherwise after a restart.
type presence struct {
	Address       string `json:"address"`
	ClientAddress string `json:"client_address"`
	Exposed       bool   `json:"exposed,omitempty"`
}

func parseRoster(text []byte) (*roster, error) {
	r := new(roster)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, err
	}
	var last mesh.ID
	for _, m := range r.Members {
		if m.ID <= last || m.ID > r.LastID {
			return nil, fmt.Errorf("node %d is out of order", m.ID)
		}
		last = m.ID
	}
	staying := r.staying()
	for i, holders := range r.Placement {
		if found := len(staying) - len(without(staying, holders)); found == 0 || found != len(holders) {
			return nil, fmt.Errorf("partition %d cannot be on the nodes %v", i, holders)
		}
	}
	return r, codec.CheckRange("the number of partitions", len(r.Placement), 1, codec.MaxPartitions)
}

// editRoster returns the request for a change to the roster. Partitions are placed anew after it.
func editRoster(edit func(*roster) error) catalog.Request {
	return catalog.SetRoster(func(old json.RawMessage) (json.RawMessage, error) {
		r, err := parseRoster(old)
		if err != nil {
			return nil, err
		}
		if err := edit(r); err != nil {
			return nil, err
		}
		r.place()
		return json.Marshal(r)
	})
}

// member returns nil if there is none with that ID.
func (r *roster) member(id mesh.ID) *member {
	return r.find(func(m member) bool { return m.ID == id })
}

func (r *roster) memberAt(address string) *member {
	return r.find(func(m member) bool { return m.Address == address })
}

func (r *roster) find(matches func(member) bool) *member {
	if i := slices.IndexFunc(r.Members, matches); i >= 0 {
		return &r.Members[i]
	}
	return nil
}

// hasRemoved is false for a node that is newer than the roster.
func (r *roster) hasRemoved(id mesh.ID) bool { return id <= r.LastID && r.member(id) == nil }

// add makes a member, with an ID whose low byte no other has.
func (r *roster) add(p presence) (mesh.ID, error) {
	if len(r.Members) >= MaxNodes {
		return 0, codec.Errorf(codec.CodeOutOfRange, "a cluster may have %d nodes", MaxNodes)
	}
	id := r.LastID + 1
	for byte(id) == 0 || r.find(func(m member) bool { return byte(m.ID) == byte(id) }) != nil {
		id++
	}
	r.LastID, r.Members = id, append(r.Members, member{ID: id, presence: p})
	return id, nil
}

func (r *roster) addresses() map[mesh.ID]string {
	all := map[mesh.ID]string{}
	for _, m := range r.Members {
		all[m.ID] = m.Address
	}
	return all
}

// staying returns the members that are not draining, oldest first.
func (r *roster) staying() (ids []mesh.ID) {
	for _, m := range r.Members {
		if !m.Draining {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (r *roster) clientAddresses() (addresses []string) {
	for _, id := range r.staying() {
		addresses = append(addresses, r.member(id).ClientAddress)
	}
	return addresses
}

// catalogVoters returns the oldest that stay, so that a new node never takes another's vote.
func (r *roster) catalogVoters() []mesh.ID {
	ids := r.staying()
	return ids[:min(len(ids), maxCatalogVoters)]
}

// catalogLearners returns all other members.
func (r *roster) catalogLearners() (ids []mesh.ID) {
	voters := r.catalogVoters()
	for _, m := range r.Members {
		if !slices.Contains(voters, m.ID) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
