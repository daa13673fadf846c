package catalog

import (
	"errors"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestANamesakeOwnsNothingOfARemovedUser(t *testing.T) {
	add := func(name string) Request { return AddUser(codec.User{Name: name, Admin: true}, "hash") }
	leader, laggard := InMemory(), InMemory()
	must(t, errors.Join(leader.Make(add("heir")), leader.Make(add("other"))))
	wantApplied(t, laggard, leader.Whole(), true)
	old := laggard.Account("heir")
	must(t, errors.Join(leader.Make(RemoveUser("heir")), leader.Make(add("heir"))))
	next := leader.Account("heir").StoredName()

	for what, c := range map[string]*Catalog{"is behind": laggard, "is begun anew": InMemory()} {
		if c.IsRemoved(next) || c.Owner(next) != nil || !c.StandIn(next, codec.Namespace{}).IsStranger() {
			t.Errorf("a catalog that %s believes that it knows the namesake", what)
		}
	}
	wantApplied(t, laggard, leader.Whole(), true)
	if !old.Grant().Revoked || !laggard.TakeNews().UsersChanged {
		t.Error("the old account lasts")
	}
	for _, c := range []*Catalog{leader, laggard} {
		namesake := c.Account("heir")
		for _, stored := range []string{old.StoredName(), ""} {
			if c.Owner(stored) != nil || c.Owns(namesake, stored) || !c.IsRemoved(stored) || c.OwnerName(stored) != "heir (removed)" ||
				!c.StandIn(stored, codec.Namespace{}).IsStranger() {
				t.Errorf("what was stored under %q has an owner", stored)
			}
		}
		if c.Owner(next) != namesake || c.IsRemoved(next) || c.OwnerName(next) != "heir" || c.IsRemoved(LinkUser) || c.admins != 2 {
			t.Error("the namesake does not own its own")
		}
	}
}
