package route_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// A subscription is known by a number.
type (
	table     = route.Table[int]
	cache     = route.Cache[int]
	namespace = route.Namespace[int]
	member    = route.Member[int]
)

func subject(text string) codec.Address { return codec.AppendSubject(nil, text) }

func oneLoop() (*cache, *namespace) {
	subscriptions := new(table)
	return route.NewCache(subscriptions, 0), subscriptions.Open(route.Name{})
}

// lookup is a batch of one lookup. It returns the subscriptions found, sorted.
func lookup(t rapid.TB, c *cache, ns *namespace, address codec.Address) (found []int) {
	defer c.Unlock()
	c.Refresh()
	r, err := c.Lookup(ns, address)
	if err != nil {
		t.Errorf("looking up %v: %v", address, err)
	}
	c.Lock()
	for _, b := range r.Buckets {
		for _, m := range b.Members {
			found = append(found, m.Subscription)
		}
	}
	slices.Sort(found)
	return found
}

func naivelyMatches(pattern, address codec.Address) bool {
	if pattern.IsChannel() || address.IsChannel() {
		return slices.Equal(pattern, address)
	}
	wanted, levels := strings.Split(pattern.String(), "."), strings.Split(address.String(), ".")
	for i, want := range wanted {
		switch {
		case i == len(levels):
			return false
		case want == ">":
			return true
		case want != "*" && want != levels[i]:
			return false
		}
	}
	return len(wanted) == len(levels)
}

// The first channel has the bytes of a subject, and the second those of a pattern.
var channels = []codec.Address{codec.AppendChannel(nil, 0x612E6262), codec.AppendChannel(nil, 0x2A2E612E)}

var addresses = rapid.Custom(func(t *rapid.T) codec.Address {
	if rapid.IntRange(0, 7).Draw(t, "kind") == 7 {
		return rapid.SampledFrom(channels).Draw(t, "channel")
	}
	return subject(strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bb", "%", "%24s"}), 1, 6).Draw(t, "levels"), "."))
})

// drawPattern puts wildcards into an address, so that patterns often match.
func drawPattern(t *rapid.T, address codec.Address) codec.Address {
	if address.IsChannel() {
		return address
	}
	levels := strings.Split(address.String(), ".")
	for i := range levels {
		switch rapid.IntRange(0, 5).Draw(t, "wildcard") {
		case 3, 4:
			levels[i] = "*"
		case 5:
			return subject(strings.Join(append(levels[:i], ">"), "."))
		}
	}
	return subject(strings.Join(levels, "."))
}

func TestCachesAgreeWithANaiveMatcher(t *testing.T) {
	type subscription struct {
		member
		cache     *cache
		namespace *namespace
		pattern   codec.Address
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			subscriptions table
			model         []*subscription
			lastID        int
		)
		caches := []*cache{route.NewCache(&subscriptions, 0), route.NewCache(&subscriptions, 1), route.NewCache(&subscriptions, 2)}
		namespaces := []*namespace{subscriptions.Open(route.Name{Group: "x"}), subscriptions.Open(route.Name{Product: "x"})}
		published := rapid.SliceOfN(addresses, 3, 12).Draw(t, "addresses")
		subscribe := func(t *rapid.T) {
			lastID++
			s := &subscription{
				member{Subscription: lastID, Guarded: rapid.Bool().Draw(t, "guarded")},
				caches[rapid.IntRange(0, 2).Draw(t, "loop")], namespaces[rapid.IntRange(0, 1).Draw(t, "namespace")],
				drawPattern(t, rapid.SampledFrom(published).Draw(t, "address")),
			}
			s.cache.Add(s.namespace, s.pattern, &s.member)
			model = append(model, s)
		}
		t.Repeat(map[string]func(*rapid.T){
			"subscribe": subscribe, "subscribe again": subscribe,
			"unsubscribe": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip("there is no subscription")
				}
				i := rapid.IntRange(0, len(model)-1).Draw(t, "subscription")
				model[i].cache.Remove(model[i].namespace, &model[i].member)
				model = slices.Delete(model, i, i+1)
			},
			"": func(t *rapid.T) { // one cache, so that the others fall several changes behind
				c := caches[rapid.IntRange(0, 2).Draw(t, "loop")]
				for _, ns := range namespaces {
					for _, address := range published {
						var want []int
						for _, s := range model {
							if s.namespace != ns || !naivelyMatches(s.pattern, address) {
								continue
							}
							hidden := strings.HasPrefix(address.String(), "%24") && strings.ContainsAny(s.pattern.String()[:1], "*>")
							if route.Hides(s.pattern, address) != hidden {
								t.Fatalf("%v hides %v: %t", s.pattern, address, !hidden)
							}
							if !s.Guarded || !hidden {
								want = append(want, s.Subscription)
							}
						}
						if got := lookup(t, c, ns, address); !slices.Equal(got, want) {
							t.Fatalf("%v finds %v, want %v", address, got, want)
						}
					}
				}
			},
		})
	})
}

func TestABucketHoldsOnePatternOfOneLoop(t *testing.T) {
	var subscriptions table
	ns := subscriptions.Open(route.Name{})
	for n, loop := range []int{4, 7, 4} {
		route.NewCache(&subscriptions, loop).Add(ns, subject("a.*"), &member{Subscription: n})
	}
	c := route.NewCache(&subscriptions, 0)
	defer c.Unlock()
	r, err := c.Lookup(ns, subject("a.b"))
	var got []string
	for _, b := range r.Buckets {
		got = append(got, fmt.Sprintf("%d on loop %d", len(b.Members), b.Loop))
	}
	if want := []string{"2 on loop 4", "1 on loop 7"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAnInvalidAddressIsRefusedEveryTime(t *testing.T) {
	c, ns := oneLoop()
	c.Add(ns, subject("a.*"), new(member))
	for _, text := range []string{"a.*", "a.*", "a..b"} {
		if _, err := c.Lookup(ns, subject(text)); !errors.Is(err, codec.CodeInvalidSubject) {
			t.Errorf("%s: got error %v", text, err)
		}
	}
}

func TestANamespaceLivesUntilItsLastClose(t *testing.T) {
	var subscriptions table
	name := route.Name{Group: "g", Product: "p"}
	first := subscriptions.Open(name)
	subscriptions.Close(subscriptions.Open(name))
	if subscriptions.Open(name) != first {
		t.Fatal("the namespace was forgotten while in use")
	}
	subscriptions.Close(first)
	subscriptions.Close(first)
	if subscriptions.Open(name) == first {
		t.Error("the namespace outlived its users")
	}
}

func TestLoopsSeeTheirOwnChangesWhileOthersChurn(t *testing.T) {
	var (
		subscriptions table
		loops         sync.WaitGroup
	)
	ns := subscriptions.Open(route.Name{})
	for loop, pattern := range []string{"a.b", "a.*", "*.b", ">"} {
		loops.Go(func() {
			c, m := route.NewCache(&subscriptions, loop), &member{Subscription: loop}
			found := func() bool { return slices.Contains(lookup(t, c, ns, subject("a.b")), loop) }
			for range 2000 {
				c.Add(ns, subject(pattern), m)
				whileSubscribed := found()
				c.Remove(ns, m)
				if afterwards := found(); !whileSubscribed || afterwards {
					t.Errorf("%s: found %v while subscribed and %v afterwards", pattern, whileSubscribed, afterwards)
					return
				}
			}
		})
	}
	loops.Wait()
}
