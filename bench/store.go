package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A StoreConn is a [Conn] to a broker that keeps messages. A [Driver] whose
// connections implement it can run persistent scenarios.
type StoreConn interface {
	Conn
	// Register has the broker keep messages for a durable from now on.
	Register(d Durable) error
	// Remove ends a durable that has no member.
	Remove(d Durable) error
	// Owed asks the broker how many messages the durables together have not acknowledged.
	Owed(durables ...Durable) (uint64, error)

	// Storer is Publisher for persistent messages. A connection has at most one.
	Storer(subjects []string, how Storing) PublishFunc
	// Confirmed is how many messages are known to be stored. Flush waits for the
	// rest, and returns the first failure. Any goroutine may call them.
	Confirmed() uint64
	Flush() error

	// Join is Subscribe for a durable. Each message is acknowledged once the
	// handler has returned.
	Join(d Durable, handler func(payload []byte)) (leave func() error, err error)
	// Replay is Subscribe from the first stored message, without acknowledgements.
	Replay(pattern string, handler func(payload []byte)) (unsubscribe func() error, err error)
}

// A Durable is owed the persistent messages that match its pattern, until it has
// acknowledged them. The pattern's first level is not a wildcard.
type Durable struct {
	Name, Pattern string
	// Queue says that its messages are [Queued], and that it may have many
	// members. Its pattern is then a subject.
	Queue bool
	// Expiry removes it once it has had no member for so long, unless 0.
	Expiry time.Duration
}

// Storing is a way to publish persistent messages.
type Storing int

const (
	// Pipelined keeps as many messages unconfirmed as suits the broker.
	Pipelined Storing = iota
	// Waiting returns from each message once it is confirmed.
	Waiting
	// Queued is Pipelined, and each message is for one worker.
	Queued
)

// ConnectStore is driver.Connect for a broker that must keep messages.
func ConnectStore(ctx context.Context, driver Driver, events Events) (StoreConn, error) {
	conn, err := driver.Connect(ctx, events)
	if err != nil {
		return nil, err
	}
	store, ok := conn.(StoreConn)
	if !ok {
		return nil, errors.Join(errors.New("the driver has no persistent messages"), conn.Close())
	}
	return store, nil
}

// AwaitAcks returns once the broker owes the durables nothing. It gives up when
// what is owed has stopped falling.
func AwaitAcks(ctx context.Context, conn StoreConn, durables ...Durable) error {
	var before uint64
	for moved := time.Now(); ; {
		owed, err := conn.Owed(durables...)
		if err != nil || owed == 0 {
			return err
		}
		if owed != before {
			before, moved = owed, time.Now()
		} else if time.Since(moved) > patience {
			return fmt.Errorf("%w: %d acknowledged messages are still owed", ErrUnaccounted, owed)
		}
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
