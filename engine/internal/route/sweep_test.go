package route

import (
	"runtime"
	"testing"
	"weak"

	"github.com/gannetmq/gannet/codec"
)

func TestSweepsLetGoOfWhatHasEnded(t *testing.T) {
	f, addresses := newFixture(t, "a.>"), numbered("a.%d", sweepStep)
	member, link := f.subscribe("a.*"), new(Link[string])
	f.table.SetLink(Name{}, "a.*", nil, link)
	f.table.SetTopic(Name{}, "a.>", new(codec.Topic))
	var r Route[string]
	for _, address := range addresses {
		r, _ = f.lookup(address)
	}
	endedBucket, endedLink, endedTopic := weak.Make(member.bucket), weak.Make(link), weak.Make(r.Topic())
	f.Remove(f.ns, member)
	f.table.SetLink(Name{}, "a.*", link, nil)
	f.table.SetTopic(Name{}, "a.>", nil)

	for range cap(f.buckets)/sweepStep + 1 {
		f.Sweep()
	}
	if runtime.GC(); endedBucket.Value() != nil || endedLink.Value() != nil || endedTopic.Value() != nil {
		t.Errorf("it holds %p, %p and %p", endedBucket.Value(), endedLink.Value(), endedTopic.Value())
	}
	for _, address := range addresses {
		if r, _ = f.lookup(address); len(r.Buckets) != 1 || r.Buckets[0].Members[0].Subscription != "a.>" || r.Topic() != nil {
			t.Fatalf("%s has %v", address, r.Buckets)
		}
	}
}
