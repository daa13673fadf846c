package partition

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/replica/replicatest"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var space = store.KeyOf(route.Name{})

// nobody is an audience without subscribers.
type nobody struct{}

func (nobody) Gather()                                  {}
func (nobody) Applied(*store.Effects)                   {}
func (nobody) Answered()                                {}
func (nobody) Hears(store.SpaceKey, codec.Address) bool { return true }
func (nobody) Eviction(*store.Subject) codec.Eviction   { return codec.EvictionLow }
func (nobody) Claims() []*queue.Set                     { return nil }

// answer is a publisher of one message.
type answer struct {
	id  uint64
	err error
}

func (a *answer) Confirm(c codec.Confirm) { a.id, a.err = c.ID, nil }
func (a *answer) Refuse(r codec.Refuse)   { a.err = r.Failure }

// message has a number, which is its sequence and its payload.
type message struct {
	number  uint64
	subject string
	bytes   int
	ttl     time.Duration
}

func (m message) payload() []byte {
	return append(fmt.Appendf(nil, "<%d>", m.number), bytes.Repeat([]byte{' '}, m.bytes)...)
}

func (m message) proposal(to Publisher) Proposal {
	payload := m.payload()
	e := codec.Envelope{Address: codec.AppendSubject(nil, m.subject), Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority), TTL: m.ttl, Split: m.bytes > 1<<10, BodyBytes: len(payload)}
	frame := append(e.Append(nil), payload...)
	buffer := queue.Take(len(frame))
	buffer.B = append(buffer.B, frame...)
	return Proposal{Publisher: to, Space: space, Instance: codec.Instance{1}, Sequence: codec.Sequence{Next: m.number}, Count: 1, Subjects: 1, Messages: buffer, Bytes: len(frame)}
}

func (m message) publish(p *Partition) (uint64, error) {
	a := &answer{err: replica.ErrNotLeader}
	p.Propose([]Proposal{m.proposal(a)})
	p.Flush()
	return a.id, a.err
}

func note(p *Partition, record []byte) error {
	p.Lock()
	epoch := p.Note(record)
	p.Unlock()
	p.Flush()
	p.Lock()
	defer p.Unlock()
	if p.Committed < epoch {
		return Refusal(p.Failure)
	}
	return nil
}

func durable(pattern string) []byte {
	return store.AppendPutDurable(nil, space, &codec.Durable{Name: "d", Filters: []string{pattern}}, "", true, 1)
}

// row is a stored message, as far as copies must agree on it.
type row struct {
	number, id       uint64
	subject, payload string
	owed             bool
}

func rowsOf(p *Partition) (rows []row, err error) {
	p.Files.RLock()
	defer p.Files.RUnlock()
	p.Lock()
	defer p.Unlock()
	reader := &Reader{volume: p.volume, packer: p.packer}
	for r := range p.State.Rows(queue.Everything) {
		record, err := reader.Find(Locate(r), r.Number())
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{r.Number(), r.ID(), p.State.Subject(r).Address.String(), string(bytes.TrimRight(record.Body, " ")), r.Owed()})
	}
	return rows, nil
}

type node struct {
	*Node
	host   *replica.Host
	groups []*replica.Group
	drive  replicatest.Drive

	// mu keeps a partition from resigning while a test uses it.
	mu  sync.Mutex
	led map[int]*Partition
}

// cluster has each partition on each node. Only the test's own goroutine uses it.
type cluster struct {
	*replicatest.Network
	t          *testing.T
	root       string
	partitions int
	configure  func(mesh.ID, *Config)
	nodes      map[mesh.ID]*node
	sent       uint64
}

func newCluster(t *testing.T, partitions int, configure func(mesh.ID, *Config)) *cluster {
	t.Parallel()
	c := &cluster{Network: replicatest.New(t, 1), t: t, root: t.TempDir(), partitions: partitions, configure: configure, nodes: map[mesh.ID]*node{}}
	t.Cleanup(func() {
		for id := range c.nodes {
			c.kill(id)
		}
	})
	return c
}

