package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/bench"
)

var (
	history = bench.Durable{Name: "history", Pattern: "history"}
	flood   = bench.Durable{Name: "flood", Pattern: "flood"}
)

// besideStorage measures a streaming load while another process publishes
// persistent messages flat out and replays a history. In this process they would
// delay the stream by whole time slices, whatever the broker did.
func besideStorage(load bench.Scenario, historyMessages int) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		b := backlogOf(l.shrunk(historyMessages), history)
		if err := s.preload(ctx, b); err != nil {
			return nil, err
		}
		finish, err := l.startStorageLoad(ctx, s, b.messages)
		if err != nil {
			return nil, err
		}
		scored, err := l.measure(ctx, s, s.driver(), load)
		rates, loadErr := finish()
		if err := cmp.Or(err, loadErr); err != nil {
			return nil, err
		}
		scored[floodRate], scored[replayRate] = rates[floodRate], rates[replayRate]
		return scored, nil
	}
}

// startStorageLoad returns once the load is under way, with a function that ends it.
func (l *lab) startStorageLoad(ctx context.Context, s *server, historyMessages int) (finish func() (figures, error), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	words := slices.Concat(l.yielding, []string{self, storageLoadRole, string(s.name), s.address, strconv.Itoa(historyMessages)})
	command := child(ctx, words[0], words[1:]...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	reports := json.NewDecoder(stdout)
	finish = func() (rates figures, err error) {
		closeErr, readErr := stdin.Close(), reports.Decode(&rates)
		if err := cmp.Or(command.Wait(), closeErr, readErr); err != nil {
			return nil, fmt.Errorf("the persistent load: %w: %s", err, complaints.String())
		}
		return rates, nil
	}
	if reports.Decode(new(figures)) != nil {
		_, err := finish()
		return nil, err
	}
	return finish, nil
}

// storageLoad is the other process. It reports no figures once it is under way,
// and its rates once stop has ended.
func storageLoad(driver bench.Driver, historyMessages int, stop io.Reader, reports *json.Encoder) error {
	return withSession(context.Background(), driver, 2, func(s *session) error {
		publisher, replay := s.conns[0], &replayer{session: s, conn: s.conns[1], messages: historyMessages}
		if err := publisher.Register(flood); err != nil {
			return err
		}
		running, end := context.WithCancel(s.ctx)
		var loads sync.WaitGroup
		defer loads.Wait()
		defer end()
		for _, load := range []func() error{
			func() error { return publishUntil(running, publisher) },
			func() error { return replay.until(running) },
		} {
			loads.Go(func() {
				if err := load(); err != nil {
					s.fail(err)
				}
			})
		}
		for publisher.Confirmed() == 0 || replay.replayed.Load() == 0 {
			select {
			case <-time.After(time.Millisecond):
			case <-s.ctx.Done():
				return context.Cause(s.ctx)
			}
		}
		began, confirmed, replayed := time.Now(), publisher.Confirmed(), replay.replayed.Load()
		if err := reports.Encode(figures{}); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, stop)
		seconds := time.Since(began).Seconds()
		return errors.Join(err, reports.Encode(figures{
			floodRate:  float64(publisher.Confirmed()-confirmed) / seconds,
			replayRate: float64(replay.replayed.Load()-replayed) / seconds,
		}))
	})
}

func publishUntil(running context.Context, conn bench.StoreConn) error {
	publish, payload := conn.Storer([]string{flood.Pattern}, bench.Pipelined), newBacklogPayload()
	published := 0
	for ; running.Err() == nil; published++ {
		putNumber(payload, published)
		if err := publish(0, payload); err != nil {
			return err
		}
	}
	return confirmAll(conn, published, flood)
}

// A replayer reads the history over and over.
type replayer struct {
	session  *session
	conn     bench.StoreConn
	messages int
	replayed atomic.Uint64
}

func (r *replayer) until(running context.Context) error {
	for running.Err() == nil {
		ledger := newLedger(r.messages, 1, true, r.session.fail)
		unsubscribe, err := r.conn.Replay(history.Pattern, func(payload []byte) {
			ledger.receive(payload)
			r.replayed.Add(1)
		})
		if err != nil {
			return err
		}
		_ = ledger.await(running) // the last pass is cut short
		if err := unsubscribe(); err != nil {
			return err
		}
	}
	return nil
}
