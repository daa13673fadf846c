package route_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

type link = route.Link[int]

// declarations is the topics, links and subscriptions of one namespace, in lists.
type declarations struct {
	name    route.Name
	topics  map[string]*codec.Topic
	links   []*link
	members map[*member]codec.Address
}

// breadth sorts the patterns that match one subject: a word, then *, then >, from the left.
func breadth(pattern string) (levels []int) {
	for level := range strings.SplitSeq(pattern, ".") {
		levels = append(levels, slices.Index([]string{"*", ">"}, level))
	}
	return levels
}

func (d *declarations) topicOf(address codec.Address) (narrowest *codec.Topic) {
	for pattern, topic := range d.topics {
		if naivelyMatches(subject(pattern), address) && (narrowest == nil || slices.Compare(breadth(pattern), breadth(narrowest.Name)) < 0) {
			narrowest = topic
		}
	}
	return narrowest
}

func (d *declarations) compare(t *rapid.T, all *table, c *cache, ns *namespace, address codec.Address) {
	finder := route.Finder[int]{Table: all}
	if got, want := finder.Topic(d.name, address), d.topicOf(address); got != want {
		t.Fatalf("for %v a finder has the topic %v, want %v", address, got, want)
	}
	var members []int
	for m, pattern := range d.members {
		if naivelyMatches(pattern, address) {
			members = append(members, m.Subscription)
		}
	}
	if slices.Sort(members); !slices.Equal(slices.Sorted(finder.All(d.name, address)), members) || !slices.Equal(lookup(t, c, ns, address), members) {
		t.Fatalf("%v does not find just the subscriptions %v", address, members)
	}
	defer c.Unlock()
	r, _ := c.Lookup(ns, address)
	if got, want := r.Topic(), d.topicOf(address); got != want {
		t.Fatalf("for %v a cache has the topic %v, want %v", address, got, want)
	}
	got, want := map[*link]int{}, map[*link]int{}
	for _, b := range r.Buckets {
		if b.Link != nil {
			got[b.Link]++
		}
	}
	for _, l := range d.links {
		if naivelyMatches(subject(l.From), address) {
			want[l] = 1
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%v finds the links %v, want %v", address, got, want)
	}
}

func TestTopicsAndLinksAgreeWithLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			all    table
			lastID int
		)
		d := declarations{name: route.Name{Group: "g"}, topics: map[string]*codec.Topic{}, members: map[*member]codec.Address{}}
		caches := []*cache{route.NewCache(&all, 0), route.NewCache(&all, 1)}
		ns, apart := all.Open(d.name), all.Open(route.Name{})
		published := rapid.SliceOfN(addresses.Filter(func(a codec.Address) bool { return !a.IsChannel() }), 2, 5).Draw(t, "addresses")
		var patterns []string // few, so that topics, links and subscriptions share them
		for range 10 {
			patterns = append(patterns, drawPattern(t, rapid.SampledFrom(published).Draw(t, "address")).String())
		}
		pattern := rapid.SampledFrom(patterns)
		t.Repeat(map[string]func(*rapid.T){
			"set a topic": func(t *rapid.T) {
				topic := &codec.Topic{Name: pattern.Draw(t, "pattern")}
				all.SetTopic(d.name, topic.Name, topic)
				d.topics[topic.Name] = topic
			},
			"delete a topic": func(t *rapid.T) {
				name := pattern.Draw(t, "pattern")
				all.SetTopic(d.name, name, nil)
				delete(d.topics, name)
			},
			"add a link": func(t *rapid.T) {
				l := &link{Link: codec.Link{From: pattern.Draw(t, "pattern")}}
				all.SetLink(d.name, l.From, nil, l)
				d.links = append(d.links, l)
			},
			"replace or remove a link": func(t *rapid.T) {
				if len(d.links) == 0 {
					t.Skip("there is no link")
				}
				old, next := rapid.SampledFrom(d.links).Draw(t, "link"), (*link)(nil)
				if d.links = slices.DeleteFunc(d.links, func(l *link) bool { return l == old }); rapid.Bool().Draw(t, "replace") {
					next = &link{Link: old.Link}
					d.links = append(d.links, next)
				}
				all.SetLink(d.name, old.From, old, next)
			},
			"subscribe": func(t *rapid.T) {
				lastID++
				m := &member{Subscription: lastID}
				d.members[m] = subject(pattern.Draw(t, "pattern"))
				caches[0].Add(ns, d.members[m], m)
			},
			"unsubscribe all of a pattern": func(t *rapid.T) {
				gone := pattern.Draw(t, "pattern")
				for m, pattern := range d.members {
					if pattern.String() == gone {
						caches[0].Remove(ns, m)
						delete(d.members, m)
					}
				}
			},
			"": func(t *rapid.T) { // one cache, so that the other falls behind
				c := caches[rapid.IntRange(0, 1).Draw(t, "loop")]
				for _, address := range append(published, channels[0]) {
					d.compare(t, &all, c, ns, address)
					new(declarations).compare(t, &all, c, apart, address)
				}
			},
		})
	})
}

func TestTopicsAndLinksKeepTheirNamespaceUntilTheLastIsGone(t *testing.T) {
	var all table
	name, first, second := route.Name{Group: "g"}, new(link), new(link)
	ns := all.Open(name)
	all.SetTopic(name, "a.*", new(codec.Topic))
	all.Close(ns)
	for i, step := range []func(){
		func() { all.SetTopic(name, "a.*", new(codec.Topic)) },
		func() { all.SetTopic(name, "none", nil) },
		func() { all.SetLink(name, "a.*", nil, first) },
		func() { all.SetTopic(name, "a.*", nil) },
		func() { all.SetLink(name, "a.*", first, second) },
		func() { all.SetLink(name, "a.*", first, nil) },
	} {
		if step(); all.Open(name) != ns {
			t.Fatalf("the namespace was forgotten at step %d", i)
		}
		all.Close(ns)
	}
	if all.SetLink(name, "a.*", second, nil); all.Open(name) == ns {
		t.Error("the namespace outlived its last link")
	}
}

func TestALookupFindsExactlyOneOfALinkThatIsBeingReplaced(t *testing.T) {
	var (
		all      table
		replacer sync.WaitGroup
	)
	c, ns, current := route.NewCache(&all, 0), all.Open(route.Name{}), new(link)
	all.SetLink(route.Name{}, "a.>", nil, current)
	defer replacer.Wait()
	replacer.Go(func() {
		for range 2000 {
			next := new(link)
			all.SetLink(route.Name{}, "a.>", current, next)
			current = next
		}
	})
	for range 2000 {
		c.Refresh()
		r, err := c.Lookup(ns, subject("a.b"))
		if c.Unlock(); err != nil || len(r.Buckets) != 1 || r.Buckets[0].Link == nil {
			t.Fatalf("got %v, %v", r.Buckets, err)
		}
	}
}
