//go:build system

package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// gcPercent has the brokers collect so often that each sample of the live heap is fresh, and has little that only a pool holds.
const gcPercent = 10

// sample is a broker's gauges, by name.
type sample map[string]int

// fetch keeps no connection, which would count among the broker's descriptors. Calls take turns,
// as the HTTP server keeps a client for two minutes for each one that overlaps.
func (s *soak) fetch(ctx context.Context, t testing.TB, e entrance, path string) []byte {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+e.http+path, http.NoBody)
	rig.Check(t, err)
	request.SetBasicAuth(administrator, soakPassword)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if rig.Check(t, err); response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s: %s", path, response.Status, body)
	}
	return body
}

// figure returns the value of a metric.
func figure(t *testing.T, text []byte, label string) int {
	match := regexp.MustCompile(`(?m)^` + label + ` (\S+)$`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("the broker does not tell %q", label)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	rig.Check(t, err)
	return int(value)
}

func (s *soak) sample(site *site, e entrance) sample {
	ctx, cancel := context.WithTimeout(s.t.Context(), rig.Patience)
	defer cancel()
	metrics := s.fetch(ctx, s.t, e, "/metrics")
	return sample{
		"heap KiB":      figure(s.t, metrics, "go_gc_heap_live_bytes") / kib,
		"resident KiB":  site.statusBytes("VmRSS") / kib,
		"disk KiB":      int(diskUsage(s.t, site.dir) / kib),
		"descriptors":   site.descriptors(),
		"sockets":       site.descriptorsBesideStore(),
		"goroutines":    figure(s.t, metrics, "go_goroutines"),
		"connections":   figure(s.t, metrics, "gannet_connections"),
		"subscriptions": figure(s.t, metrics, "gannet_subscriptions"),
		"durables":      figure(s.t, metrics, "gannet_store_durables"),
		"outbox bytes":  figure(s.t, metrics, "gannet_outbox_bytes"),
	}
}

// descriptorsBesideStore leaves out the store's files, of which a full store has more than a new one, unless they are deleted.
func (s *site) descriptorsBesideStore() (count int) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.cmd.Process.Pid))
	rig.Check(s.t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && (!strings.HasPrefix(target, s.dir) || strings.HasSuffix(target, "(deleted)")) {
			count++
		}
	}
	return count
}

// idleLevel adds up all nodes, as some connections and goroutines move with the leaders.
func (s *soak) idleLevel() sample {
	sum := sample{}
	for i, e := range s.entrances() {
		for name, value := range s.sample(s.sites[i], e) {
			sum[name] += value
		}
	}
	return sum
}

func (s *soak) awaitIdle(before sample) {
	// A node keeps up to 4 connections to each other one for its next calls. Each has two ends, and a goroutine at one.
	kept := 4 * len(s.sites) * (len(s.sites) - 1)
	spare := sample{"goroutines": kept, "sockets": 2 * kept}
	var lines []string
	s.await(func() (excess string) {
		now := s.idleLevel()
		lines = nil
		for _, name := range []string{"connections", "subscriptions", "durables", "outbox bytes", "goroutines", "sockets"} {
			lines = append(lines, fmt.Sprintf("%s %d (%d)", name, now[name], before[name]))
			if now[name] > before[name]+spare[name] {
				excess += fmt.Sprintf("%d %s are left after the load, and %d were there before it. ", now[name], name, before[name])
			}
		}
		return excess
	})
	s.t.Logf("idle after the load (and before): %s", strings.Join(lines, ", "))
}
