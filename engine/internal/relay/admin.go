package relay

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// administer asks all partitions, and answers as one store would. A change to a durable goes to its home first.
func (f *front) administer(c *client, r *courier.Request) {
	t, token, isNew := c.begin(), r.Token, false
	e := &errand{client: c, request: *r, left: f.all}
	conclude := func(e *errand) {
		// A crash may have left a durable in some partitions only.
		if e.agreed > 0 && errors.Is(e.refusal, codec.CodeNotFound) {
			e.refusal = nil
		}
		if e.items = merge(e.request.Admin, e.items); e.request.Admin.Operation == codec.PutDurable {
			if e.items = nil; e.agreed > 0 && undoes(e.refusal, isNew, e.askedAgain) {
				f.removeDurable(c, e.request.Admin.Durable.Name, f.all)
			}
		}
		c.Tell(func(p courier.Peer) { p.Answer(token, e.items, e.refusal) })
		f.finish(c, t)
	}
	if e.done = conclude; r.Admin.Operation == codec.PutDurable || r.Admin.Operation == codec.RemoveDurable {
		home := only(store.Home([]byte(r.Admin.Durable.Name), len(f.stays)))
		e.left, e.done = home, func(e *errand) {
			if e.refusal != nil && !errors.Is(e.refusal, codec.CodeNotFound) {
				conclude(e)
				return
			}
			e.left, e.done, isNew = f.all&^home, conclude, len(e.items) > 0
			f.start(e)
		}
	}
	f.start(e)
}

// undoes reports whether a refusal leaves a new durable in only some partitions. A home that has been asked again
// under a new leader finds the one that it has just made. That is so if another has no room for it.
func undoes(refusal error, isNew, askedAgain bool) bool {
	return refusal != nil && isNew || askedAgain && errors.Is(refusal, codec.CodeTooManySubscriptions)
}

// removeDurable has some partitions remove one of a client's that the others have not made, or have removed.
func (f *front) removeDurable(c *client, name string, from set) {
	t, removal := c.begin(), &codec.Admin{Operation: codec.RemoveDurable, Durable: codec.Durable{Name: name}}
	f.start(&errand{
		client: c, request: courier.Request{Kind: courier.ToAdminister, Details: &courier.Details{Admin: removal}},
		left: from, done: func(*errand) { f.finish(c, t) },
	})
}

// merge makes one answer of those of all partitions.
func merge(request *codec.Admin, items []codec.Item) []codec.Item {
	slices.SortStableFunc(items, func(a, b codec.Item) int { return strings.Compare(nameOf(&a), nameOf(&b)) })
	var merged []codec.Item
	for i := range items {
		if n := len(merged); n > 0 && nameOf(&merged[n-1]) == nameOf(&items[i]) {
			addItem(&merged[n-1], &items[i])
		} else {
			merged = append(merged, items[i])
		}
	}
	if request.Deepest {
		slices.SortStableFunc(merged, func(a, b codec.Item) int { return cmp.Compare(depthOf(&b), depthOf(&a)) })
	}
	return merged[:min(len(merged), paging.Size(request.Limit))]
}

func nameOf(item *codec.Item) string {
	switch {
	case item.Durable != nil:
		return item.Durable.Name
	case item.Queue != nil:
		return item.Queue.Subject
	}
	return ""
}

func depthOf(item *codec.Item) int {
	switch {
	case item.Durable != nil:
		return item.Durable.Owed
	case item.Queue != nil:
		return item.Queue.Owed + item.Queue.DeadLetters
	}
	return 0
}

func addItem(sum, item *codec.Item) {
	switch sum.Count += item.Count; {
	case sum.Durable != nil && item.Durable != nil:
		a, b := sum.Durable, item.Durable
		addBacklog(&a.Backlog, b.Backlog)
		a.Expired, a.Dropped, a.Members, a.Failures = a.Expired+b.Expired, a.Dropped+b.Dropped, max(a.Members, b.Members), max(a.Failures, b.Failures)
	case sum.Queue != nil && item.Queue != nil:
		addBacklog(&sum.Queue.Backlog, item.Queue.Backlog)
		sum.Queue.DeadLetters += item.Queue.DeadLetters
	case sum.Store != nil && item.Store != nil:
		addStore(sum.Store, item.Store)
	}
}

func addBacklog(sum *codec.Backlog, b codec.Backlog) {
	if sum.Owed += b.Owed; sum.Oldest.IsZero() || !b.Oldest.IsZero() && b.Oldest.Before(sum.Oldest) {
		sum.Oldest = b.Oldest
	}
}

// addStore counts each message once, however many copies it has.
func addStore(sum, s *codec.StoreInfo) {
	sum.Messages, sum.Bytes, sum.LimitBytes, sum.Failure = sum.Messages+s.Messages, sum.Bytes+s.Bytes, max(sum.LimitBytes, s.LimitBytes), cmp.Or(sum.Failure, s.Failure)
}
