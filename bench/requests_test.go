package bench_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// An answerer is a broker whose replies take a millisecond, and are what it returns.
type answerer func(ctx context.Context, request []byte) ([]byte, error)

func (a answerer) Connect(ctx context.Context, _ bench.Events) (bench.Conn, error) {
	return answeringConn{&fakeConn{}, func(payload []byte) ([]byte, error) {
		time.Sleep(time.Millisecond)
		return a(ctx, payload)
	}}, nil
}

type answeringConn struct {
	bench.Conn
	request bench.RequestFunc
}

func (c answeringConn) Requester(string) bench.RequestFunc { return c.request }
func (c answeringConn) Echo(string) error                  { return nil }

func (a answerer) simulate(t *testing.T, requesters int) (result bench.Result, err error) {
	s := brief(func(s *bench.Scenario) { s.Requests, s.Publishers, s.Duration = true, requesters, 100*time.Millisecond })
	synctest.Test(t, func(t *testing.T) { result, err = bench.Run(t.Context(), a, s, nil) })
	return result, err
}

func TestRequestsAreCountedAndTimed(t *testing.T) {
	result, err := answerer(func(_ context.Context, request []byte) ([]byte, error) { return request, nil }).simulate(t, 4)
	wantBalanced(t, result, err)
	if rate, p99 := result.DeliveriesPerSecond, result.Latency.P99; rate < 3900 || rate > 4100 || p99 < 990 || p99 > 1010 {
		t.Errorf("four requesters that wait 1 ms got %v replies a second, with a p99 of %v µs", rate, p99)
	}
}

func TestAWrongOrMissingReplyIsCaught(t *testing.T) {
	var first []byte
	for want, answer := range map[error]answerer{
		bench.ErrDamaged: func(_ context.Context, request []byte) ([]byte, error) {
			if first == nil {
				first = bytes.Clone(request)
			}
			return first, nil
		},
		bench.ErrUnaccounted: func(ctx context.Context, _ []byte) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		if _, err := answer.simulate(t, 1); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestRequestsNeedADriverThatHasThem(t *testing.T) {
	_, err := simulate(t, &fakeBroker{}, brief(func(s *bench.Scenario) { s.Requests = true }))
	if err == nil || !strings.Contains(err.Error(), "the driver has no requests") {
		t.Errorf("got %v", err)
	}
}
