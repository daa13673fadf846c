package route

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// A topic or a link is a bucket without members, in a tree of their own. An address finds them with its
// subscriptions, from the same cache, and one that has none pays nothing for them.

// Declared is the Loop of such a bucket.
const Declared = -2

// linkMark starts no group that a client can log in to.
const linkMark = "\x00link"

// LinkSpace returns the namespace that holds what a link of another namespace, its home, has for another broker.
func LinkSpace(home Name, id string) Name {
	return Name{Group: linkMark + home.Group, Product: strings.TrimSuffix(id+"/"+home.Product, "/")}
}

// IsLinkSpace reports whether LinkSpace could have returned a name.
func IsLinkSpace(name Name) bool { return strings.HasPrefix(name.Group, linkMark) }

// Home returns the home of a link space.
func Home(linkSpace Name) Name {
	_, product, _ := strings.Cut(linkSpace.Product, "/")
	return Name{Group: strings.TrimPrefix(linkSpace.Group, linkMark), Product: product}
}

// Link is a link as routing sees it. A change makes a new one, with the same Traffic.
type Link[S any] struct {
	codec.Link
	// Source is From as an Address, and Target is where the copies are published.
	Source string
	Target *Namespace[S]
	// Space is what the store knows the target's namespace by.
	Space  []byte
	Rights atomic.Pointer[Rights]
	*Traffic
}

// Rights is what the owner of a link may read at its source, and write at its target.
type Rights struct{ Reads, Writes *codec.Filter }

// Traffic counts the messages that a link was to carry, and those of them that it will not.
type Traffic struct{ Taken, Lost atomic.Uint64 }

// Policy is what the declarations do to an address's messages, in the one byte that a cache has room for.
type Policy uint8

const (
	overflowBits Policy = 3
	hasTopic     Policy = 1 << (iota + 1)
	shapes
	linked
)

// Overflow returns that of the topic.
func (p Policy) Overflow() codec.Overflow { return codec.Overflow(p & overflowBits) }

// Shapes reports whether the topic changes messages as they arrive.
func (p Policy) Shapes() bool { return p&shapes != 0 }

// Linked reports whether there is a link among the buckets.
func (p Policy) Linked() bool { return p&linked != 0 }

// Topic returns the one that counts for the address, or nil.
func (r Route[S]) Topic() *codec.Topic {
	if r.Policy&hasTopic == 0 {
		return nil
	}
	return r.Buckets[:len(r.Buckets)+1][len(r.Buckets)].Topic
}

// sortOut leaves of the topics among some matches only the one that counts, at the end. Routes that
// differ in no more than their topics thus have the same Buckets, and their messages can share a run.
func sortOut[S any](matches []*Bucket[S]) (_ []*Bucket[S], p Policy) {
	var first *Bucket[S]
	kept := matches[:0]
	for _, b := range matches {
		if b.Link != nil {
			p |= linked
		}
		if b.Topic == nil {
			kept = append(kept, b)
		} else if first == nil {
			first = b
		}
	}
	if first == nil {
		return kept, p
	}
	if p |= hasTopic | Policy(first.Topic.Overflow); first.Topic.Hold || first.Topic.Compression != codec.Uncompressed {
		p |= shapes
	}
	return append(kept, first), p
}

func routeOf[S any](sorted []*Bucket[S], notes *Notes, p Policy) Route[S] {
	if p&hasTopic != 0 {
		sorted = sorted[:len(sorted)-1]
	}
	return Route[S]{sorted, notes, p}
}

// Topic returns the one that counts for an address, or nil.
func (f *Finder[S]) Topic(name Name, address codec.Address) *codec.Topic {
	f.Table.mu.RLock()
	defer f.Table.mu.RUnlock()
	ns := f.Table.namespaces[name]
	if ns == nil || address.IsChannel() {
		return nil
	}
	f.buckets = ns.declared.match(f.buckets[:0], address.Subject())
	sorted, policy := sortOut(f.buckets)
	return routeOf(sorted, nil, policy).Topic()
}

// SetTopic puts a topic in the place of the one of a valid pattern. Either may be missing.
func (t *Table[S]) SetTopic(name Name, pattern string, topic *codec.Topic) {
	t.replace(name, pattern, func(b *Bucket[S]) bool { return b.Topic != nil }, &Bucket[S]{Topic: topic})
}

// SetLink puts a link in the place of an old one from the same pattern. Either may be nil.
func (t *Table[S]) SetLink(name Name, pattern string, old, link *Link[S]) {
	t.replace(name, pattern, func(b *Bucket[S]) bool { return old != nil && b.Link == old }, &Bucket[S]{Link: link})
}

// replace is one change, so that no message finds both buckets, or neither.
func (t *Table[S]) replace(name Name, pattern string, isOld func(*Bucket[S]) bool, next *Bucket[S]) {
	ns, address := t.Open(name), codec.AppendSubject(nil, pattern)
	defer t.Close(ns)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := ns.declared.below(address)
	before := len(n.buckets)
	if old := slices.IndexFunc(n.buckets, isOld); old >= 0 {
		t.end(n.buckets[old])
		n.buckets = slices.Delete(n.buckets, old, old+1)
	}
	if next.Topic != nil || next.Link != nil {
		next.Loop, n.buckets = Declared, append(n.buckets, next)
	}
	ns.users += len(n.buckets) - before
	n.prune()
	t.touch(patternStamp(address))
	t.declaredAt = t.generation.Load()
}
