package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
)

// A watcher uses a broker's HTTP port until its context ends.
type watcher func(ctx context.Context, address string) error

// callWatchers starts them, and returns what stops them.
func (s *server) callWatchers(ctx context.Context) (dismiss func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	for _, w := range s.watchers {
		group.Go(func() error {
			if err := w(ctx, s.http); ctx.Err() == nil {
				return fmt.Errorf("a watcher has stopped: %w", err)
			}
			return nil
		})
	}
	return func() error {
		cancel()
		return group.Wait()
	}
}

// every asks for some paths at once, and then at an interval.
func every(interval time.Duration, paths func() []string) watcher {
	return func(ctx context.Context, address string) error {
		for tick := time.Tick(interval); ; {
			for _, path := range paths() {
				if _, err := get(ctx, "http://"+address+path); err != nil {
					return err
				}
			}
			select {
			case <-tick:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

var (
	scraper = every(time.Second, func() []string { return []string{"/metrics"} })
	// These two ask what the console's overview does.
	charts = every(time.Second, func() []string {
		return []string{"/api/v1/history?since=" + url.QueryEscape(time.Now().Add(-time.Second).Format(time.RFC3339Nano)), "/api/v1/connections?limit=4"}
	})
	survey = every(2500*time.Millisecond, func() []string {
		return []string{"/api/v1/namespaces", "/api/v1/licences", deepestQueues, "/api/v1/durables?deepest=true&limit=1000", "/api/v1/links"}
	})
)

const (
	deepestQueues = "/api/v1/queues?deepest=true&limit=1000"
	tailOfAll     = "/api/v1/tail?pattern=%3E"
)

func liveTail(ctx context.Context, address string) error {
	_, err := get(ctx, "http://"+address+tailOfAll)
	return errors.Join(err, io.EOF)
}

// stalledTail reads only the head of the answer.
func stalledTail(ctx context.Context, address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.(*net.TCPConn).SetReadBuffer(1); err != nil { // the least, so that it is full at once
		return err
	}
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", tailOfAll, address); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing it would read it to the end
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	<-ctx.Done()
	return nil
}
