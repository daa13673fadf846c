package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

const officeSection section = "The console and the HTTP API"

func officeScenarios() []scenario {
	loops := watched("http-loops-tail", "A stalled tail: 1→1, 128 B, 4 loops on one core", oneToOneLoad(), stalledTail)
	loops.loops = 4
	return []scenario{
		watched("http-watched", "Overview and metrics: 1→1, 128 B", oneToOneLoad(), scraper, charts, survey),
		watched("http-watched-subjects", "Overview and metrics: 1→3, 100,000 subjects, churn", manySubjectsLoad(), scraper, charts, survey),
		watched("http-live-tail", "A live tail of all, and metrics: 1→1, 128 B", oneToOneLoad(), scraper, liveTail),
		watched("http-stalled-tail", "A stalled tail: 1→1, 128 B", oneToOneLoad(), stalledTail),
		loops,
		overHTTP("http-pages", "10,000 connections, and 100,000 subjects with a queue each", timePages, pageRows()...),
		overHTTP("http-publish", "`POST /publish`, 128 B, by 1 client", posting(1), show(requestRate)),
		overHTTP("http-publish-64", "`POST /publish`, 128 B, by 64 clients", posting(64), show(requestRate)),
	}
}

func (s *server) restartWithHTTP(ctx context.Context) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	s.stop()
	s.http = net.JoinHostPort(loopback, port)
	if err := s.start(ctx, gannetName); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		_, err := get(ctx, "http://"+s.http+"/readyz")
		return err == nil, nil
	})
}

// watched compares a broker that has watchers with the same program without HTTP.
func watched(name, title string, load bench.Scenario, watchers ...watcher) scenario {
	trial := paired(func(ctx context.Context, l *lab, bare, s *server) (figures, error) {
		s.loops, s.watchers = bare.loops, watchers
		if err := s.restartWithHTTP(ctx); err != nil {
			return nil, err
		}
		seen := setup{s, s.driver(), load}
		scored, err := l.inShortTurns(ctx, 8, setup{bare, bare.driver(), load}, seen)
		if err != nil {
			return nil, err
		}
		return l.addAllocationsOnce(ctx, seen, scored[1].beside(scored[0], publishRate, unwatchedRate))
	})
	return scenario{
		name: name, title: title, section: officeSection, brokers: []brokerName{gannetName}, extraTime: trialTimeout, trial: trial,
		rows: []row{show(publishRate), show(unwatchedRate), show(shareOfRate, atLeast(0.97)), show(sharePerCPU), show(allocations, noAllocations)},
	}
}

func overHTTP(name, title string, t trial, rows ...row) scenario {
	return scenario{
		name: name, title: title, section: officeSection, brokers: []brokerName{gannetName}, rows: rows,
		trial: func(ctx context.Context, l *lab, s *server) (figures, error) {
			if err := s.restartWithHTTP(ctx); err != nil {
				return nil, err
			}
			return t(ctx, l, s)
		},
	}
}

var timedPages = []struct {
	metric metric
	path   string
}{
	{"metrics, ms", "/metrics"},
	{"100 connections, ms", "/api/v1/connections"},
	{"100 subscriptions, ms", "/api/v1/subscriptions"},
	{"100 subjects, ms", "/api/v1/subjects"},
	{"a search through the subjects, ms", "/api/v1/subjects?match=9999"},
	{"100 queues, ms", "/api/v1/queues"},
	{"the 1,000 deepest queues, ms", deepestQueues},
}

func pageRows() (rows []row) {
	for _, page := range timedPages {
		rows = append(rows, show(page.metric))
	}
	return rows
}

func timePages(ctx context.Context, l *lab, s *server) (figures, error) {
	err := administer(ctx, s, func(conn *client.Conn) error {
		for n := range l.shrunk(100_000) {
			if _, err := conn.PublishAsync(ctx, fmt.Sprint("jobs.", n), nil, client.Persistent(), client.Any()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var passes []figures
	_, _, err = aroundIdle(ctx, s.driver(), l.shrunk(10_000), 0, func() (float64, error) {
		passes = make([]figures, 5) // those of the call before they connect do not count
		for i := range passes {
			passes[i] = figures{}
			for _, page := range timedPages {
				began := time.Now()
				if _, err := get(ctx, "http://"+s.http+page.path); err != nil {
					return 0, err
				}
				passes[i][page.metric] = time.Since(began).Seconds() * 1e3
			}
		}
		return 0, nil
	})
	if err != nil {
		return nil, err
	}
	return medians(passes), nil
}

// posting has each client wait for its answer.
func posting(clients int) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
		defer web.CloseIdleConnections()
		var group errgroup.Group
		var posted atomic.Int64
		payload, began := make([]byte, 128), time.Now()
		for range clients {
			group.Go(func() error {
				for ; time.Since(began) < l.duration; posted.Add(1) {
					if err := post(ctx, web, "http://"+s.http+"/api/v1/publish?subject=feed", payload); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err := group.Wait()
		return figures{requestRate: float64(posted.Load()) / time.Since(began).Seconds()}, err
	}
}

func post(ctx context.Context, web *http.Client, url string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return errors.Join(err, response.Body.Close())
}
