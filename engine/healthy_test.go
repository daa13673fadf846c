package engine_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// countInOrder subscribes to "feed", and counts the messages that come in their turn.
func (s *site) countInOrder(options ...client.SubscribeOption) *atomic.Int64 {
	s.t.Helper()
	next := new(atomic.Int64)
	rig.Check(s.t, errorOf(s.connect().Subscribe(s.ctx, "feed", func(m *client.Message) error {
		if n := int64(rig.Number(m.Data)); !next.CompareAndSwap(n, n+1) {
			s.t.Errorf("number %d came in the place of %d", n, next.Swap(n+1))
		}
		return nil
	}, options...)))
	return next
}

// feedBesideTheSick publishes 20,000 messages to healthy subscribers, one that takes 3 s
// for each, and ten that abort their connections on the way, with messages unread.
func (s *site) feedBesideTheSick(mode client.PublishOption, healthy ...*atomic.Int64) {
	const count, aborting = 20_000, 10
	rig.Check(s.t, errorOf(s.connect().Subscribe(s.ctx, "feed", func(*client.Message) error {
		select {
		case <-time.After(3 * time.Second):
		case <-s.t.Context().Done():
		}
		return nil
	})))
	var doomed []*rig.Raw
	for range aborting {
		raw := rig.Greet(s.t, s.Addr())
		joinRaw(raw, "feed", codec.Terms{})
		doomed = append(doomed, raw)
	}

	for n := range count {
		if mode == persistent {
			rig.Check(s.t, errorOf(s.c.PublishAsync(s.ctx, "feed", rig.Numbered(n, 64), mode)))
		} else {
			rig.Check(s.t, s.c.Publish(s.ctx, "feed", rig.Numbered(n, 64)))
		}
		if every := count / aborting; n%every == every/2 {
			raw := doomed[n/every]
			raw.Await(codec.TypeOrigin)
			rig.Check(s.t, raw.Close())
		}
	}
	rig.Check(s.t, s.c.Flush(s.ctx))
	for _, got := range healthy {
		rig.Until(s.t, fmt.Sprint("a healthy subscriber has all ", count), func() bool { return got.Load() == count })
	}
	rig.Until(s.t, "only the healthy and the slow one are left", func() bool { return rig.Stats(s.Broker).Subscriptions == len(healthy)+1 })
}

func TestHealthySubscribersGetAllBesideSlowAndAbortingOnes(t *testing.T) {
	streamedAndStored(t, func(t *testing.T, mode client.PublishOption) {
		inEachForm(t, engine.Config{}, func(s *site) {
			s.createTopics(client.Topic{Name: "feed"})
			s.declare("d", "feed")
		}, func(s *site) {
			s.feedBesideTheSick(mode, s.countInOrder(), s.countInOrder(client.Durable("d")), s.countInOrder(client.RetryCount(0)))
		})
	})
}

func TestAHealthySubscriberGetsAllWhenTheOthersOutboxesOverflow(t *testing.T) {
	t.Parallel()
	s := startSite(t, engine.Config{OutboxBytes: tinyOutbox})
	s.feedBesideTheSick(client.PublishOption{}, s.countInOrder())
	if stats := rig.Stats(s.Broker); stats.Dropped == 0 {
		t.Errorf("no outbox has overflowed: %+v", stats)
	}
}
