// Package route finds the subscriptions, links and topic that match an address.
//
// One Table, shared by all loops, holds a tree of patterns for each namespace.
// Each loop asks it through a Cache of its own, and on a hit touches no lock.
package route

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// Table holds the subscriptions of a broker. S is what the broker knows one by.
type Table[S any] struct {
	// Displaces, unless nil, says whether a subscription takes a private address from another.
	Displaces func(next, holder S) bool

	mu         sync.RWMutex
	namespaces map[Name]*Namespace[S]
	lastID     uint32
	// declaredAt is the generation of the last change to a topic or a link.
	declaredAt uint64
	// endings counts the buckets that have left.
	endings atomic.Uint64
	changes
}

// Name names a namespace.
type Name = codec.Namespace

// Anywhere is the Loop of a bucket that belongs to no loop.
const Anywhere = -1

// Namespace is a set of subjects and channels that is apart from all others.
type Namespace[S any] struct {
	id                 uint32
	name               Name
	users              int
	subjects, channels node[S]
	// guarded has the patterns that leave out system subjects, and would match some otherwise.
	guarded node[S]
	// declared has the topics and links.
	declared node[S]
	private  map[codec.PrivateKey]*Member[S]
}

// Name returns what the namespace was opened by.
func (ns *Namespace[S]) Name() Name { return ns.name }

// node is one level of a pattern.
type node[S any] struct {
	parent   *node[S]
	level    string
	literals map[string]*node[S]
	one      *node[S] // "*"
	rest     *node[S] // ">"
	// buckets has those of teams last, and teams has them by name.
	buckets []*Bucket[S]
	teams   map[string]*Bucket[S]
}

// Bucket is the subscriptions to one pattern that live on one loop, or are one
// team. Caches hold buckets, so a subscription that joins or leaves one disturbs no cache.
type Bucket[S any] struct {
	Loop int
	// Members is changed only by the bucket's loop, which may read it freely.
	// Other loops read it under Cache.Lock.
	Members []*Member[S]
	// Gateway, unless nil, is the one way to all of them, which are at another node.
	Gateway *Member[S]
	// One of these is set if Loop is Declared.
	Topic *codec.Topic
	Link  *Link[S]
	// FirstTurns counts the addresses that have begun their round-robin here.
	FirstTurns atomic.Uint32

	index int32
	team  string
	node  *node[S]
	stamp uint16
	// ended says that it has left the table.
	ended bool
	// The first so many Members are tails.
	tails int32
}

// Member is a subscription's place in the table.
type Member[S any] struct {
	Subscription S
	// Team, if set, puts it into a bucket with those of the same team on all loops.
	Team string
	// Key, unless zero, is that of its private address.
	Key codec.PrivateKey

	// Guarded makes a wildcard in its first level leave out system subjects, as MQTT's does.
	Guarded bool
	// Tail says that it only watches.
	Tail bool

	index  int32
	bucket *Bucket[S]
}

// Open returns the namespace of that name. It lives until each Open has had its Close.
func (t *Table[S]) Open(name Name) *Namespace[S] {
	t.mu.Lock()
	defer t.mu.Unlock()
	ns := t.namespaces[name]
	if ns == nil {
		if t.namespaces == nil {
			t.namespaces = map[Name]*Namespace[S]{}
		}
		t.lastID++
		ns = &Namespace[S]{id: t.lastID, name: name, private: map[codec.PrivateKey]*Member[S]{}}
		t.namespaces[name] = ns
	}
	ns.users++
	return ns
}

// Close undoes an Open, once the caller has removed its subscriptions.
func (t *Table[S]) Close(ns *Namespace[S]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ns.users--; ns.users == 0 {
		delete(t.namespaces, ns.name)
	}
}

// Add subscribes m to a valid pattern, or with none, only to its private address.
// A loop does this through its Cache.
func (t *Table[S]) Add(ns *Namespace[S], pattern codec.Address, loop int, m *Member[S]) {
	t.add(ns, pattern, loop, nil, m)
}

func (t *Table[S]) add(ns *Namespace[S], pattern codec.Address, loop int, gateway, m *Member[S]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if holder := ns.private[m.Key]; m.Key != (codec.PrivateKey{}) && (holder == nil || t.Displaces == nil || t.Displaces(m.Subscription, holder.Subscription)) {
		ns.private[m.Key] = m
	}
	if pattern == nil {
		return
	}
	if m.Team != "" {
		loop, gateway = Anywhere, nil
	}
	n := ns.nodeOf(pattern, m.Guarded)
	b := n.findBucket(loop, gateway, m.Team)
	if b == nil {
		b = &Bucket[S]{Loop: loop, Gateway: gateway, team: m.Team, node: n, stamp: patternStamp(pattern)}
		n.addBucket(b)
		t.touch(b.stamp)
	}
	m.bucket, m.index = b, int32(len(b.Members))
	if b.Members = append(b.Members, m); m.Tail {
		b.moveMember(m, int(b.tails))
		b.tails++
	}
}

