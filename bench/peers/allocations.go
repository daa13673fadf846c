package main

import (
	"context"
	"encoding/json"
	"expvar"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/engine"
)

// allocating counts what the broker's process allocates while messages are
// stored, delivered and acknowledged.
func allocating(ctx context.Context, l *lab, s *server) (figures, error) {
	return l.countAllocations(ctx, s, s.driver(), storedLoad(1, backlogSize))
}

// addAllocations counts in a run of its own. That has no churn, since a new subscription does allocate.
func (l *lab) addAllocations(ctx context.Context, s *server, driver bench.Driver, load bench.Scenario, scored figures) (figures, error) {
	load.Churn = 0
	counted, err := l.countAllocations(ctx, s, driver, load)
	scored[allocations] = counted[allocations]
	return scored, err
}

// addAllocationsOnce saves time, by counting in the first round only.
func (l *lab) addAllocationsOnce(ctx context.Context, s setup, scored figures) (figures, error) {
	if l.round > 0 {
		return scored, nil
	}
	return l.addAllocations(ctx, s.server, s.driver, s.load, scored)
}

// countAllocations restarts the server, and gives its figures for each published message.
func (l *lab) countAllocations(ctx context.Context, s *server, driver bench.Driver, load bench.Scenario) (figures, error) {
	var monitors []string
	for _, s := range []*server{s.far, s} { // in this order, a link connects at its first try
		if s != nil {
			monitor, err := s.restartMonitored(ctx)
			if err != nil {
				return nil, err
			}
			monitors = append(monitors, monitor)
		}
	}
	var bytes []uint64
	load.Warmup = l.duration // to fill the pools
	result, mallocs, err := watch(ctx, l, driver, load, func() (uint64, error) {
		objects, size, err := allocated(ctx, monitors)
		bytes = append(bytes, size)
		return objects, err
	})
	if err != nil {
		return nil, err
	}
	messages := max(publishesPerSecond(result)*result.Seconds, 1)
	return figures{
		ackedRate:      result.DeliveriesPerSecond,
		allocations:    float64(mallocs) / messages,
		allocatedBytes: float64(bytes[1]-bytes[0]) / messages,
	}, nil
}

// allocated is the total of some brokers since they started.
func allocated(ctx context.Context, monitors []string) (objects, bytes uint64, err error) {
	for _, monitor := range monitors {
		var vars struct{ MemStats runtime.MemStats }
		if err := getJSON(ctx, monitor+"/debug/vars", &vars); err != nil {
			return 0, 0, err
		}
		objects, bytes = objects+vars.MemStats.Mallocs, bytes+vars.MemStats.TotalAlloc
	}
	return objects, bytes, nil
}

// restartMonitored returns the URL under which the broker then serves the Go
// runtime's figures. The gannet command does not, so the engine runs in this program.
func (s *server) restartMonitored(ctx context.Context) (url string, err error) {
	port, err := freePort()
	if err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	config, err := json.Marshal(engine.Config{Store: engine.StoreConfig{Dir: s.dataDir()}, TLS: s.tls, Loops: s.loops})
	if err != nil {
		return "", err
	}
	monitor := net.JoinHostPort(loopback, port)
	s.stop()
	if s.name == gannetName {
		err = s.launch(ctx, self, countedBrokerRole, s.address, monitor, string(config))
	} else {
		err = s.start(ctx, s.name, "--http_port", port)
	}
	return "http://" + monitor, err
}

// countedBroker runs until it is killed.
func countedBroker(address, monitor, settings string) error {
	var config engine.Config
	if err := json.Unmarshal([]byte(settings), &config); err != nil {
		return err
	}
	config.Listen = address
	listener, err := net.Listen("tcp", monitor)
	if err != nil {
		return err
	}
	if _, err := engine.Start(config); err != nil {
		return err
	}
	return http.Serve(listener, expvar.Handler())
}

func getJSON[T any](ctx context.Context, url string, into *T) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}
