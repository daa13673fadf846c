package catalog

import (
	"runtime"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestAVisitMeetsLimitsThatAreSetLater(t *testing.T) {
	c, namespace := InMemory(), codec.Namespace{}
	visit := c.Visit(c.Account(codec.Anonymous), namespace)
	for _, want := range []codec.Limits{{StoredBytes: 1 << 20}, {}, {Subscriptions: 1}} {
		runtime.GC()
		must(t, c.Make(SetNamespace(namespace, want)))
		if got := *visit.NamespaceLimits(); got != want {
			t.Errorf("its limits are %+v, want %+v", got, want)
		}
	}
}
