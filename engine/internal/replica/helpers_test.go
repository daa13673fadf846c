package replica_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/replica/replicatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// list is a value that remembers each change, without its padding.
type list struct {
	t       testing.TB
	mu      sync.Mutex
	changes []string
	commit  func([]byte) error
	term    uint64
}

func (l *list) Apply(change []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes = append(l.changes, string(bytes.TrimRight(change, " ")))
	return nil
}

func (l *list) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.changes)
}

func (l *list) Save() []byte { return []byte(strings.Join(l.all(), " ")) }

func (l *list) Restore(saved []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes = strings.Fields(string(saved))
	return nil
}

func (l *list) Lead(term uint64, commit func([]byte) error) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.commit != nil || term <= l.term {
		l.t.Errorf("leads in term %d, and has led in term %d", term, l.term)
	}
	l.commit, l.term = commit, term
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.commit = nil
	}
}

func (l *list) try(change string) error {
	l.mu.Lock()
	commit := l.commit
	l.mu.Unlock()
	if commit == nil {
		return replica.ErrNotLeader
	}
	return commit([]byte(change))
}

type node struct {
	*replica.Group
	list
	host  *replica.Host
	drive replicatest.Drive
}

// cluster is one group. Only the test's own goroutine uses it.
type cluster struct {
	*replicatest.Network
	t                *testing.T
	root             string
	nodes            map[mesh.ID]*node
	voters, learners []mesh.ID
	// committed is the changes that were confirmed, in order, and tried counts all.
	committed []string
	tried     int
}

// newCluster founds a group on node 1, and lets it grow.
func newCluster(t *testing.T, seed uint64, size int) *cluster {
	t.Parallel()
	c := &cluster{Network: replicatest.New(t, seed), t: t, root: t.TempDir(), nodes: map[mesh.ID]*node{}, committed: []string{"first"}}
	t.Cleanup(func() {
		for id, n := range c.nodes {
			if t.Failed() {
				t.Logf("node %d: %+v", id, n.Status())
			}
		}
		for id := range c.nodes {
			c.kill(id)
		}
	})
	must(t, replica.FoundValue(c.dir(1), 1, []byte("first")))
	for id := range mesh.ID(size) {
		c.start(id + 1)
	}
	c.want(slices.Sorted(maps.Keys(c.nodes)))
	c.settle()
	return c
}

func (c *cluster) dir(id mesh.ID) string { return filepath.Join(c.root, fmt.Sprint(id)) }

func (c *cluster) open(id mesh.ID) (err error) {
	n := &node{list: list{t: c.t}, host: c.Host(id, slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("at", id))}
	config := replica.ValueConfig(0, c.dir(id), &n.list, nil)
	open := config.Open
	config.Open = func(log *replica.Log) (replica.Machine, error) {
		log.Directory = n.drive.Mount(log.Directory)
		return open(log)
	}
	if n.Group, err = n.host.Open(config); err != nil {
		c.Unplug(id)
		n.host.Close()
		return err
	}
	n.Want(c.voters, c.learners...)
	c.nodes[id] = n
	return nil
}

func (c *cluster) start(id mesh.ID) {
	c.t.Helper()
	must(c.t, c.open(id))
}

// kill stops a node without a word to the others.
func (c *cluster) kill(id mesh.ID) {
	c.Unplug(id)
	must(c.t, c.nodes[id].Close())
	c.nodes[id].host.Close()
	delete(c.nodes, id)
}

func (c *cluster) wipe(id mesh.ID) { must(c.t, os.RemoveAll(c.dir(id))) }

func (c *cluster) want(voters []mesh.ID, learners ...mesh.ID) {
	c.voters, c.learners = voters, learners
	for _, n := range c.nodes {
		n.Want(voters, learners...)
	}
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	replicatest.Eventually(c.t, what, holds)
}

// leading returns the node that leads in the highest term, or 0.
func (c *cluster) leading() (leader mesh.ID) {
	var term uint64
	for id, n := range c.nodes {
		if s := n.Status(); s.Leading && s.Term > term {
			leader, term = id, s.Term
		}
	}
	return leader
}

func (c *cluster) leader() (id mesh.ID) {
	c.t.Helper()
	c.until("a node leads", func() bool { id = c.leading(); return id != 0 })
	return id
}

// roles returns the leader of three, and its followers.
func (c *cluster) roles() (a, b, other mesh.ID) {
	a = c.leader()
	return a, a%3 + 1, (a+1)%3 + 1
}

// try offers a node a new change of some size.
func (c *cluster) try(id mesh.ID, bytes int) error {
	c.tried++
	change := fmt.Sprint("c", c.tried)
	err := c.nodes[id].try(change + strings.Repeat(" ", bytes))
	if err == nil {
		c.committed = append(c.committed, change)
	}
	return err
}

func (c *cluster) commit(bytes int) {
	c.t.Helper()
	c.until("a change is committed", func() bool {
		err := c.try(c.leader(), bytes)
		if err != nil && !errors.Is(err, codec.CodeNoMajority) {
			c.t.Fatal(err)
		}
		return err == nil
	})
}

// settle waits until the members are as wanted, and checks that they agree and have lost nothing.
func (c *cluster) settle() {
	c.t.Helper()
	var agreed []string
	c.until("the copies agree", func() bool {
		leader := c.nodes[c.leader()]
		status := leader.Status()
		agreed = leader.all()
		return replicatest.Settled(status, c.voters, c.learners...) && !slices.ContainsFunc(status.Members, func(m replica.MemberStatus) bool {
			own := c.nodes[m.Node].Status()
			return own.Applied != status.Applied || own.Failure != nil || !slices.Equal(c.nodes[m.Node].all(), agreed)
		})
	})
	confirmed := slices.DeleteFunc(agreed, func(change string) bool { return !slices.Contains(c.committed, change) })
	if !slices.Equal(confirmed, c.committed) {
		c.t.Fatalf("of the confirmed changes\n%v the copies have\n%v", c.committed, confirmed)
	}
}

// staysLeaderless fails if any node leads before all have waited for several elections.
func (c *cluster) staysLeaderless() {
	c.t.Helper()
	c.until("the nodes have waited", func() bool {
		if id := c.leading(); id != 0 {
			c.t.Fatalf("node %d leads, with %v", id, c.nodes[id].all())
		}
		return !slices.ContainsFunc(slices.Collect(maps.Values(c.nodes)), func(n *node) bool { return !n.IdleFor(5) })
	})
}

// spoil flips a bit of a change in a copy's log.
func (c *cluster) spoil(id mesh.ID, change string) {
	c.t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.dir(id), "log", "0*"))
	must(c.t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(c.t, err)
		if at := bytes.Index(data, []byte(change+" ")); at >= 0 {
			data[at] ^= 1
			must(c.t, os.WriteFile(path, data, 0o600))
			return
		}
	}
	c.t.Fatalf("node %d does not have %s in its log", id, change)
}

func (c *cluster) last() string { return c.committed[len(c.committed)-1] }
