package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
)

// A new command is taken for a listing, unless it is named here.
var listNothing = []string{
	"serve", "pub", "top", "purge", "backup", "restore", "completion", "version",
	"create", "add", "set", "delete", "remove", "resend", "disconnect", "can", "keygen", "sign", "drain", "certs", "survive",
}

func TestEveryListingTakesJSON(t *testing.T) {
	t.Parallel()
	listings := slices.DeleteFunc(new(commands).parser().Model.Leaves(false), func(n *kong.Node) bool { return slices.Contains(listNothing, n.Name) })
	for _, command := range listings {
		if !slices.ContainsFunc(command.Flags, func(f *kong.Flag) bool { return f.Name == "json" && f.IsBool() }) {
			t.Errorf("'gannet %s' has no --json", command.Path())
		}
	}
	if len(listings) == 0 {
		t.Error("there are no listings")
	}
}

// pagesOf gives at most three items at once, as a broker may give fewer than it is asked for.
func pagesOf[T any](all []T, cursor func(T) string) pages[T] {
	return pages[T]{cursor: cursor, ask: func(_ context.Context, page client.Page) ([]T, error) {
		rest := all[1+slices.IndexFunc(all, func(item T) bool { return cursor(item) == page.After }):]
		return rest[:min(len(rest), page.Limit, 3)], nil
	}}
}

func TestAListIsReadToItsEndOrItsCount(t *testing.T) {
	all := []int{1, 2, 3, 4, 5, 6, 7}
	for count, want := range map[*int][]int{nil: all, new(1): all[:1], new(3): all[:3], new(4): all[:4], new(8): all} {
		if got, err := pagesOf(all, strconv.Itoa).collect(t.Context(), pageFlags{Count: count}); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestAListThatBreaksOffIsAFailure(t *testing.T) {
	broken := pages[int]{cursor: strconv.Itoa, ask: func(_ context.Context, page client.Page) ([]int, error) {
		if page.After != "" {
			return nil, client.ErrDisconnected
		}
		return []int{1}, nil
	}}
	if got, err := broken.collect(t.Context(), pageFlags{}); !errors.Is(err, client.ErrDisconnected) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFollowingTellsARestartFromWhatItHasSeen(t *testing.T) {
	event := func(id uint64, second int64) client.Event { return client.Event{ID: id, Time: time.Unix(second, 0)} }
	log := pagesOf([]client.Event{event(4, 14), event(3, 13), event(2, 12), event(1, 11)}, eventPages(nil).cursor)
	for _, test := range []struct {
		last client.Event
		want []uint64
	}{
		{event(4, 14), nil},
		{event(2, 12), []uint64{3, 4}},
		{event(2, 5), []uint64{1, 2, 3, 4}},
		{client.Event{}, []uint64{1, 2, 3, 4}},
	} {
		got, err := eventsAfter(t.Context(), log, "", test.last)
		if err != nil || !slices.EqualFunc(got, test.want, func(e client.Event, id uint64) bool { return e.ID == id }) {
			t.Errorf("after %v: got %v, %v; want %v", test.last, got, err, test.want)
		}
	}
}
