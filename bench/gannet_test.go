package bench_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func startGannet(t *testing.T) bench.Gannet { return startGannetWith(t, engine.StoreConfig{}) }

func startGannetWith(t *testing.T, store engine.StoreConfig) bench.Gannet {
	broker, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", Loops: 2, Store: store})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	return bench.Gannet{URL: broker.Addr()}
}

// The runs share one broker at one time, so they also show that runs do not mix.
func TestGannetLosesNothing(t *testing.T) {
	driver := startGannet(t)
	for name, change := range map[string]func(*bench.Scenario){
		"one to one":    func(*bench.Scenario) {},
		"many to many":  func(s *bench.Scenario) { s.Publishers, s.Subscribers = 3, 4 },
		"split":         func(s *bench.Scenario) { s.Size = 100_000 },
		"churn":         func(s *bench.Scenario) { s.Subjects, s.Subscribers, s.Churn = 1000, 3, 1000 },
		"fixed rate":    func(s *bench.Scenario) { s.Publishers, s.Rate = 2, 10_000 },
		"one in flight": func(s *bench.Scenario) { s.OneInFlight = true },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := bench.Run(t.Context(), driver, brief(change), nil)
			wantBalanced(t, result, err)
			if result.Lost != 0 {
				t.Errorf("%d lost", result.Lost)
			}
		})
	}
}

func TestGannetTakesOptionsAndNamedSubjects(t *testing.T) {
	rig.OwnTransport(t)
	authority := rig.NewAuthority(t)
	url := "gannet+tls://" + rig.Broker(t, engine.Config{TLS: authority.Broker()}).Addr()
	driver := bench.Gannet{URL: url, Options: []client.ConnectOption{client.TLS(authority.Client(""))}}
	watcher := rig.Subscribe(t, rig.Connect(t, url, driver.Options...), "md.eq.0.0.0")
	result, err := bench.Run(t.Context(), driver, brief(func(s *bench.Scenario) {
		s.Prefix, s.Pattern, s.Subjects, s.Rate = "md.eq", "md.>", 8, 10_000
	}), nil)
	wantBalanced(t, result, err)
	watcher.Await(1)
}

func TestGannetCountsWhatUDPLosesOnEitherWay(t *testing.T) {
	rig.OwnTransport(t)
	broker := rig.Broker(t, engine.Config{})
	path := rig.NewLossyProxy(t, broker.Addr(), 1)
	path.Inflict(rig.Faults{Loss: 0.1})
	result, err := bench.Run(t.Context(), bench.Gannet{URL: path.URL()}, brief(func(s *bench.Scenario) {
		s.Subscribers, s.Size, s.Rate, s.Duration = 2, 1000, 1000, time.Second
	}), nil)
	wantBalanced(t, result, err)
	if missed := broker.Stats().Lost; missed == 0 || result.Lost <= 2*missed {
		t.Errorf("%d deliveries were lost, and %d messages on their way to the broker", result.Lost, missed)
	}
}

func TestGannetOnAChannel(t *testing.T) {
	driver := startGannet(t)
	driver.Channel = true
	result, err := bench.Run(t.Context(), driver, brief(smallLead), nil)
	wantBalanced(t, result, err)

	_, err = bench.Run(t.Context(), driver, brief(func(s *bench.Scenario) { s.Subjects = 2 }), nil)
	if err == nil || !strings.Contains(err.Error(), "channels have no wildcards") {
		t.Errorf("several subjects on a channel: got %v", err)
	}
}

func TestGannetInAJam(t *testing.T) {
	s := bench.JamScenario()
	s.Duration = 100 * time.Millisecond
	result, err := bench.Run(t.Context(), startGannet(t), s, nil)
	wantBalanced(t, result, err)
	if result.Jam.UrgentLost != 0 || result.Jam.Disconnected {
		t.Errorf("got %+v", *result.Jam)
	}
}

func TestGannetStoresAndLeavesNothingBehind(t *testing.T) {
	for name, change := range map[string]func(*bench.Scenario){
		"one to one":   func(*bench.Scenario) {},
		"many to many": func(s *bench.Scenario) { s.Publishers, s.Subscribers, s.Subjects = 3, 4, 100 },
		"split":        func(s *bench.Scenario) { s.Size = 100_000 },
		"fixed rate":   func(s *bench.Scenario) { s.Rate = 10_000 },
		"waiting":      func(s *bench.Scenario) { s.Publishers, s.Wait = 4, true },
		"backlog":      func(s *bench.Scenario) { s.Publishers, s.Subscribers, s.Backlog = 2, 2, true },
	} {
		t.Run(name, func(t *testing.T) {
			driver, s := startGannetWith(t, engine.StoreConfig{Dir: t.TempDir()}), brief(change)
			s.Persistent = true
			result, err := bench.Run(t.Context(), driver, s, nil)
			wantBalanced(t, result, err)

			conn := rig.Connect(t, driver.URL)
			durables, err := conn.Durables(t.Context())
			rig.Check(t, err)
			store, err := conn.Store(t.Context())
			rig.Check(t, err)
			if len(durables) > 0 || store.Messages > 0 {
				t.Errorf("left behind: %+v and %d messages", durables, store.Messages)
			}
		})
	}
}

func TestGannetsRefusalEndsTheRun(t *testing.T) {
	driver := startGannetWith(t, engine.StoreConfig{Dir: t.TempDir(), LimitBytes: 1 << 20})
	s := brief(func(s *bench.Scenario) { s.Persistent, s.Backlog, s.Size, s.Duration = true, true, 1<<10, time.Minute })
	if _, err := bench.Run(t.Context(), driver, s, nil); !errors.Is(err, client.ErrStoreFull) {
		t.Errorf("got %v", err)
	}
}
