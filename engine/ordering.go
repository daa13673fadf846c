package engine

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// A publisher lets an urgent message overtake what it has not sent yet. It is therefore told
// which of its messages may reach an ordered subscription, at this node or at another.

// orderedDepths is the numbers of levels that patterns are cut to, until they are few enough to list.
var orderedDepths = [...]int{codec.MaxSubjectBytes, 3, 2, 1}

// orderings has the ordered subscriptions of each namespace. Any goroutine may use it.
type orderings struct {
	mu          sync.Mutex
	byNamespace map[route.Name]*ordering
	// version rises when the list of any namespace changes.
	version atomic.Uint32
}

type ordering struct {
	// counted has the patterns of each, which are those that it may read.
	counted map[*subscription][]string
	// counts has, for each depth, how many subscriptions have each pattern.
	counts [len(orderedDepths)]map[string]int
	// links is those within the broker. What is published to a source reaches the target's subscriptions too.
	links map[catalog.Key]*link
	list  codec.Ordered
}

// countOrdered follows the routing of a subscription or a shadow, a change to its rules, and its end.
func (s *subscription) countOrdered() {
	if !s.ordered {
		return
	}
	var patterns []string
	if !s.unrouted.Load() {
		if patterns = s.conn.grant.Reads.Within(codec.Address(s.pattern)); len(patterns) > codec.MaxOrderedPatterns {
			patterns = []string{s.pattern}
		}
	}
	if b := s.conn.loop.broker; b.orderings.change(s.conn.namespace.Name(), func(o *ordering) bool { return o.recount(s, patterns) }) {
		for _, l := range b.loops {
			l.doorbell.ring()
		}
	}
}

// setLink takes nil for one that is removed.
func (all *orderings) setLink(key catalog.Key, l *link) {
	all.change(key.Namespace, func(o *ordering) bool {
		if delete(o.links, key); l != nil && l.Remote == "" {
			o.links[key] = l
		}
		return len(o.counts[0]) > 0
	})
}

// change reports whether a namespace's list has changed. The edit says whether it may have.
func (all *orderings) change(name route.Name, edit func(*ordering) bool) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	o := all.byNamespace[name]
	if o == nil {
		if all.byNamespace == nil {
			all.byNamespace = map[route.Name]*ordering{}
		}
		o = &ordering{counted: map[*subscription][]string{}, links: map[catalog.Key]*link{}}
		all.byNamespace[name] = o
	}
	old := o.list
	if edit(o) {
		o.list = o.makeList()
	}
	if len(o.counts[0])+len(o.links) == 0 {
		delete(all.byNamespace, name)
	}
	changed := old.All != o.list.All || !slices.Equal(old.Patterns, o.list.Patterns)
	if changed {
		all.version.Add(1)
	}
	return changed
}

// recount is count for all that changes when a subscription gets other patterns.
func (o *ordering) recount(s *subscription, patterns []string) (matters bool) {
	for _, pattern := range patterns {
		matters = o.count(pattern, 1) || matters
	}
	for _, pattern := range o.counted[s] {
		matters = o.count(pattern, -1) || matters
	}
	if o.counted[s] = patterns; len(patterns) == 0 {
		delete(o.counted, s)
	}
	return matters
}

// count reports whether a pattern has come or gone at a depth that may be listed.
func (o *ordering) count(pattern string, step int) (matters bool) {
	for i, depth := range orderedDepths {
		if o.counts[i] == nil {
			o.counts[i] = map[string]int{}
		}
		counts, short, before := o.counts[i], cutPattern(pattern, depth), len(o.counts[i])
		if counts[short] += step; counts[short] == 0 {
			delete(counts, short)
		}
		matters = matters || len(counts) != before && min(len(counts), before) <= codec.MaxOrderedPatterns
	}
	return matters
}

// cutPattern returns an Address that matches all that another does, with ">" for the levels past a depth.
func cutPattern(address string, depth int) string {
	levels := strings.SplitN(address[1:], ".", depth+1)
	if len(levels) <= depth || codec.Address(address).IsChannel() {
		return address
	}
	levels[depth] = ">"
	return string(codec.AppendSubject(nil, strings.Join(levels, ".")))
}

func (o *ordering) makeList() codec.Ordered {
	for i, depth := range orderedDepths {
		if len(o.counts[i]) > codec.MaxOrderedPatterns {
			continue
		}
		subscribed := slices.Collect(maps.Keys(o.counts[i]))
		patterns := slices.Clone(subscribed)
		for _, l := range o.links {
			to := codec.AppendSubject(nil, l.To)
			if slices.ContainsFunc(subscribed, func(pattern string) bool { return to.Overlaps(codec.Address(pattern)) }) {
				patterns = append(patterns, cutPattern(l.Source, depth))
			}
		}
		slices.Sort(patterns)
		if patterns = slices.Compact(patterns); len(patterns) <= codec.MaxOrderedPatterns {
			return codec.Ordered{Patterns: []byte(strings.Join(patterns, ""))}
		}
	}
	return codec.Ordered{All: true}
}

// listFor returns a namespace's list, without the patterns under which a user may write nothing.
func (all *orderings) listFor(name route.Name, writes *codec.Filter) (list codec.Ordered) {
	all.mu.Lock()
	if o := all.byNamespace[name]; o != nil {
		list = o.list
	}
	all.mu.Unlock()
	own := codec.Ordered{All: list.All}
	for pattern := range codec.Addresses(list.Patterns) {
		if writes.Reach(pattern) != codec.Nothing {
			own.Patterns = append(own.Patterns, pattern...)
		}
	}
	return own
}
