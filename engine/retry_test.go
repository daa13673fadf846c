package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// retrier is a site's one subscription with a retry count, to "a", behind a proxy.
// Its handler fails on the first n deliveries of number n, and its Inbox keeps every delivery.
type retrier struct {
	*rig.Inbox
	s     *site
	c     *client.Conn
	proxy *rig.Proxy
}

func (s *site) retrier(retryCount int, options ...client.SubscribeOption) *retrier {
	s.t.Helper()
	r := &retrier{Inbox: rig.NewInbox(s.t), s: s, proxy: rig.NewProxy(s.t, s.Addr())}
	r.c = rig.Connect(s.t, r.proxy.Addr())
	var err error
	r.Subscription, err = r.c.Subscribe(s.ctx, "a", func(m *client.Message) error {
		if _ = r.Handle(m); m.Deliveries() <= rig.Number(m.Data) {
			return errHandler
		}
		return nil
	}, append(options, client.RetryCount(retryCount))...)
	rig.Check(s.t, err)
	return r
}

// info returns the zero value if the broker does not have it.
func (r *retrier) info() client.DurableInfo {
	r.s.t.Helper()
	all, err := r.s.c.Durables(r.s.ctx)
	rig.Check(r.s.t, err)
	return find(all, func(d client.DurableInfo) bool { return strings.HasPrefix(d.Name, "retry-") })
}

func (r *retrier) awaitFailures(n int) {
	r.s.t.Helper()
	rig.Until(r.s.t, fmt.Sprint("it has failed ", n, " times in a row"), func() bool {
		rig.Check(r.s.t, r.Err())
		info := r.info()
		return info.Name != "" && info.Failures == n
	})
}

func (r *retrier) awaitRemoval() {
	r.s.t.Helper()
	rig.Until(r.s.t, "the broker has removed it", func() bool { return r.info().Name == "" })
}

func (r *retrier) leave() {
	r.s.t.Helper()
	r.proxy.Cut()
	rig.Until(r.s.t, "it is away", func() bool { return r.info().Members == 0 })
}

func (r *retrier) comeBack() {
	r.s.t.Helper()
	r.proxy.Mend()
	rig.Until(r.s.t, "it is back, or has ended", func() bool { return r.Err() != nil || r.info().Members == 1 })
	rig.Check(r.s.t, r.c.Flush(r.s.ctx)) // as its loop routes it a moment later
}

// succeed has it handle a message.
func (r *retrier) succeed(options ...client.PublishOption) {
	r.s.t.Helper()
	before := r.Len()
	publish(r.s.t, r.s.c, "a", 0, 1, 8, options...)
	r.Await(before + 1)
	r.awaitFailures(0)
}

func (r *retrier) wantExhausted() {
	r.s.t.Helper()
	select {
	case <-r.Done():
	case <-r.s.ctx.Done():
		r.s.t.Fatalf("it has not ended: %+v", r.info())
	}
	wantError(r.s.t, "its end", r.Err(), client.ErrRetriesExhausted)
	r.Resume() // a handler that is running may still acknowledge
	r.awaitRemoval()
}

// retrierInEachForm subscribes with a retry count of 2, before the restart if there is one.
func retrierInEachForm(t *testing.T, check func(*retrier)) {
	t.Parallel()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			r := f.start(t, engine.Config{}).retrier(2)
			if f.restarted {
				r.s.restart()
				r.comeBack()
			}
			check(r)
		})
	}
}

func TestRetryCount2SurvivesTwoFailuresInARowAndNotThree(t *testing.T) {
	t.Parallel()
	// Each has it fail n times in a row, and then offers it a success.
	for name, test := range map[string]struct {
		streak func(r *retrier, n int)
		want   []int
	}{
		"non-persistent messages": {func(r *retrier, n int) {
			for range n {
				publish(r.s.t, r.s.c, "a", 1, 2, 8)
			}
			publish(r.s.t, r.s.c, "a", 0, 1, 8)
		}, []int{1, 1, 0, 1, 1, 0, 1, 1, 1}},
		"a persistent message": {func(r *retrier, n int) {
			r.s.store("a", n, n+1, 8)
		}, []int{2, 2, 2, 2, 2, 2, 3, 3, 3}},
		"lost connections": {func(r *retrier, n int) {
			for range n {
				r.leave()
				r.comeBack()
			}
			publish(r.s.t, r.s.c, "a", 0, 1, 8)
		}, []int{0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			retrierInEachForm(t, func(r *retrier) {
				for round := 1; round <= 2; round++ { // which it survives only if a success resets the count
					test.streak(r, 2)
					r.Await(round * min(3, len(test.want)/2))
					r.awaitFailures(0)
				}
				test.streak(r, 3)
				r.wantExhausted()
				wantMessages(r.s.t, "the deliveries", r.Await(0), test.want)
			})
		})
	}
}

func TestNothingArrivesThatWasPublishedWhileARetrierWasAway(t *testing.T) {
	retrierInEachForm(t, func(r *retrier) {
		r.leave()
		publish(r.s.t, r.s.c, "a", 7, 8, 8)
		r.s.store("a", 8, 9, 8)
		wantEqual(r.s.t, "owed", r.info().Owed, 0)
		r.comeBack()
		r.succeed()
		r.succeed(persistent)
		wantAll(r.s.t, r.Inbox, []int{0, 0})
	})
}

func TestFailuresOfAllKindsAddUp(t *testing.T) {
	retrierInEachForm(t, func(r *retrier) {
		publish(r.s.t, r.s.c, "a", 1, 2, 8)
		r.awaitFailures(1)
		r.leave()
		r.awaitFailures(2)
		r.comeBack()
		r.s.store("a", 100, 101, 8)
		r.wantExhausted()
	})
}

func TestRetryCountMinus1HasNoLimit(t *testing.T) {
	r := newSite(t, engine.StoreConfig{}).retrier(-1)
	publish(t, r.s.c, "a", 1, 101, 8)
	r.awaitFailures(100)
	r.leave()
	r.comeBack()
	r.succeed()
}
