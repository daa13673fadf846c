package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/bench/peers/rawmqtt"
)

// retained stores values that each have a topic, and times how long new subscribers,
// one after another, take to get them all.
func retained(values, size int) trial {
	const subscribers = 6
	return func(ctx context.Context, _ *lab, s *server) (figures, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		events := bench.Events{Lost: func(uint64) {}, Failed: fail}
		if err := retain(ctx, s.address, events, values, size); err != nil {
			return nil, fmt.Errorf("retain: %w", err)
		}
		var took []figures
		for range subscribers {
			elapsed, err := fetchRetained(ctx, s.driver(), events, values, size)
			if err != nil {
				return nil, err
			}
			took = append(took, figures{retainedTime: elapsed.Seconds() * 1e3})
		}
		return figures{firstRetainedTime: took[0][retainedTime], retainedTime: medians(took[1:])[retainedTime]}, nil
	}
}

// retain numbers the values, and returns once the broker has acknowledged them.
func retain(ctx context.Context, address string, events bench.Events, values, size int) (err error) {
	conn, err := rawmqtt.Driver{Address: address, QoS: 1, InFlight: 20, Retain: true}.Dial(ctx, events)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	subjects := make([]string, values)
	for i := range subjects {
		subjects[i] = fmt.Sprintf("state.%d.%d", i/100, i%100)
	}
	publish, payload := conn.Publisher(subjects, bench.Normal), make([]byte, size)
	for i := range subjects {
		binary.LittleEndian.PutUint32(payload, uint32(i))
		if err := publish(i, payload); err != nil {
			return err
		}
	}
	return conn.Flush()
}

// fetchRetained takes the time from SUBSCRIBE until each value has come once.
func fetchRetained(ctx context.Context, driver bench.Driver, events bench.Events, values, size int) (_ time.Duration, err error) {
	conn, err := driver.Connect(ctx, events)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	seen, missing, complete := make([]bool, values), values, make(chan time.Duration, 1)
	began := time.Now()
	_, err = conn.Subscribe("state.*.*", func(payload []byte) {
		if len(payload) != size || binary.LittleEndian.Uint32(payload) >= uint32(values) {
			events.Failed(bench.ErrDamaged)
		} else if i := binary.LittleEndian.Uint32(payload); seen[i] {
			events.Failed(bench.ErrRepeated)
		} else if seen[i], missing = true, missing-1; missing == 0 {
			complete <- time.Since(began)
		}
	})
	if err != nil {
		return 0, err
	}
	select {
	case elapsed := <-complete:
		return elapsed, nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for %d retained values: %w", values, context.Cause(ctx))
	}
}
