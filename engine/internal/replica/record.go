package replica

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/wal"
)

// member is a copy's ID in Raft: its node, and a random number that it gets when it is made.
// A copy that is lost thus comes back as a stranger, and cannot vote on a history that it has forgotten.
type member uint64

func newMember(node mesh.ID) member { return member(node)<<32 | member(rand.Uint32()>>1) }

func (m member) node() mesh.ID { return mesh.ID(m >> 32) }

// record is what a copy keeps beside its log. Its slices are replaced, never changed.
type record struct {
	Self member `json:"self"`
	Term uint64 `json:"term"`
	Vote member `json:"vote"`
	// Applied is an entry that is committed, and the members are those that it leaves.
	Applied  uint64   `json:"applied"`
	Voters   []member `json:"voters"`
	Learners []member `json:"learners"`
	// Terms has the entry before each checkpoint that may be the one on the disk, unless it has the term of the one before.
	Terms []entryID `json:"terms"`
	// Doubt is an entry that the copy lacks and may have fsynced, or 0: damage to the end of a log looks like a torn write.
	// It votes for nobody who lacks it too, until all voters have had their chance.
	Doubt uint64 `json:"doubt"`
	// Unfit is the damage for which the copy wants to be replaced, or "".
	Unfit string `json:"unfit"`
	// AloneFrom is the term from which a repair has made it the only voter, or 0. Earlier entries are committed, and their changes of members void.
	AloneFrom uint64 `json:"alone_from"`
}

func (r *record) members() []member { return slices.Concat(r.Voters, r.Learners) }

func (r *record) isVoter(m member) bool { return slices.Contains(r.Voters, m) }

// isAlone reports whether this copy is the only voter.
func (r *record) isAlone() bool { return len(r.Voters) == 1 && r.Voters[0] == r.Self }

// memberOn returns the copy that the group has on a node, or 0.
func (r *record) memberOn(node mesh.ID) member {
	for _, m := range r.members() {
		if m.node() == node {
			return m
		}
	}
	return 0
}

func converted[To, From ~uint64](list []From) (result []To) {
	for _, id := range list {
		result = append(result, To(id))
	}
	return result
}

func (r *record) confState() *pb.ConfState {
	return pb.EnsureConfState(&pb.ConfState{Voters: converted[uint64](r.Voters), Learners: converted[uint64](r.Learners)})
}

func (r *record) setMembers(state *pb.ConfState) {
	r.Voters, r.Learners = converted[member](state.GetVoters()), converted[member](state.GetLearners())
}

func (r *record) snapshot(at entryID) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &at.Index, Term: &at.Term, ConfState: r.confState()}}
}

// termAt returns the term of the entry before a checkpoint.
func (r *record) termAt(index uint64) (term uint64) {
	for _, id := range r.Terms {
		if id.Index <= index {
			term = id.Term
		}
	}
	return term
}

func (r *record) noteTerm(id entryID) {
	if r.termAt(id.Index) != id.Term {
		r.Terms = append(slices.Clip(r.Terms), id)
	}
}

// forgetTerms keeps what termAt needs from an index on.
func (r *record) forgetTerms(index uint64) {
	for len(r.Terms) > 1 && r.Terms[1].Index <= index {
		r.Terms = r.Terms[1:]
	}
}

func recordPath(dir string) string { return filepath.Join(dir, disk.MemberName) }

func (r *record) write(dir string) error {
	data, _ := json.Marshal(r) // which has nothing that JSON lacks
	return disk.WriteFile(recordPath(dir), disk.Protect(data))
}

func readRecord(dir string) (record, error) {
	file, err := os.ReadFile(recordPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, &wal.DamageError{Path: recordPath(dir), Cause: "the file is missing"}
	} else if err != nil {
		return record{}, err
	}
	return parseRecord(recordPath(dir), file)
}

func parseRecord(path string, file []byte) (r record, err error) {
	data, damage := disk.Unprotect(path, file)
	if data == nil {
		return r, damage
	}
	if json.Unmarshal(data, &r) != nil || r.Self.node() == 0 {
		return record{}, &wal.DamageError{Path: path, Cause: "it does not say which copy this is"}
	}
	return r, nil
}

// save writes the record as it is now. The caller does not hold the lock.
func (g *Group) save() error {
	g.saving.Lock()
	defer g.saving.Unlock()
	g.mu.Lock()
	r := g.record
	g.mu.Unlock()
	return r.write(g.config.Dir)
}

// saveSoon is for changes that a restart can also learn from the log.
func (g *Group) saveSoon() {
	if g.unsaved = true; !g.running {
		return
	}
	g.work(&g.isSaving, func() {
		for g.running && g.unsaved {
			g.unsaved = false
			g.unlocked(func() { _ = g.save() })
		}
	})
}
