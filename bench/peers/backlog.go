package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// A backlog is numbered messages, each of which is owed to one of the durables.
type backlog struct {
	messages  int
	durables  []bench.Durable
	subjects  []string
	subjectOf func(number int) int
}

// backlogOf puts all messages on one subject.
func backlogOf(messages int, d bench.Durable) backlog {
	return backlog{messages, []bench.Durable{d}, []string{d.Pattern}, func(int) int { return 0 }}
}

func (b backlog) fill(ctx context.Context, driver bench.Driver) error {
	return withSession(ctx, driver, 1, func(s *session) error {
		conn, how := s.conns[0], bench.Pipelined
		for _, d := range b.durables {
			if err := conn.Register(d); err != nil {
				return fmt.Errorf("make the durable %s: %w", d.Name, err)
			}
			if d.Queue {
				how = bench.Queued
			}
		}
		publish, payload := conn.Storer(b.subjects, how), newBacklogPayload()
		for n := range b.messages {
			putNumber(payload, n)
			if err := publish(b.subjectOf(n), payload); err != nil {
				return fmt.Errorf("fill the backlog: %w", err)
			}
		}
		return confirmAll(conn, b.messages, b.durables...)
	})
}

// preload leaves the server freshly restarted with the backlog on disk, so that
// no broker serves it from its own memory. One that would take minutes to store
// it has a stand-in do that.
func (s *server) preload(ctx context.Context, b backlog) error {
	s.stop()
	if err := s.start(ctx, cmp.Or(brokers[s.name].filledBy, s.name)); err != nil {
		return err
	}
	if err := b.fill(ctx, s.driver()); err != nil {
		return err
	}
	if err := s.shutDown(); err != nil {
		return err
	}
	if err := syncDisk(s.dir); err != nil {
		return err
	}
	return s.start(ctx, s.name)
}

// drain has every connection join a durable that is owed count messages, stride
// apart. It returns the time until the broker has the last acknowledgement.
func (s *session) drain(d bench.Durable, count, stride int) (time.Duration, error) {
	ledger := newLedger(count, stride, !d.Queue, s.fail)
	began := time.Now()
	for _, conn := range s.conns {
		if _, err := conn.Join(d, ledger.receive); err != nil {
			return 0, fmt.Errorf("join %s: %w", d.Name, err)
		}
	}
	if err := ledger.await(s.ctx); err != nil {
		return 0, err
	}
	err := bench.AwaitAcks(s.ctx, s.conns[0], d)
	return time.Since(began), err
}

// draining times members that empty a backlog, each on its own connection.
func draining(messages int, d bench.Durable, members int) trial {
	return func(ctx context.Context, l *lab, s *server) (scored figures, err error) {
		b := backlogOf(l.shrunk(messages), d)
		if err := s.preload(ctx, b); err != nil {
			return nil, err
		}
		err = withSession(ctx, s.driver(), members, func(session *session) error {
			before, clockErr := s.cpuTime()
			took, err := session.drain(d, b.messages, 1)
			after, laterErr := s.cpuTime()
			scored = figures{
				ackedRate:      float64(b.messages) / took.Seconds(),
				messagesPerCPU: perSecond(float64(b.messages), after-before),
			}
			return cmp.Or(err, clockErr, laterErr)
		})
		return scored, err
	}
}
