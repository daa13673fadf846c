//go:build system

package faults

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// feed publishes numbered persistent messages on one subject, and keeps the
// broker's answer to each. It is for one goroutine at a time.
type feed struct {
	subject string
	size    int
	options []client.PublishOption
	// keyed gives each message its number as a key.
	keyed   bool
	answers []answer
	// unanswered may be read by any goroutine.
	unanswered atomic.Int64
}

type answer struct {
	id  uint64
	err error
}

func (a answer) confirmed() bool { return a.err == nil }

// stored is also true of a message whose outcome was unknown, once somebody has had it.
func (a answer) stored() bool { return a.confirmed() || a.id != 0 }

// refused is true of a message that must not be stored.
func (a answer) refused() bool {
	return a.err != nil && !errors.Is(a.err, client.ErrUnknownOutcome) && !errors.Is(a.err, context.DeadlineExceeded)
}

func newFeed(subject string, size int, options ...client.PublishOption) *feed {
	return &feed{subject: subject, size: size, options: append(options, client.Persistent())}
}

// fork returns a feed with the same past, for a copy of the store.
func (f *feed) fork() *feed {
	return &feed{subject: f.subject, size: f.size, options: f.options, answers: slices.Clone(f.answers)}
}

// try pipelines the next count messages, waits for their answers, and returns the first error.
func (f *feed) try(ctx context.Context, c *client.Conn, count int) (failure error) {
	var confirmations []*client.Confirmation
	for n := len(f.answers); len(confirmations) < count && failure == nil; n++ {
		options := f.options
		if f.keyed {
			options = append(slices.Clip(options), client.Key(strconv.Itoa(n)))
		}
		var confirmation *client.Confirmation
		if confirmation, failure = c.PublishAsync(ctx, f.subject, rig.Numbered(n, f.size), options...); failure == nil {
			confirmations = append(confirmations, confirmation)
			f.unanswered.Add(1)
		}
	}
	for _, confirmation := range confirmations {
		err := confirmation.Wait(ctx)
		f.unanswered.Add(-1)
		f.answers = append(f.answers, answer{confirmation.ID(), err})
		failure = cmp.Or(failure, err)
	}
	return failure
}

// publish is try for messages that must all be confirmed.
func (f *feed) publish(t *testing.T, c *client.Conn, count int) {
	t.Helper()
	rig.Check(t, f.try(rig.Context(t), c, count))
}

func (f *feed) count(matches func(answer) bool) (n int) {
	for _, a := range f.answers {
		if matches(a) {
			n++
		}
	}
	return n
}

// reader notes each message that its handler is given, and keeps no payload.
type reader struct {
	mu       sync.Mutex
	arrivals map[string][]arrival // by subject
	total    int
	errs     []error
}

type arrival struct {
	// number is -1 if the payload is not a numbered one.
	number, size, deliveries int
	id                       uint64
}

func (r *reader) subscribe(t *testing.T, c *client.Conn, pattern string, options ...client.SubscribeOption) {
	t.Helper()
	_, err := c.Subscribe(rig.Context(t), pattern, r.handle, options...)
	rig.Check(t, err)
}

func (r *reader) handle(m *client.Message) error {
	a := arrival{number: -1, size: len(m.Data), deliveries: m.Deliveries(), id: m.ID()}
	if isNumbered(m.Data) {
		a.number = rig.Number(m.Data)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arrivals == nil {
		r.arrivals = map[string][]arrival{}
	}
	r.arrivals[m.Subject()] = append(r.arrivals[m.Subject()], a)
	r.total++
	return nil
}

func (r *reader) noteError(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errs = append(r.errs, err)
}

func (r *reader) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.errs...)
}

func (r *reader) len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total
}

func (r *reader) await(t *testing.T, total int) {
	t.Helper()
	rig.Until(t, strconv.Itoa(total)+" messages have come", func() bool { return r.len() >= total })
}

// ofEach returns what has come of some feeds so far.
func (r *reader) ofEach(feeds ...*feed) map[*feed][]arrival {
	arrivals := map[*feed][]arrival{}
	for _, f := range feeds {
		arrivals[f] = r.of(f)
	}
	return arrivals
}

// of returns what has come of a feed so far.
func (r *reader) of(f *feed) []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.arrivals[f.subject])
}
