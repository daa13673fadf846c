package client

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// SubscribeOption is an option of Subscribe.
type SubscribeOption func(*terms) error

// terms is what a subscription's options add up to.
type terms struct {
	codec.Terms
	concurrency int
	manualAck   bool
	replay      replay
}

func (t *terms) isReplay() bool { return t.From != 0 && t.Durable == "" }

const (
	maxConcurrency = 10_000
	// manualPrefetch lets a handler gather a batch before it acknowledges.
	manualPrefetch = 1024
	// retryExpiry clears away the subscriptions of processes that have died.
	retryExpiry = 24 * time.Hour
)

func termsOf(pattern codec.Address, options []SubscribeOption) (terms, error) {
	if len(options) == 0 {
		return terms{}, nil
	}
	var t terms
	for _, option := range options {
		if err := option(&t); err != nil {
			return t, err
		}
	}
	switch {
	case t.Ordered && t.concurrency > 1:
		return t, codec.Errorf(codec.CodeOutOfRange, "an ordered subscription takes one message at a time, so it has no concurrency")
	case t.Retries && t.Durable != "":
		return t, codec.Errorf(codec.CodeOutOfRange, "a durable subscription has no retry count: it lasts until it is removed")
	case len(t.replay.places) > 0 && t.Durable != "":
		return t, codec.Errorf(codec.CodeOutOfRange, "a durable subscription keeps its own place, so it takes no bookmark")
	case t.Retries && t.Retained:
		return t, codec.Errorf(codec.CodeOutOfRange, "a subscription that starts with the retained values has no retry count")
	case t.Retries:
		if t.Durable = "retry-" + rand.Text(); t.RetryCount >= 0 {
			t.Expiry = cmp.Or(t.Expiry, retryExpiry)
		}
	}
	if t.manualAck {
		t.LeastPrefetch = manualPrefetch
	}
	t.LeastPrefetch = cmp.Or(t.MostPrefetch, max(t.LeastPrefetch, t.concurrency))
	return t, codec.Subscribe{Pattern: pattern, Terms: t.Terms}.Check()
}

// Concurrency runs the handler on up to n goroutines, 1 to 10,000, beside the
// connection's other handlers. Messages may then finish out of order.
func Concurrency(n int) SubscribeOption {
	return func(t *terms) error {
		t.concurrency = n
		return codec.CheckRange("the concurrency", n, 1, maxConcurrency)
	}
}

// Durable joins the durable subscription of this name, and makes it if there is
// none. The broker keeps its persistent messages until they are acknowledged,
// whether it has a member or not, until RemoveDurable.
func Durable(name string) SubscribeOption {
	return func(t *terms) error {
		t.Durable = name
		return codec.CheckDurableName(name)
	}
}

// Shared lets a Durable have several members, who take turns.
func Shared() SubscribeOption {
	return func(t *terms) error {
		t.Shared = true
		return nil
	}
}

// Ordered has messages come in the order of publishing, whatever their
// priority, and each only when the one before is acknowledged. One that fails holds up
// the rest. Persistent and non-persistent messages are each in order among themselves.
// On a cluster with several partitions, the order is that within each subject.
func Ordered() SubscribeOption {
	return func(t *terms) error {
		t.Ordered = true
		return nil
	}
}

// RetryCount has the broker store the subscription, and keep it through n failures in a row:
// errors of the handler, ack timeouts and lost connections. One more ends it with
// ErrRetriesExhausted, and a message that is handled starts the count afresh. -1 is no limit.
//
// A persistent message that fails comes again. Nothing is kept while the client is away.
func RetryCount(n int) SubscribeOption {
	return func(t *terms) error {
		t.Retries, t.RetryCount = true, n
		return nil
	}
}

// IdleExpiry has a new Durable removed, with what it is owed, once it has had no member
// for so long. With a RetryCount other than -1 the default is a day.
func IdleExpiry(d time.Duration) SubscribeOption {
	return func(t *terms) error {
		t.Expiry = d
		return nil
	}
}

// FromStart is FromID with the first message that is still stored.
func FromStart() SubscribeOption { return FromID(0) }

// FromTime is FromID with the first message that was stored at t or later, by the broker's clock.
func FromTime(t time.Time) SubscribeOption { return FromID(codec.FirstID(t)) }

// FromID starts with the stored messages whose ID is id or higher, and goes on with
// new ones without gap or repeat, across reconnects too. They come in the order of
// their IDs, on a cluster within each partition, and queue messages are seen and not taken.
//
// With Durable it only says what a new durable subscription is owed at first.
func FromID(id uint64) SubscribeOption {
	return func(t *terms) error {
		t.From, t.replay = max(id, 1), replay{}
		return nil
	}
}

// WithRetained starts with the retained values of the matching subjects, and does so
// again after each reconnect. It does not go with Durable, RetryCount or a replay.
func WithRetained() SubscribeOption {
	return func(t *terms) error {
		t.Retained = true
		return nil
	}
}

// ManualAck leaves it to the handler to call Ack, at once or later. Returning an
// error still refuses the message.
func ManualAck() SubscribeOption {
	return func(t *terms) error {
		t.manualAck = true
		return nil
	}
}

// Prefetch fixes how many unacknowledged messages the subscription may have, 1 to
// 65,536. Without it, a worker of a queue or a shared durable gets about what it
// handles in 20 ms, and at least its Concurrency, or 1,024 with ManualAck.
func Prefetch(n int) SubscribeOption {
	return func(t *terms) error {
		t.MostPrefetch = n
		return codec.CheckRange("the prefetch", n, 1, codec.MaxPrefetch)
	}
}

// Tail watches what is published, queue messages included, without taking any and without slowing anybody.
// It gets about 100 messages a second at most. Those in between count as lost, with the next one. It goes with no other option.
func Tail() SubscribeOption {
	return func(t *terms) error {
		t.Tail = true
		return nil
	}
}
