package bench_test

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gannetmq/gannet/bench"
	"go.uber.org/goleak"
)

// gnet starts a pool of goroutines when it is imported.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func brief(change func(*bench.Scenario)) bench.Scenario {
	s := bench.DefaultScenario()
	s.Size, s.Warmup, s.Duration = bench.MinSize, 5*time.Millisecond, 30*time.Millisecond
	change(&s)
	return s
}

func smallLead(s *bench.Scenario) { s.Ahead = 64 }

// simulate runs a flat-out scenario in virtual time, so that giving up on a
// missing message takes no real seconds.
func simulate(t *testing.T, broker *fakeBroker, s bench.Scenario) (result bench.Result, err error) {
	broker.transit = time.Millisecond
	synctest.Test(t, func(t *testing.T) { result, err = bench.Run(t.Context(), broker, s, nil) })
	return result, err
}

func wantBalanced(t *testing.T, r bench.Result, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if r.Delivered+r.Lost != r.Published*uint64(r.Scenario.Subscribers) {
		t.Fatalf("the counts do not add up: %+v", r)
	}
}

func TestFaultsAreCaught(t *testing.T) {
	const victim = 100
	var held []byte
	errCutOff := errors.New("cut off")
	type fault = func(nth int, payload []byte, to *fakeSubscription)
	once := func(strike func(payload []byte, to *fakeSubscription)) fault {
		return func(nth int, payload []byte, to *fakeSubscription) {
			if nth == victim {
				strike(payload, to)
			} else {
				to.deliver(payload)
			}
		}
	}
	tests := map[string]struct {
		fault fault
		want  error
	}{
		"lost":         {once(func([]byte, *fakeSubscription) {}), bench.ErrUnaccounted},
		"repeated":     {once(func(p []byte, to *fakeSubscription) { to.deliver(p); to.deliver(p) }), bench.ErrRepeated},
		"truncated":    {once(func(p []byte, to *fakeSubscription) { to.deliver(p[:3]) }), bench.ErrDamaged},
		"foreign":      {once(func(p []byte, to *fakeSubscription) { p[7] = 9; to.deliver(p) }), bench.ErrDamaged},
		"false report": {once(func(p []byte, to *fakeSubscription) { to.deliver(p); to.Lost(1) }), bench.ErrUnaccounted},
		"disconnected": {once(func(_ []byte, to *fakeSubscription) { to.Failed(errCutOff) }), errCutOff},
		"lost to the end": {func(nth int, p []byte, to *fakeSubscription) {
			if nth < victim {
				to.deliver(p)
			}
		}, bench.ErrUnaccounted},
		"reordered": {func(nth int, p []byte, to *fakeSubscription) {
			if nth == victim {
				held = p
				return
			}
			to.deliver(p)
			if nth == victim+1 {
				to.deliver(held)
			}
		}, bench.ErrReordered},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if _, err := simulate(t, &fakeBroker{fault: test.fault}, brief(smallLead)); !errors.Is(err, test.want) {
				t.Fatalf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestReportedLossIsCounted(t *testing.T) {
	// More than the lead, so the publisher must move on though nothing arrives.
	const from, count = 100, 200
	broker := &fakeBroker{fault: func(nth int, payload []byte, to *fakeSubscription) {
		if nth >= from && nth < from+count {
			to.Lost(1)
		} else {
			to.deliver(payload)
		}
	}}
	result, err := simulate(t, broker, brief(smallLead))
	wantBalanced(t, result, err)
	if result.Lost != count {
		t.Errorf("%d lost, want %d", result.Lost, count)
	}
}

func TestSilentLossIsCountedWhereItIsAllowed(t *testing.T) {
	s := brief(func(s *bench.Scenario) { s.Ahead, s.SilentLoss = 64, true })
	result, err := simulate(t, &fakeBroker{fault: func(nth int, payload []byte, to *fakeSubscription) {
		if nth < 100 || nth >= 103 {
			to.deliver(payload)
		}
	}}, s)
	if err != nil || result.Unreported() != 3 {
		t.Errorf("got %d and %v, want 3 unreported", result.Unreported(), err)
	}
	_, err = simulate(t, &fakeBroker{fault: func(nth int, payload []byte, to *fakeSubscription) {
		if to.deliver(payload); nth == 100 {
			to.Lost(1)
		}
	}}, s)
	if !errors.Is(err, bench.ErrUnaccounted) {
		t.Errorf("a false report of loss gave %v", err)
	}
}

func TestPublishersStayWithinTheirLead(t *testing.T) {
	tests := map[string]struct {
		change func(*bench.Scenario)
		lead   int
	}{
		"in messages":   {func(*bench.Scenario) {}, 16384},
		"in bytes":      {func(s *bench.Scenario) { s.Size = 64 << 10 }, 64},
		"at least":      {func(s *bench.Scenario) { s.Size = 1 << 20 }, 8},
		"shared":        {func(s *bench.Scenario) { s.Publishers, s.Subscribers, s.Ahead = 4, 3, 400 }, 100},
		"one in flight": {func(s *bench.Scenario) { s.OneInFlight = true }, 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			broker, s := &fakeBroker{}, brief(test.change)
			s.Warmup, s.Duration = 0, 3*time.Millisecond
			result, err := simulate(t, broker, s)
			wantBalanced(t, result, err)
			if broker.largestBatch > test.lead || broker.largestBatch < test.lead*3/4 {
				t.Errorf("%d messages were in flight, with a lead of %d", broker.largestBatch, test.lead)
			}
		})
	}
}

func TestChurnOverlapsTheSubjects(t *testing.T) {
	broker := &fakeBroker{}
	result, err := simulate(t, broker, brief(func(s *bench.Scenario) {
		s.Subjects, s.Subscribers, s.Churn, s.Ahead, s.Duration = 500, 3, 1000, 64, 200*time.Millisecond
	}))
	wantBalanced(t, result, err)
	if len(broker.subjects) != 500 {
		t.Errorf("%d subjects were visited, want 500", len(broker.subjects))
	}
	if result.ChurnPerSecond < 990 || result.ChurnPerSecond > 1010 {
		t.Errorf("churn was %v a virtual second, want 1000", result.ChurnPerSecond)
	}
patterns:
	for _, pattern := range broker.patterns {
		for subject := range broker.subjects {
			if matches, _ := path.Match(strings.ReplaceAll(pattern, ">", "*"), subject); matches {
				continue patterns
			}
		}
		t.Errorf("%s matches no subject", pattern)
	}
}

func TestFixedRateIsNeverExceeded(t *testing.T) {
	const rate, publishers = 200_000, 2
	began := time.Now()
	s := brief(func(s *bench.Scenario) { s.Rate, s.Publishers = rate, publishers })
	result, err := bench.Run(t.Context(), &fakeBroker{}, s, nil)
	wantBalanced(t, result, err)
	if allowed := time.Since(began).Seconds()*rate + publishers; float64(result.Published) > allowed {
		t.Errorf("%d published, want at most %.0f", result.Published, allowed)
	}
}

func TestJamReportsADisconnection(t *testing.T) {
	s := bench.JamScenario()
	s.Duration = 30 * time.Millisecond
	broker := &fakeBroker{fault: func(_ int, _ []byte, to *fakeSubscription) { to.Failed(errors.New("too slow")) }}
	result, err := bench.Run(t.Context(), broker, s, nil)
	if err != nil {
		t.Fatal(err)
	}
	if jam := result.Jam; jam.Disconnected != (result.Published > 0) || jam.UrgentLost != jam.UrgentSent {
		t.Errorf("got %+v after %d messages", *jam, result.Published)
	}
}

func TestPhasesComeInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var phases []bench.Phase
		result, err := bench.Run(t.Context(), &fakeBroker{transit: time.Millisecond}, brief(smallLead), func(p bench.Progress) {
			phases = append(phases, p.Phase)
		})
		wantBalanced(t, result, err)
		if want := []bench.Phase{bench.WarmingUp, bench.Measuring, bench.Draining}; !slices.Equal(slices.Compact(phases), want) {
			t.Errorf("got %q, want %q", phases, want)
		}
	})
}

func TestCancellingEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := brief(func(s *bench.Scenario) { s.Rate, s.Churn, s.Duration = 1, 1, time.Hour })
	if _, err := bench.Run(ctx, &fakeBroker{}, s, func(bench.Progress) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want it cancelled", err)
	}
}
