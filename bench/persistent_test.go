package bench_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// A fakeStore is a broker for one waiting publisher and one backlog.
type fakeStore struct {
	bench.StoreConn // for the methods that such a run does not call

	extraCopies          int // of the tenth message
	refusal              error
	unconfirmed, unacked uint64

	stored    [][]byte
	published atomic.Uint64
}

func (s *fakeStore) Connect(context.Context, bench.Events) (bench.Conn, error) { return s, nil }
func (s *fakeStore) Register(bench.Durable) error                              { return nil }
func (s *fakeStore) Remove(bench.Durable) error                                { return nil }
func (s *fakeStore) Owed(...bench.Durable) (uint64, error)                     { return s.unacked, nil }
func (s *fakeStore) Confirmed() uint64                                         { return max(s.published.Load(), s.unconfirmed) - s.unconfirmed }
func (s *fakeStore) Flush() error                                              { return s.refusal }
func (s *fakeStore) Close() error                                              { return nil }

func (s *fakeStore) Storer([]string, bench.Storing) bench.PublishFunc {
	return func(_ int, payload []byte) error {
		time.Sleep(time.Millisecond)
		copies := 1
		if s.published.Add(1) == 10 {
			copies += s.extraCopies
		}
		for range copies {
			s.stored = append(s.stored, bytes.Clone(payload))
		}
		return nil
	}
}

func (s *fakeStore) Join(_ bench.Durable, handler func([]byte)) (func() error, error) {
	for _, payload := range s.stored {
		handler(payload)
	}
	return func() error { return nil }, nil
}

func TestFaultsOfAStoreAreCaught(t *testing.T) {
	errFull := errors.New("full")
	for name, c := range map[string]struct {
		store *fakeStore
		want  error
	}{
		"none":         {&fakeStore{}, nil},
		"lost":         {&fakeStore{extraCopies: -1}, bench.ErrUnaccounted},
		"stored twice": {&fakeStore{extraCopies: 1}, bench.ErrRepeated},
		"refused":      {&fakeStore{refusal: errFull}, errFull},
		"unconfirmed":  {&fakeStore{unconfirmed: 1}, bench.ErrUnaccounted},
		"still owed":   {&fakeStore{unacked: 1}, bench.ErrUnaccounted},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := brief(func(s *bench.Scenario) { s.Persistent, s.Wait, s.Backlog = true, true, true })
				result, err := bench.Run(t.Context(), c.store, s, nil)
				if !errors.Is(err, c.want) {
					t.Fatalf("got %v, want %v", err, c.want)
				}
				// Each message takes a millisecond of the bubble's time.
				if rate := result.ConfirmedPerSecond; err == nil && (rate < 950 || rate > 1050 || int(result.ConfirmLatency.P50) != 1000) {
					t.Errorf("got %+v", result)
				}
			})
		})
	}
}

func TestADriverWithoutAStoreIsRefused(t *testing.T) {
	_, err := bench.Run(t.Context(), &fakeBroker{}, brief(func(s *bench.Scenario) { s.Persistent = true }), nil)
	if err == nil || !strings.Contains(err.Error(), "no persistent messages") {
		t.Errorf("got %v", err)
	}
}
