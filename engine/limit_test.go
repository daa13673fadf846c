package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	smallStore = 2 << 20
	// overfill messages of 3,000 bytes are several times a small store.
	overfill = 3000
)

// fill stores messages until one is refused, and returns how many were not.
func (s *site) fill(subject string) int {
	s.t.Helper()
	for n := range overfill {
		if err := s.c.Publish(s.ctx, subject, rig.Numbered(n, 3000), persistent); err != nil {
			wantError(s.t, "at the limit", err, client.ErrStoreFull)
			return n
		}
	}
	s.t.Fatal("the store took everything")
	return 0
}

func (s *site) wantWithinLimit() {
	s.t.Helper()
	info, err := s.c.Store(s.ctx)
	if err != nil || info.LimitBytes != smallStore || info.Bytes > smallStore {
		s.t.Errorf("got %+v, %v", info, err)
	}
}

func eachStore(t *testing.T, config engine.StoreConfig, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("disk", func(t *testing.T) { test(t, newSite(t, config)) })
	t.Run("transient", func(t *testing.T) {
		config := config
		config.Transient = true
		test(t, newSite(t, config))
	})
}

func TestAFullStoreRefusesAndLosesNothing(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore}, func(t *testing.T, s *site) {
		s.declare("d", "a")
		count := s.fill("a")
		if count*3000 < smallStore/2 {
			t.Errorf("it took only %d messages", count)
		}
		s.awaitLog("level=WARN")
		s.wantWithinLimit()
		refusedKey := client.Key("refused")
		wantError(t, "with a key", s.c.Publish(s.ctx, "a", make([]byte, 100_000), refusedKey), client.ErrStoreFull)

		live := s.subscribe("live")
		rig.Check(t, s.c.Publish(s.ctx, "live", rig.Numbered(0, 8), client.Confirm()))
		wantAll(t, live, []int{0})
		in := s.subscribe("a", client.Durable("d"))
		in.Await(count)
		rig.Until(t, "it stores again", func() bool { return s.c.Publish(s.ctx, "a", rig.Numbered(count, 3000), refusedKey) == nil })
		wantAll(t, in, rig.Span(0, count+1)) // so the refused key was no duplicate
	})
}

func TestAFullStoreStartsAndCanBePurged(t *testing.T) {
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore})
	s.declare("d", "a")
	count := s.fill("a")
	s.restart()
	wantEqual(t, "owed", s.durable("d").Owed, count)
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "a")))
	rig.Until(t, "it stores again", func() bool { return s.c.Publish(s.ctx, "a", make([]byte, smallStore/4), persistent) == nil })
}

// trickle stores more than a small store holds, a little at a time.
func (s *site) trickle(subject string) {
	s.t.Helper()
	for n := 0; n < overfill; n += 20 {
		s.store(subject, n, n+20, 3000)
	}
	s.wantWithinLimit()
}

func wantNewest(t *testing.T, what string, messages []*client.Message) {
	t.Helper()
	if len(messages) == 0 || len(messages) == overfill {
		t.Errorf("%s: %d messages are left", what, len(messages))
	}
	wantMessages(t, what, messages, rig.Span(overfill-len(messages), overfill))
}

func TestWhatIsOwedToNobodyMakesRoomFirst(t *testing.T) {
	for _, evict := range []bool{false, true} {
		t.Run(fmt.Sprint("evict ", evict), func(t *testing.T) {
			eachStore(t, engine.StoreConfig{LimitBytes: smallStore, Evict: evict}, func(t *testing.T, s *site) {
				s.declare("d", "owed")
				s.store("owed", 0, 3, 3000)
				s.store("jobs", 0, 3, 3000, queued)
				s.trickle("a")
				if dir := s.Config.Store.Dir; dir != "" {
					s.restart()
					if size := len(contents(t, dir, "reserve")); size > 2*smallStore {
						t.Errorf("a few old messages pin %d bytes", size)
					}
				}
				wantNewest(t, "the history", s.history("a"))
				wantAll(t, s.subscribe("owed", client.Durable("d")), rig.Span(0, 3))
				wantAll(t, s.subscribe("jobs"), rig.Span(0, 3))
			})
		})
	}
}

func TestEvictionTakesTheOldest(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore, Evict: true}, func(t *testing.T, s *site) {
		s.declare("d", "a")
		s.trickle("a")
		in := s.subscribe("a", client.Durable("d"))
		s.awaitOwed(0)
		left := in.All()
		wantNewest(t, "the durable", left)
		evicted := uint64(overfill - len(left))
		wantEqual(t, "dropped, and reported", []uint64{s.durable("d").Dropped, in.Lost()}, []uint64{evicted, evicted})
	})
}

func TestAnEvictingStoreRefusesNoBurst(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore, Evict: true}, func(_ *testing.T, s *site) {
		s.declare("d", "a")
		s.store("a", 0, overfill, 3000)
		s.wantWithinLimit()
	})
}

func TestAMessageLargerThanTheStoreEvictsNothing(t *testing.T) {
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore, Evict: true})
	s.declare("d", "a")
	s.store("a", 0, 10, 8)
	if err := s.c.Publish(s.ctx, "a", make([]byte, 2*smallStore), persistent); !errors.Is(err, client.ErrStoreFull) && !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	wantAll(t, s.subscribe("a", client.Durable("d")), rig.Span(0, 10))
}

func TestAPlainSubscriptionLosesItsClaimAtTheLimitAndIsTold(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore}, func(t *testing.T, s *site) {
		in := s.subscribe("a")
		in.Pause()
		s.trickle("a")
		got := rig.Numbers(in.All())
		if in.Lost() == 0 || len(got)+int(in.Lost()) != overfill || !slices.IsSorted(got) {
			t.Errorf("%d came and %d were lost, of %d", len(got), in.Lost(), overfill)
		}
	})
}

func TestKeysCannotFillAStore(t *testing.T) {
	eachStore(t, engine.StoreConfig{LimitBytes: smallStore, Evict: true}, func(t *testing.T, s *site) {
		s.declare("d", "owed")
		s.store("owed", 0, 1, 8)
		var last *client.Confirmation
		for n := range smallStore / 16 {
			var err error
			last, err = s.c.PublishAsync(s.ctx, "a", nil, client.Key(fmt.Sprint(n)))
			rig.Check(t, err)
		}
		wantError(t, "one key too many", last.Wait(s.ctx), client.ErrBusy)
		_ = s.c.Flush(s.ctx) // which repeats that
		s.trickle("a")
		wantAll(t, s.subscribe("owed", client.Durable("d")), []int{0})
	})
}

func TestAFullStoreLetsNoSmallMessageInBetween(t *testing.T) {
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore})
	s.declare("d", "a")
	s.fill("a")
	wantError(t, "an empty message", s.c.Publish(s.ctx, "a", nil, persistent), client.ErrStoreFull)
}

func TestFailureNoticesWaitForRoom(t *testing.T) {
	const count = 40_000 // whose notices are more than the store holds
	s := newSite(t, engine.StoreConfig{LimitBytes: smallStore})
	s.declare("d", "a")
	s.store("a", 0, count, 8, notify)
	rig.Check(t, errorOf(s.c.Purge(s.ctx, "a")))
	rig.Until(t, "they fill the store", func() bool { return s.queue("failures").Owed > count/4 })
	s.awaitLog("80% full")
	s.restart()
	if held := s.queue("failures").Owed; held == count {
		t.Errorf("all %d are stored", held)
	}
	in := s.subscribe("failures")
	in.Await(count)
	wantEqual(t, "notices", len(in.All()), count)
}