// Tails returns the Members that only watch.
func (b *Bucket[S]) Tails() []*Member[S] { return b.Members[:b.tails] }

// moveMember swaps m with the one at an index.
func (b *Bucket[S]) moveMember(m *Member[S], to int) {
	other := b.Members[to]
	b.Members[m.index], b.Members[to] = other, m
	other.index, m.index = m.index, int32(to)
}

// Remove undoes Add.
func (t *Table[S]) Remove(ns *Namespace[S], m *Member[S]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ns.private[m.Key] == m {
		delete(ns.private, m.Key)
	}
	b := m.bucket
	if b == nil {
		return
	}
	if m.Tail {
		b.tails--
		b.moveMember(m, int(b.tails))
	}
	last := len(b.Members) - 1
	b.moveMember(m, last)
	b.Members[last], b.Members, m.bucket = nil, b.Members[:last], nil
	if last > 0 {
		return
	}
	b.node.removeBucket(b)
	b.node.prune()
	b.node, b.Members = nil, nil
	t.end(b)
	t.touch(b.stamp)
}

// end lets the caches know that they have a bucket to let go of. The caller holds the lock.
func (t *Table[S]) end(b *Bucket[S]) {
	b.ended = true
	t.endings.Add(1)
}

// firstTeam returns the index at which the buckets of teams begin.
func (n *node[S]) firstTeam() int { return len(n.buckets) - len(n.teams) }

func (n *node[S]) findBucket(loop int, gateway *Member[S], team string) *Bucket[S] {
	if team != "" {
		return n.teams[team]
	}
	for _, b := range n.buckets[:n.firstTeam()] {
		if b.Loop == loop && b.Gateway == gateway {
			return b
		}
	}
	return nil
}

func (n *node[S]) addBucket(b *Bucket[S]) {
	b.index, n.buckets = int32(len(n.buckets)), append(n.buckets, b)
	switch {
	case b.team == "":
		n.moveBucket(b, n.firstTeam()-1)
	case n.teams == nil:
		n.teams = map[string]*Bucket[S]{b.team: b}
	default:
		n.teams[b.team] = b
	}
}

func (n *node[S]) removeBucket(b *Bucket[S]) {
	if b.team == "" {
		n.moveBucket(b, n.firstTeam()-1)
	} else if delete(n.teams, b.team); len(n.teams) == 0 {
		n.teams = nil
	}
	last := len(n.buckets) - 1
	n.moveBucket(b, last)
	n.buckets[last], n.buckets = nil, n.buckets[:last]
}

// moveBucket swaps b with the one at an index.
func (n *node[S]) moveBucket(b *Bucket[S], to int) {
	other := n.buckets[to]
	n.buckets[b.index], n.buckets[to] = other, b
	other.index, b.index = b.index, int32(to)
}

// nodeOf returns the node of a valid pattern, and makes it if need be.
func (ns *Namespace[S]) nodeOf(pattern codec.Address, guarded bool) *node[S] {
	switch {
	case pattern.IsChannel():
		return ns.channels.child(string(pattern))
	case guarded && startsWild(pattern):
		return ns.guarded.below(pattern)
	}
	return ns.subjects.below(pattern)
}

// below returns the node of a valid pattern in a tree, and makes it if need be.
func (n *node[S]) below(pattern codec.Address) *node[S] {
	for level := range strings.SplitSeq(string(pattern.Subject()), ".") {
		n = n.child(level)
	}
	return n
}

// child returns the node below n for a level, and makes it if need be.
func (n *node[S]) child(level string) *node[S] {
	if c := n.get(level); c != nil {
		return c
	}
	c := &node[S]{parent: n, level: level}
	n.set(level, c)
	return c
}

func (n *node[S]) get(level string) *node[S] {
	switch level {
	case "*":
		return n.one
	case ">":
		return n.rest
	}
	return n.literals[level]
}

func (n *node[S]) set(level string, c *node[S]) {
	switch {
	case level == "*":
		n.one = c
	case level == ">":
		n.rest = c
	case c == nil:
		if delete(n.literals, level); len(n.literals) == 0 {
			n.literals = nil
		}
	case n.literals == nil:
		n.literals = map[string]*node[S]{level: c}
	default:
		n.literals[level] = c
	}
}

// prune removes n and the nodes above it, as far as they are unused.
func (n *node[S]) prune() {
	for ; n.parent != nil && len(n.buckets)+len(n.literals) == 0 && n.one == nil && n.rest == nil; n = n.parent {
		n.parent.set(n.level, nil)
	}
}
