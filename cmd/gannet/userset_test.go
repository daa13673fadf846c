package main

import (
	"context"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

// contested has a rival's change land between a command's first read and its write.
type contested struct {
	accounts
	rival *userSetCommand
}

func (c *contested) SetUser(ctx context.Context, user codec.User, password string) error {
	if rival := c.rival; rival != nil {
		c.rival = nil
		must(rival.change(ctx, c.accounts, ""))
	}
	return c.accounts.SetUser(ctx, user, password)
}

func TestUserSetKeepsAChangeMadeMeanwhile(t *testing.T) {
	stored := must(engine.OpenAccounts(t.TempDir()))
	defer func() { _ = stored.Close() }()
	if err := stored.AddUser(t.Context(), codec.User{Name: "a", Certificate: true}, ""); err != nil {
		t.Fatal(err)
	}
	rival, own := parse(t, "user", "set", "a", "--deny-read=first").User.Set, parse(t, "user", "set", "a", "--deny-read=second").User.Set
	must(own.change(t.Context(), &contested{stored, &rival}, ""))
	if got := must(stored.User(t.Context(), "a")).Read.Deny; !slices.Equal(got, []string{"first", "second"}) {
		t.Fatalf("got %q", got)
	}
}

func TestBytesThatAreNotTextAreRefusedAndNotReplaced(t *testing.T) {
	for _, args := range [][]string{{"\xff"}, {"a", "--read", "\xff"}, {"a", "--namespace", "\xff"}} {
		if _, err := new(commands).parse(append([]string{"user", "add"}, args...)); err == nil {
			t.Errorf("%q passes", args)
		}
	}
}
