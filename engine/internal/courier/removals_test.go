package courier

import (
	"fmt"
	"maps"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

func TestARemovalConcernsOnlyThoseWhoMayHaveItsMessages(t *testing.T) {
	c := &Courier{
		consumers: map[*Consumer]struct{}{}, durables: map[*store.Durable]*pool{},
		patterns: route.Finder[*crew]{Table: new(route.Table[*crew])}, claimPatterns: route.Finder[*Consumer]{Table: new(route.Table[*Consumer])},
	}
	claimant := func(pattern string) *Consumer {
		con := &Consumer{client: new(Client), pattern: codec.AppendSubject(nil, pattern)}
		c.consumers[con] = struct{}{}
		c.addClaimant(con)
		return con
	}
	for n := range 1000 {
		claimant(fmt.Sprint("other.", n, ".>"))
	}
	c.dropClaimant(claimant("a.b"))
	member, d := new(Consumer), new(store.Durable)
	c.durables[d] = &pool{members: map[*Consumer]struct{}{member: {}}}
	want := map[*Consumer]struct{}{claimant("a.*"): {}, claimant("_dead.a.b"): {}, member: {}}

	subject := &store.Subject{Space: new(store.Space), Address: codec.AppendSubject(nil, "a.b"), Dead: new(store.Ledger)}
	if got := c.concerned(&store.Removal{Subjects: map[*store.Subject]struct{}{subject: {}}, Bereft: []*store.Durable{d}}); !maps.Equal(got, want) {
		t.Errorf("it concerns %d of %d consumers, want %d", len(got), len(c.consumers), len(want))
	}
}
