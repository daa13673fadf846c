package catalog

import (
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func local(from, owner string) *Link {
	return &Link{Key: Key{Name: from + " -> t"}, ID: "id", Owner: owner, Link: codec.Link{From: from, To: "t"}}
}

func remote(from, owner string) *Link {
	l := local(from, owner)
	l.Name, l.Remote = l.Name+" at hub", "gannet://hub"
	return l
}

// mustList compares what the catalog lists of each namespace with a map.
func mustList[T any](t *testing.T, got []*T, names func(codec.Namespace) []string, want map[Key]T) {
	keys := slices.SortedFunc(maps.Keys(want), func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
	for _, namespace := range namespaces {
		in, named := slices.DeleteFunc(slices.Clone(keys), func(k Key) bool { return k.Namespace != namespace }), names(namespace)
		lacks := func(k Key) bool {
			return !slices.Contains(named, k.Name) || !slices.ContainsFunc(got, func(value *T) bool { return reflect.DeepEqual(*value, want[k]) })
		}
		if len(got) != len(want) || len(named) != len(in) || slices.ContainsFunc(in, lacks) {
			t.Fatalf("%v has %d, which are not %v of %v", namespace, len(named), in, want)
		}
	}
}

var namespaces = []codec.Namespace{{}, {Group: "g", Product: "p"}}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomTopic(r *rand.Rand) *Topic {
	return &Topic{pick(r, namespaces...), codec.Topic{
		Name: pick(r, "a", "a.>", "é.*"), TTL: pick(r, 0, time.Millisecond, codec.MaxTTL), Overflow: codec.Overflow(r.IntN(3)),
		Compression: codec.Compression(r.IntN(3)), Eviction: codec.Eviction(r.IntN(3) - 1), MaxDeliveries: r.IntN(9), Hold: pick(r, false, true),
		Priority: pick(r, 0, 9), QoS: pick(r, nil, new(0), new(3)),
	}}
}

func randomLink(r *rand.Rand) *Link {
	l := pick(r, local, remote)(pick(r, "a", "a.>"), pick(r, "", "u"))
	if l.Namespace, l.Cost = pick(r, namespaces...), r.Uint32(); l.Remote != "" {
		l.TLS.Key = pick(r, "", "two\nlines")
	}
	return l
}

// One long history, since each step waits for the disk.
func TestTopicsAndLinksAgreeWithMapsThroughRestartsAndCompactions(t *testing.T) {
	t.Parallel()
	r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	c, topics, links := open(t, dir), map[Key]Topic{}, map[Key]Link{}
	defer func() { must(t, c.Close()) }()
	for range 300 {
		switch topic, l := randomTopic(r), randomLink(r); r.IntN(6) {
		case 0, 1:
			must(t, errors.Join(c.Make(PutTopic(topic)), c.Make(PutLink(l, LinkSession()))))
			topics[topic.Key()], links[l.Key] = *topic, *l
			*topic, *l = Topic{}, Link{} // the catalog has copies
		case 2:
			must(t, errors.Join(c.Make(DeleteTopic(topic.Key())), c.Make(RemoveLink(l.Key))))
			delete(topics, topic.Key())
			delete(links, l.Key)
			_, err := c.Topic(topic.Key())
			wantError(t, err, codec.CodeNotFound)
		case 3:
			must(t, c.journal.compact(c.whole()))
		case 4: // a compaction that gets no further
			must(t, c.journal.log.Roll())
		default:
			must(t, c.Close())
			c = open(t, dir)
		}
		mustList(t, c.Topics(), c.TopicNames, topics)
		mustList(t, c.Links(), c.LinkNames, links)
		owned, remotes := map[string]int{}, 0
		for _, l := range links {
			owned[l.Owner]++
			remotes += min(len(l.Remote), 1)
		}
		if c.remoteLinks != remotes || !maps.Equal(c.ownedLinks, owned) {
			t.Fatalf("it counts %d remote links and %v, want %d and %v", c.remoteLinks, c.ownedLinks, remotes, owned)
		}
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAUsersLimitOnSubscriptionsAppliesToItsLinks(t *testing.T) {
	c := open(t, "")
	must(t, c.Make(AddUser(codec.User{Name: "u", Limits: codec.Limits{Subscriptions: 2}}, "hash")))
	u, err := c.Enter(c.Account("u"), codec.Namespace{}, 0)
	must(t, errors.Join(err, c.Make(PutLink(local("other", "v"), LinkSession())), u.Subscribe(), u.Subscribe()))
	must(t, errors.Join(c.Make(PutLink(local("a", "u"), u)), c.Make(PutLink(remote("b", "u"), u))))
	wantError(t, c.Make(PutLink(local("c", "u"), u)), codec.CodeTooManySubscriptions)
	wantError(t, c.Make(PutLink(local("a", "u"), u)), nil)
	must(t, c.Make(RemoveLink(local("a", "u").Key)))
	wantError(t, c.Make(PutLink(local("c", "u"), u)), nil)
}

func TestAtItsLimitsABrokerReplacesLinksButAddsNone(t *testing.T) {
	c, owner := open(t, ""), LinkSession()
	fill := func(link func(from, owner string) *Link, count int) {
		ch := change{Links: make([]Link, 0, count)}
		for n := range count {
			ch.Links = append(ch.Links, *link(strconv.Itoa(n), ""))
		}
		c.declared.apply(&ch, new(News))
	}
	fill(remote, maxRemoteLinks-1)
	wantError(t, c.Make(PutLink(remote("last", ""), owner)), nil)
	wantError(t, c.Make(PutLink(remote("more", ""), owner)), codec.CodeOutOfRange)
	fill(local, maxLinks-maxRemoteLinks-1)
	wantError(t, c.Make(PutLink(local("last", ""), owner)), nil)
	wantError(t, c.Make(PutLink(local("more", ""), owner)), codec.CodeOutOfRange)
	wantError(t, c.Make(PutLink(remote("last", ""), owner)), nil)
	must(t, c.Make(RemoveLink(remote("last", "").Key)))
	wantError(t, c.Make(PutLink(remote("more", ""), owner)), nil)
}
