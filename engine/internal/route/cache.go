package route

import (
	"hash/maphash"
	"iter"

	"github.com/gannetmq/gannet/codec"
)

// A cache that reaches one of these limits starts again from empty.
const (
	maxSlots     = 1 << 19 // half of them are used
	maxTextBytes = 16 << 20
	maxBuckets   = 2 << 20

	firstSlots = 256
	// sweepStep is how many buckets a Sweep looks at.
	sweepStep = 16 << 10
)

// Cache is one loop's way to the Table. It remembers the matches of recent
// addresses in flat arrays, so neither a hit nor a miss allocates.
type Cache[S any] struct {
	table      *Table[S]
	loop       int
	generation uint64
	locked     bool

	slots   []slot // open addressing
	used    int
	text    []byte
	buckets []*Bucket[S]

	// A round of sweeps is at sweepAt, and began when the table had so many endings.
	sweepAt int
	endings uint64
}

type slot struct {
	generation      uint64
	hash, namespace uint32
	textAt          uint32
	bucketsAt       uint32
	bucketCount     uint32
	notes           Notes
	stamps          subjectStamps
	textBytes       uint8 // 0 marks a free slot
	policy          Policy
}

// Route is what an address matches. It is good until the next Lookup.
type Route[S any] struct {
	Buckets []*Bucket[S]
	*Notes
	Policy
}

// Notes is what the caller remembers of an address. It starts as 0, and may be forgotten at any time.
type Notes struct {
	// Turn is the round-robin position.
	Turn uint32
	// Writer stands for the last rules that were found to allow publishing to it. It is 0 again when its matches change.
	Writer uint32
}

// NewCache returns the Cache of a loop.
func NewCache[S any](table *Table[S], loop int) *Cache[S] {
	return &Cache[S]{table: table, loop: loop, slots: make([]slot, firstSlots)}
}

// Refresh makes later lookups see all changes made so far.
func (c *Cache[S]) Refresh() { c.generation = c.table.generation.Load() }

// Lock keeps the table from changing until Unlock. A miss locks too. The lock
// is taken at most once for a batch, however often it is asked for.
func (c *Cache[S]) Lock() {
	if !c.locked {
		c.table.mu.RLock()
		c.locked = true
		c.Refresh()
	}
}

// Locked reports whether Unlock is owed.
func (c *Cache[S]) Locked() bool { return c.locked }

// Unlock ends a batch.
func (c *Cache[S]) Unlock() {
	if c.locked {
		c.table.mu.RUnlock()
		c.locked = false
	}
}

// Add subscribes m, which lives on the cache's loop, to a valid pattern.
func (c *Cache[S]) Add(ns *Namespace[S], pattern codec.Address, m *Member[S]) {
	c.AddBehind(nil, ns, pattern, m)
}

// AddBehind is Add for a member that shares its bucket only with those of the same gateway, or team.
func (c *Cache[S]) AddBehind(gateway *Member[S], ns *Namespace[S], pattern codec.Address, m *Member[S]) {
	c.Unlock()
	c.table.add(ns, pattern, c.loop, gateway, m)
	c.Refresh()
}

// Remove undoes Add.
func (c *Cache[S]) Remove(ns *Namespace[S], m *Member[S]) {
	c.Unlock()
	c.table.Remove(ns, m)
	c.Refresh()
}

// Private returns the member that has a private address, or nil. It locks.
func (c *Cache[S]) Private(ns *Namespace[S], key codec.PrivateKey) *Member[S] {
	c.Lock()
	return ns.private[key]
}

// Lookup returns what an address matches, or why nothing can be published to it.
func (c *Cache[S]) Lookup(ns *Namespace[S], address codec.Address) (Route[S], error) {
	hash := uint32(maphash.Bytes(seed, address)) + ns.id
	s := c.find(hash, ns.id, address)
	switch {
	case s.textBytes == 0:
		if err := address.Check(); err != nil {
			return Route[S]{}, err
		}
		s = c.insert(hash, ns, address)
	case s.generation >= c.generation:
	case c.table.untouched(&s.stamps, s.generation):
		s.generation = c.generation
	case len(c.buckets) < maxBuckets:
		c.match(s, ns, address)
	default:
		s = c.insert(hash, ns, address) // into a cache that it first empties
	}
	return routeOf(c.buckets[s.bucketsAt:][:s.bucketCount], &s.notes, s.policy), nil
}

