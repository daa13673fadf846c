package route_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

func TestAPrivateAddressIsWithTheLastMemberThatTookIt(t *testing.T) {
	type place struct {
		ns  *namespace
		key codec.PrivateKey
	}
	type subscription struct {
		member
		place
		hasPattern bool
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			all    table
			places []place
			added  []*subscription
			lastID int
		)
		for _, ns := range []*namespace{all.Open(route.Name{}), all.Open(route.Name{Group: "g"})} {
			places = append(places, place{ns, codec.PrivateKey{}}, place{ns, codec.PrivateKey{1}}, place{ns, codec.PrivateKey{2}})
		}
		own, other, holders := route.NewCache(&all, 0), route.NewCache(&all, 1), map[place]*member{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				lastID++
				at, pattern := places[rapid.IntRange(0, len(places)-1).Draw(t, "place")], rapid.SampledFrom([]codec.Address{nil, subject("a")}).Draw(t, "pattern")
				s := &subscription{member{Subscription: lastID, Key: at.key}, at, pattern != nil}
				own.Add(at.ns, pattern, &s.member)
				if added = append(added, s); at.key != (codec.PrivateKey{}) {
					holders[at] = &s.member
				}
			},
			"remove": func(t *rapid.T) {
				if len(added) == 0 {
					t.Skip("there is no member")
				}
				i := rapid.IntRange(0, len(added)-1).Draw(t, "member")
				s := added[i]
				own.Remove(s.ns, &s.member)
				if added = slices.Delete(added, i, i+1); holders[s.place] == &s.member {
					delete(holders, s.place)
				}
			},
			"": func(t *rapid.T) {
				for _, at := range places {
					got := other.Private(at.ns, at.key)
					if other.Unlock(); got != holders[at] {
						t.Fatalf("%x is with %v, want %v", at.key, got, holders[at])
					}
					var want []int
					for _, s := range added {
						if s.ns == at.ns && s.hasPattern {
							want = append(want, s.Subscription)
						}
					}
					if got := lookup(t, other, at.ns, subject("a")); !slices.Equal(got, want) {
						t.Fatalf("the subject finds %v, want %v", got, want)
					}
				}
			},
		})
	})
}
