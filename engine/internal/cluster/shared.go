package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// An entry of the catalog's group is a ticket, by which its proposer knows it, and then the catalog's own entry.
const ticketBytes = 16

type ticket [ticketBytes]byte

var errNotLeader = codec.Errorf(codec.CodeNoMajority, "the catalog has no leader")

// shared is the catalog as the value of a Raft group.
type shared struct {
	catalog *catalog.Catalog
	news    *signal
	// view is nil while the copy is empty.
	view atomic.Pointer[view]
	// commit is nil unless this node leads.
	commit atomic.Pointer[func(entry []byte) error]
	// awaited has a *outcome for the ticket of each proposal of this node's that is under way.
	awaited sync.Map
}

// view is the roster at a revision of the catalog.
type view struct {
	Roster   *roster `json:"roster"`
	Revision uint64  `json:"revision"`
	text     json.RawMessage
}

// outcome is what has become of a proposal. If neither is set once its revision has passed, another came first.
type outcome struct{ won, unknown atomic.Bool }

func (s *shared) revision() uint64 {
	if v := s.view.Load(); v != nil {
		return v.Revision
	}
	return 0
}

func (n *Node) roster() *roster { return n.shared.view.Load().Roster }

func (s *shared) Apply(entry []byte) error {
	if len(entry) < ticketBytes {
		return errors.New("an entry of the catalog's log has no ticket")
	}
	applied, err := s.catalog.Apply(entry[ticketBytes:])
	if !applied || err != nil {
		return err
	}
	if o, ok := s.awaited.Load(ticket(entry)); ok {
		o.(*outcome).won.Store(true)
	}
	return s.publish()
}

func (s *shared) Save() []byte { return s.catalog.Whole() }

func (s *shared) Restore(saved []byte) error {
	if applied, err := s.catalog.Apply(saved); !applied || err != nil {
		return err
	}
	for _, o := range s.awaited.Range {
		o.(*outcome).unknown.Store(true)
	}
	return s.publish()
}

// publish follows each change.
func (s *shared) publish() (err error) {
	next := new(view)
	next.text, next.Revision = s.catalog.Roster()
	if old := s.view.Load(); old != nil && bytes.Equal(old.text, next.text) {
		next.Roster = old.Roster
	} else if next.Roster, err = parseRoster(next.text); err != nil {
		return fmt.Errorf("the catalog has no roster: %w", err)
	}
	s.view.Store(next)
	s.news.ring()
	return nil
}

func (s *shared) Lead(_ uint64, commit func(entry []byte) error) (resign func()) {
	s.commit.Store(&commit)
	s.news.ring()
	return func() { s.commit.Store(nil) }
}

// The calls that only the leader answers.
const (
	callRevision = "catalog-revision"
	callPropose  = "catalog-propose"
)

// none is a request or an answer that says nothing.
type none struct{}

func (s *shared) leadersRevision(context.Context, mesh.ID, none) (uint64, error) {
	if s.commit.Load() == nil {
		return 0, errNotLeader
	}
	return s.revision(), nil
}

func (s *shared) propose(_ context.Context, _ mesh.ID, entry []byte) (none, error) {
	if commit := s.commit.Load(); commit != nil {
		return none{}, (*commit)(entry)
	}
	return none{}, errNotLeader
}
