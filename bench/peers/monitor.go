package main

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"

	"github.com/gannetmq/gannet/engine"
)

const (
	varsPath     = "/debug/vars" // as NATS has it
	liveHeapPath = "/live-heap"
	profilePath  = "/profile"
)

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
	listen, config := s.address, engine.Config{Store: engine.StoreConfig{Dir: s.dataDir()}, TLS: s.tls, Loops: s.loops, HTTP: engine.HTTPConfig{Listen: s.http}}
	if s.mqtt != nil {
		listen, config.MQTT = anyPort, s.mqtt.engineConfig(s.address)
	}
	settings, err := json.Marshal(config)
	if err != nil {
		return "", err
	}
	monitor := net.JoinHostPort(loopback, port)
	s.stop()
	if s.name == gannetName {
		err = s.launch(ctx, self, countedBrokerRole, listen, monitor, string(settings))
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
	const addedThreads = 3 // as by gannet serve
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + addedThreads)
	pages := http.NewServeMux()
	pages.Handle(varsPath, expvar.Handler())
	pages.HandleFunc(liveHeapPath, serveLiveHeap)
	pages.HandleFunc(profilePath, pprof.Profile)
	return http.Serve(listener, pages)
}

func serveLiveHeap(w http.ResponseWriter, _ *http.Request) {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	_, _ = fmt.Fprint(w, stats.HeapAlloc) // the reader reports a failure
}

// profilingGannet writes a CPU profile of the trial's first seconds: as many as
// its window has, so that a trial which then restarts the broker does not cut it short.
func profilingGannet(path string, t trial) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		monitor, err := s.restartMonitored(ctx)
		if err != nil {
			return nil, err
		}
		written := make(chan error)
		go func() {
			profile, err := get(ctx, fmt.Sprintf("%s%s?seconds=%.0f", monitor, profilePath, max(math.Floor(l.duration.Seconds()), 1)))
			if err == nil {
				err = os.WriteFile(path, profile, 0o644)
			}
			written <- err
		}()
		scored, err := t(ctx, l, s)
		return scored, errors.Join(err, <-written)
	}
}

func getJSON[T any](ctx context.Context, url string, into *T) error {
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