// Addresses yields a value for each that the cache has met lately: the address if it is of a namespace, and else nil.
// The cache may be used between two of them, at the price of some that are missed or repeated.
func (c *Cache[S]) Addresses(ns *Namespace[S]) iter.Seq[codec.Address] {
	return func(yield func(codec.Address) bool) {
		for i := 0; i < len(c.slots); i++ { //nolint:intrange // the slots can grow
			var address codec.Address
			if s := &c.slots[i]; s.textBytes == 0 {
				continue
			} else if s.namespace == ns.id {
				address = c.address(s)
			}
			if !yield(address) {
				return
			}
		}
	}
}

// Sweep lets go of some of the buckets that have ended. An entry that has one is outdated, but may
// never be looked up again. It ends a batch, and takes no lock unless a bucket has ended since the last round began.
func (c *Cache[S]) Sweep() {
	if c.sweepAt == 0 {
		endings := c.table.endings.Load()
		if endings == c.endings {
			return
		}
		c.endings = endings
	}
	c.Lock()
	defer c.Unlock()
	all := c.buckets[:cap(c.buckets)] // match leaves some behind the end
	end := min(c.sweepAt+sweepStep, len(all))
	for i := c.sweepAt; i < end; i++ {
		if all[i] != nil && all[i].ended {
			all[i] = nil
		}
	}
	if c.sweepAt = end; end == len(all) {
		c.sweepAt = 0
	}
}

// find returns the address's slot, or the free one where it belongs.
func (c *Cache[S]) find(hash, namespace uint32, address codec.Address) *slot {
	mask := uint32(len(c.slots) - 1)
	for i := hash; ; i++ {
		s := &c.slots[i&mask]
		if s.textBytes == 0 || s.hash == hash && s.namespace == namespace && string(c.address(s)) == string(address) {
			return s
		}
	}
}

func (c *Cache[S]) address(s *slot) codec.Address { return c.text[s.textAt:][:s.textBytes] }

func (c *Cache[S]) insert(hash uint32, ns *Namespace[S], address codec.Address) *slot {
	c.makeRoom()
	s := c.find(hash, ns.id, address)
	*s = slot{
		hash: hash, namespace: ns.id, stamps: stampsOf(address),
		textAt: uint32(len(c.text)), textBytes: uint8(len(address)),
	}
	c.text = append(c.text, address...)
	c.used++
	c.match(s, ns, address)
	return s
}

func (c *Cache[S]) makeRoom() {
	switch {
	case c.used == maxSlots/2 || len(c.text) >= maxTextBytes || len(c.buckets) >= maxBuckets:
		clear(c.slots)
		clear(c.buckets)
		c.used, c.text, c.buckets = 0, c.text[:0], c.buckets[:0]
	case c.used == len(c.slots)/2:
		old := c.slots
		c.slots = make([]slot, 2*len(old))
		for i := range old {
			if s := &old[i]; s.textBytes > 0 {
				*c.find(s.hash, s.namespace, c.address(s)) = *s
			}
		}
	}
}

// match fills a slot from the table.
func (c *Cache[S]) match(s *slot, ns *Namespace[S], address codec.Address) {
	c.Lock()
	end := len(c.buckets)
	c.buckets = ns.match(c.buckets, address)
	// A change of subscriptions alone gives no topic or link to an address that had none.
	if (s.policy != 0 || s.generation < c.table.declaredAt) && !address.IsChannel() {
		c.buckets = ns.declared.match(c.buckets, address.Subject())
	}
	found, policy := sortOut(c.buckets[end:])
	c.buckets, s.policy = c.buckets[:end+len(found)], policy
	if len(found) <= int(s.bucketCount) {
		copy(c.buckets[s.bucketsAt:], found)
		c.buckets = c.buckets[:end]
	} else {
		s.bucketsAt = uint32(end)
	}
	s.bucketCount, s.generation, s.notes.Writer = uint32(len(found)), c.generation, 0
}
