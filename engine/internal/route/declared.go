package route

import (
	"slices"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

// A topic or a link is a bucket without members. An address thus finds them with its
// subscriptions, from the same cache, and one that has none pays nothing for them.

// Declared is the Loop of such a bucket.
const Declared = -2

// linkGroup is no group that a client can log in to.
const linkGroup = "\x00link"

// LinkSpace returns the namespace that holds what a link has for another broker.
func LinkSpace(id string) Name { return Name{Group: linkGroup, Product: id} }

// IsLinkSpace reports whether LinkSpace could have returned a name.
func IsLinkSpace(name Name) bool { return name.Group == linkGroup }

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

// TopicOf returns the topic that counts among the matches of an address, or nil.
func TopicOf[S any](matches []*Bucket[S]) *codec.Topic {
	for _, b := range matches {
		if b.Topic != nil {
			return b.Topic
		}
	}
	return nil
}

// Topic returns the one that counts for an address, or nil.
func (f *Finder[S]) Topic(name Name, address codec.Address) *codec.Topic {
	f.Table.mu.RLock()
	defer f.Table.mu.RUnlock()
	return TopicOf(f.match(name, address))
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
	n := ns.nodeOf(address)
	before := len(n.buckets)
	if n.buckets = slices.DeleteFunc(n.buckets, isOld); next.Topic != nil || next.Link != nil {
		next.Loop, n.buckets = Declared, append(n.buckets, next)
	}
	ns.users += len(n.buckets) - before
	n.prune()
	t.touch(patternStamp(address))
}
