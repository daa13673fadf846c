package route

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// These tests look inside, because a miss and an overflow change no answer.

type fixture struct {
	*Cache[string]
	t  *testing.T
	ns *Namespace[string]
}

func newFixture(t *testing.T, patterns ...string) fixture {
	table := new(Table[string])
	f := fixture{NewCache(table, 0), t, table.Open(Name{})}
	for _, pattern := range patterns {
		f.subscribe(pattern)
	}
	return f
}

func (f fixture) subscribe(pattern string) *Member[string] {
	m := &Member[string]{Subscription: pattern}
	f.Add(f.ns, codec.AppendSubject(nil, pattern), m)
	return m
}

// lookup also reports whether the table had to be searched.
func (f fixture) lookup(address codec.Address) (r Route[string], missed bool) {
	defer f.Unlock()
	r, err := f.Lookup(f.ns, address)
	if err != nil {
		f.t.Fatal(err)
	}
	return r, f.locked
}

func numbered(format string, count int) (addresses []codec.Address) {
	for n := range count {
		addresses = append(addresses, codec.AppendSubject(nil, fmt.Sprintf(format, n)))
	}
	return addresses
}

func TestAChangeLeavesUnrelatedEntriesAlone(t *testing.T) {
	f := newFixture(t, "md.>")
	addresses := numbered("md.%d.bid", 1000)
	misses := func() (count int) {
		for _, address := range addresses {
			if _, missed := f.lookup(address); missed {
				count++
			}
		}
		return count
	}
	if first, second := misses(), misses(); first != len(addresses) || second != 0 {
		t.Fatalf("%d misses at first, and then %d", first, second)
	}
	// Stamps are hashed with a random seed. One pattern in 700 shares one with all
	// these subjects, so each shape gets several tries.
	for _, shape := range []string{"other.%d", "other%d.>", "md.%d.bid", "md.%d.*", "*.%d.>"} {
		fewest := len(addresses)
		for n := range 5 {
			f.Remove(f.ns, f.subscribe(fmt.Sprintf(shape, n)))
			fewest = min(fewest, misses())
		}
		if fewest > len(addresses)/100 {
			t.Errorf("a pattern like %s made %d entries miss", shape, fewest)
		}
	}
	f.Remove(f.ns, f.subscribe("md.>"))
	if n := misses(); n != 0 {
		t.Errorf("joining and leaving a bucket made %d entries miss", n)
	}
}

func TestAFullCacheStartsAgain(t *testing.T) {
	var everyWildcard []string // 64 patterns that match all of a.b.c.d.e.f.N
	for n := range 64 {
		levels := strings.Split("a.b.c.d.e.f.>", ".")
		for i := range 6 {
			if n>>i&1 == 1 {
				levels[i] = "*"
			}
		}
		everyWildcard = append(everyWildcard, strings.Join(levels, "."))
	}
	for limit, test := range map[string]struct {
		patterns []string
		format   string
		count    int
	}{
		"slots":   {[]string{">"}, "%d", maxSlots/2 + 100},
		"text":    {[]string{">"}, "%0223d", maxTextBytes/224 + 100},
		"buckets": {everyWildcard, "a.b.c.d.e.f.%d", maxBuckets/64 + 100},
	} {
		t.Run(limit, func(t *testing.T) {
			f := newFixture(t, test.patterns...)
			addresses := numbered(test.format, test.count)
			for _, address := range append(addresses, addresses[:200]...) {
				if r, _ := f.lookup(address); len(r.Buckets) != len(test.patterns) || r.Buckets[0] == nil {
					t.Fatalf("%v finds %v", address, r.Buckets)
				}
			}
			if f.used > 300 {
				t.Errorf("it holds %d entries", f.used)
			}
		})
	}
}

func TestAnAddressKeepsItsTurnThroughGrowthAndChanges(t *testing.T) {
	f := newFixture(t)
	addresses := numbered("jobs.%d", 4*firstSlots)
	for n, address := range addresses {
		r, _ := f.lookup(address)
		if r.Turn != 0 {
			t.Fatalf("%v starts at turn %d", address, r.Turn)
		}
		r.Turn = uint32(n + 7)
	}
	f.subscribe("jobs.*")
	for n, address := range addresses {
		if r, _ := f.lookup(address); r.Turn != uint32(n+7) || len(r.Buckets) != 1 {
			t.Fatalf("%v is at turn %d with %d buckets", address, r.Turn, len(r.Buckets))
		}
	}
}

func TestLookupsAllocateNothing(t *testing.T) {
	f := newFixture(t, "md.>", "md.*.bid")
	addresses := append(numbered("md.%064d.bid", 100), codec.AppendChannel(nil, 1))
	lookUpAll := func() {
		for _, address := range addresses {
			f.lookup(address)
		}
	}
	if n := testing.AllocsPerRun(10, lookUpAll); n != 0 {
		t.Errorf("hits: %v allocations", n)
	}
	outdated := func() {
		f.table.touch(everySubject)
		f.Refresh()
		lookUpAll()
	}
	if n := testing.AllocsPerRun(10, outdated); n != 0 {
		t.Errorf("misses: %v allocations", n)
	}
}
