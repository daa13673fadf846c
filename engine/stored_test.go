package engine_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	persistent = client.Persistent()
	// queued makes a persistent message one for a queue.
	queued = client.Any()

	errHandler = errors.New("the handler failed")
)

// site is a broker on a directory, with a client for publishing and for asking.
type site struct {
	*rig.Site
	t   *testing.T
	ctx context.Context
	c   *client.Conn
	log *logBook
}

// wholeTest is the context of all of a test's steps. There may be thousands, so on a busy
// machine they can take longer than rig.Patience, which is for one.
func wholeTest(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 4*rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

// newSite lets the test run beside others, as many of them wait for the broker's timers.
func newSite(t *testing.T, config engine.StoreConfig) *site {
	t.Helper()
	t.Parallel()
	log := new(logBook)
	s := &site{Site: rig.NewSite(t, engine.Config{Store: config, Logger: slog.New(slog.NewTextHandler(log, nil))}), t: t, ctx: wholeTest(t), log: log}
	s.c = s.connect()
	return s
}

func (s *site) connect(options ...client.ConnectOption) *client.Conn {
	s.t.Helper()
	return rig.Connect(s.t, s.Addr(), options...)
}

// restart also replaces the client, whose next question might meet the old connection's end.
func (s *site) restart() {
	s.t.Helper()
	_ = s.c.Close() // which repeats the refusals that the test has seen
	s.Restart()
	s.c = s.connect()
}

// subscribe subscribes on a connection of its own.
func (s *site) subscribe(pattern string, options ...client.SubscribeOption) *rig.Inbox {
	s.t.Helper()
	return rig.Subscribe(s.t, s.connect(), pattern, options...)
}

// handle is subscribe with a handler, which runs before the Inbox keeps the message.
func (s *site) handle(pattern string, handler client.Handler, options ...client.SubscribeOption) *rig.Inbox {
	s.t.Helper()
	in := rig.NewInbox(s.t)
	var err error
	in.Subscription, err = s.connect().Subscribe(s.ctx, pattern, func(m *client.Message) error {
		return cmp.Or(handler(m), in.Handle(m))
	}, options...)
	rig.Check(s.t, err)
	return in
}

func failing(*client.Message) error { return errHandler }

// store publishes the Numbered messages from first up to end as persistent ones, and returns their IDs.
func (s *site) store(subject string, first, end, size int, options ...client.PublishOption) (ids []uint64) {
	s.t.Helper()
	for _, r := range storeAsync(s.t, s.c, subject, first, end, size, options...) {
		rig.Check(s.t, r.Wait(s.ctx))
		ids = append(ids, r.ID())
	}
	return ids
}

func storeAsync(t *testing.T, c *client.Conn, subject string, first, end, size int, options ...client.PublishOption) (all []*client.Confirmation) {
	t.Helper()
	ctx, options := rig.Context(t), append(slices.Clip(options), persistent)
	for n := first; n < end; n++ {
		r, err := c.PublishAsync(ctx, subject, rig.Numbered(n, size), options...)
		rig.Check(t, err)
		all = append(all, r)
	}
	return all
}

// declare makes a durable subscription without joining it.
func (s *site) declare(name string, filters ...string) {
	s.t.Helper()
	rig.Check(s.t, s.c.PutDurable(s.ctx, client.DurableConfig{Name: name, Filters: filters}))
}

// durable returns the zero value if there is none of this name.
func (s *site) durable(name string) client.DurableInfo {
	s.t.Helper()
	all, err := s.c.Durables(s.ctx)
	rig.Check(s.t, err)
	return find(all, func(d client.DurableInfo) bool { return d.Name == name })
}

func (s *site) queue(subject string) client.QueueInfo {
	s.t.Helper()
	all, err := s.c.Queues(s.ctx)
	rig.Check(s.t, err)
	return find(all, func(q client.QueueInfo) bool { return q.Subject == subject })
}

func find[T any](all []T, wanted func(T) bool) (found T) {
	if i := slices.IndexFunc(all, wanted); i >= 0 {
		found = all[i]
	}
	return found
}

// awaitOwed is for the durable that most tests have, "d".
func (s *site) awaitOwed(n int) {
	s.t.Helper()
	rig.Until(s.t, fmt.Sprint("d is owed ", n), func() bool { return s.durable("d").Owed == n })
}

func (s *site) awaitEmpty(subject string) {
	s.t.Helper()
	rig.Until(s.t, subject+" is empty", func() bool { return s.queue(subject).Owed == 0 })
}

func (s *site) awaitLog(text string) {
	s.t.Helper()
	rig.Until(s.t, "the log has "+text, func() bool { return s.log.has(text) })
}

// awaitFirstKey waits until no node needs another.
func (s *site) awaitFirstKey() {
	s.t.Helper()
	rig.Until(s.t, "all is under the first key", func() bool { return s.log.count("under the first key") >= rig.Nodes(s.t) })
}

func (s *site) peek(pattern string) []*client.Message {
	s.t.Helper()
	in := rig.NewInbox(s.t)
	rig.Check(s.t, s.c.Peek(s.ctx, pattern, in.Handle))
	return in.Await(0)
}

// history returns all that is stored under a pattern.
func (s *site) history(pattern string) []*client.Message {
	s.t.Helper()
	return rig.Subscribe(s.t, s.c, pattern, client.FromStart()).All()
}

// wantAll checks all that a subscription gets, and ends it.
func wantAll(t *testing.T, in *rig.Inbox, want []int) []*client.Message {
	t.Helper()
	in.Resume()
	in.Await(len(want))
	messages := in.All()
	wantMessages(t, in.Pattern(), messages, want)
	return messages
}

func wantMessages(t *testing.T, what string, messages []*client.Message, want []int) {
	t.Helper()
	if rig.Nodes(t) > 1 {
		want = inOrderBySubject(messages, want)
	}
	wantNumbers(t, what, rig.Numbers(messages), want)
	for _, m := range messages {
		if n := rig.Number(m.Data); !bytes.Equal(m.Data, rig.Numbered(n, len(m.Data))) {
			t.Fatalf("%s: number %d has another payload", what, n)
		}
	}
}

// bySubjectIfApart sorts messages by number and subject, if they come from a cluster.
func bySubjectIfApart(t *testing.T, messages []*client.Message) []*client.Message {
	if rig.Nodes(t) > 1 {
		slices.SortStableFunc(messages, func(a, b *client.Message) int {
			return cmp.Or(rig.Number(a.Data)-rig.Number(b.Data), strings.Compare(a.Subject(), b.Subject()))
		})
	}
	return messages
}

// inOrderBySubject interleaves the subjects among some numbers as messages have them, since a cluster's order is per subject.
func inOrderBySubject(messages []*client.Message, want []int) (interleaved []int) {
	want = slices.Clone(want)
	numbers := map[string]map[int]int{}
	for _, m := range messages {
		if numbers[m.Subject()] == nil {
			numbers[m.Subject()] = map[int]int{}
		}
		numbers[m.Subject()][rig.Number(m.Data)]++
	}
	for _, m := range messages {
		left := numbers[m.Subject()]
		if at := slices.IndexFunc(want, func(n int) bool { return left[n] > 0 }); at >= 0 {
			left[want[at]]--
			interleaved, want = append(interleaved, want[at]), slices.Delete(want, at, at+1)
		}
	}
	return append(interleaved, want...)
}

func each[T any](messages []*client.Message, field func(*client.Message) T) (values []T) {
	for _, m := range messages {
		values = append(values, field(m))
	}
	return values
}

func wantDeliveries(t *testing.T, messages []*client.Message, want ...int) {
	t.Helper()
	wantEqual(t, "the delivery counts", each(messages, (*client.Message).Deliveries), want)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Reset()
}

func (l *logBook) has(text string) bool { return l.count(text) > 0 }

func (l *logBook) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}