func limitOf(bytes int64) func(mesh.ID, *Config) {
	return func(_ mesh.ID, config *Config) { config.LimitBytes = bytes }
}

func (c *cluster) config(id mesh.ID) Config {
	config := Config{
		Dir: filepath.Join(c.root, fmt.Sprint(id)), TTL: time.Hour, KeyWindow: time.Minute,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("at", id),
	}
	c.configure(id, &config)
	return config
}

// grow founds the cluster on node 1.
func (c *cluster) grow(size int) *cluster {
	must(c.t, Split(c.config(1), c.partitions, 1))
	var all []mesh.ID
	for id := range mesh.ID(size) {
		all = append(all, id+1)
	}
	for _, id := range all {
		c.start(id, all...)
	}
	c.agree()
	return c
}

func (c *cluster) start(id mesh.ID, voters ...mesh.ID) {
	config := c.config(id)
	opened, err := OpenNode(config, c.partitions)
	must(c.t, err)
	n := &node{Node: opened, host: c.Host(id, config.Logger), led: map[int]*Partition{}}
	n.mount, c.nodes[id] = n.drive.Mount, n
	for index := range c.partitions {
		g, err := n.Open(n.host, index, func(_ uint64, p *Partition) func() {
			p.Start(nobody{})
			n.setLed(index, p)
			return func() { n.setLed(index, nil) }
		}, nil)
		must(c.t, err)
		g.Want(voters)
		n.groups = append(n.groups, g)
	}
}

func (n *node) setLed(index int, p *Partition) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.led[index] = p
}

func (n *node) use(index int, f func(*Partition) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.led[index] == nil {
		return replica.ErrNotLeader
	}
	return f(n.led[index])
}

func (c *cluster) kill(id mesh.ID) {
	c.Unplug(id)
	for _, g := range c.nodes[id].groups {
		must(c.t, g.Close())
	}
	c.nodes[id].host.Close()
	delete(c.nodes, id)
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	replicatest.Eventually(c.t, what, holds)
}

// atLeader calls f until a leader has answered, and returns that and its answer.
func (c *cluster) atLeader(index int, f func(*Partition) error) (leader mesh.ID, err error) {
	c.t.Helper()
	c.until("a leader answers", func() bool {
		for leader = range c.nodes {
			if err = c.nodes[leader].use(index, f); !errors.Is(err, codec.CodeNoMajority) {
				return true
			}
		}
		return false
	})
	return leader, err
}

func (c *cluster) leader(index int) mesh.ID {
	leader, _ := c.atLeader(index, func(*Partition) error { return nil })
	return leader
}

func (c *cluster) handOver(index int, to mesh.ID) {
	c.until("the heir leads", func() bool {
		c.nodes[c.leader(index)].groups[index].HandOver(to)
		return c.leader(index) == to
	})
}

func (c *cluster) note(index int, record []byte) {
	_, err := c.atLeader(index, func(p *Partition) error { return note(p, record) })
	must(c.t, err)
}

// publish numbers a message, and resends it as a client would.
func (c *cluster) publish(index int, m message) (id uint64, err error) {
	c.sent++
	m.number = c.sent
	_, err = c.atLeader(index, func(p *Partition) (err error) {
		id, err = m.publish(p)
		return err
	})
	return id, err
}

// agree waits until all copies have the same messages, and returns these by partition.
func (c *cluster) agree() (all [][]row) {
	c.t.Helper()
	for index := range c.partitions {
		var agreed []row
		c.until("the copies agree", func() bool {
			status := c.nodes[c.leader(index)].groups[index].Status()
			for i, id := range slices.Sorted(maps.Keys(c.nodes)) {
				p, own := c.nodes[id].tenants[index].Load(), c.nodes[id].groups[index].Status()
				if p == nil || !replicatest.Settled(status, slices.Collect(maps.Keys(c.nodes))) || own.Applied != status.Applied || own.Failure != nil {
					return false
				}
				rows, err := rowsOf(p)
				if err != nil || i > 0 && !slices.Equal(rows, agreed) {
					return false
				}
				agreed = rows
			}
			return true
		})
		all = append(all, agreed)
	}
	return all
}
