package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// rareStride is how far apart the rare subject's messages are.
const rareStride = 10_000

// spread deals messages to the subjects in turn, in a shuffled order, and gives
// each durable a share of the subjects. The last durable has the rare subject.
func spread(messages, durables, subjectsEach int) backlog {
	b := backlog{messages: messages}
	for d := range durables {
		b.durables = append(b.durables, bench.Durable{Name: fmt.Sprint("durable-", d), Pattern: fmt.Sprintf("scale.%d.*", d)})
		for s := range subjectsEach {
			b.subjects = append(b.subjects, fmt.Sprintf("scale.%d.%d", d, s))
		}
	}
	common := len(b.subjects)
	rand.Shuffle(common, func(i, j int) { b.subjects[i], b.subjects[j] = b.subjects[j], b.subjects[i] })
	b.subjects = append(b.subjects, "scale.rare")
	b.durables = append(b.durables, bench.Durable{Name: "rare", Pattern: "scale.rare"})
	b.subjectOf = func(n int) int {
		if n%rareStride == 0 {
			return common
		}
		return (n - n/rareStride) % common
	}
	return b
}

// scale fills a store, kills the broker, starts it again, and drains the rare subject.
func scale(messages, durables, subjectsEach int) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		b := spread(l.shrunk(messages), l.shrunk(durables), subjectsEach)
		empty, err := s.residentBytes()
		if err != nil {
			return nil, err
		}
		if err := b.fill(ctx, s.driver()); err != nil {
			return nil, err
		}
		filled, err := s.residentBytes()
		if err != nil {
			return nil, err
		}
		s.stop()
		took, err := restart(ctx, s, b)
		if err != nil {
			return nil, fmt.Errorf("after SIGKILL: %w", err)
		}
		restarted, err := s.residentBytes()
		if err != nil {
			return nil, err
		}
		scored, err := drainRare(ctx, s, b)
		if err != nil {
			return nil, fmt.Errorf("the rare subject: %w", err)
		}
		scored[storedMessages], scored[restartTime] = float64(b.messages), took.Seconds()*1e3
		scored[memoryFilled] = (filled - empty) / float64(b.messages)
		scored[memoryRestarted] = (restarted - empty) / float64(b.messages)
		return scored, nil
	}
}

// restart returns the time from starting the broker until the first durable gets
// a message. It then checks that all the rest is still owed.
func restart(ctx context.Context, s *server, b backlog) (took time.Duration, err error) {
	began := time.Now()
	if err := s.start(ctx, s.name); err != nil {
		return 0, err
	}
	err = withSession(ctx, s.driver(), 1, func(session *session) error {
		var handled atomic.Uint64
		conn, served := session.conns[0], make(chan time.Duration, 1)
		leave, err := conn.Join(b.durables[0], func([]byte) {
			if handled.Add(1) == 1 {
				served <- time.Since(began)
			}
		})
		if err != nil {
			return err
		}
		select {
		case took = <-served:
		case <-session.ctx.Done():
			return context.Cause(session.ctx)
		}
		if err := leave(); err != nil {
			return err
		}
		owed, err := conn.Owed(b.durables...)
		if stored := uint64(b.messages); err == nil && (owed > stored || owed+handled.Load() < stored) {
			return fmt.Errorf("%w: of %d stored, %d were handled and %d are owed", bench.ErrUnaccounted, stored, handled.Load(), owed)
		}
		return err
	})
	return took, err
}

// drainRare starts from an empty page cache, so that all that the broker reads
// comes from the disk and is counted.
func drainRare(ctx context.Context, s *server, b backlog) (scored figures, err error) {
	storeBytes, err := uncache(s.dir)
	if err != nil {
		return nil, err
	}
	err = withSession(ctx, s.driver(), 1, func(session *session) error {
		before, countErr := diskReadBytes(s.process.Pid)
		took, err := session.drain(b.durables[len(b.durables)-1], (b.messages+rareStride-1)/rareStride, rareStride)
		after, laterErr := diskReadBytes(s.process.Pid)
		scored = figures{
			storeSize: storeBytes / 1e6,
			rareTime:  took.Seconds() * 1e3,
			rareRead:  (after - before) / 1e6,
			rareShare: (after - before) / storeBytes,
		}
		return cmp.Or(err, countErr, laterErr)
	})
	return scored, err
}
