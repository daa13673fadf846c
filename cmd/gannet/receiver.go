package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/client"
)

// settleTimeout bounds each of the last exchanges with a broker that may be gone.
const settleTimeout = time.Second

// receiver is sub or reply at work: a subscription that feeds a printer, and what befalls it.
type receiver struct {
	conn         *client.Conn
	subscription *client.Subscription
	out          *printer
	losses       lossReporter
	// resumes says that it is durable or a replay, and so need not be drained at the end.
	resumes bool
	// wantsStore says that it is that, or has asked for retained values.
	wantsStore bool
	// samples says that it is a tail, for which no gap is a failure.
	samples bool

	// These belong to the connection's callbacks. The first two are of the latest outage.
	orderly, missing bool
	tookFromQueue    bool

	// missed says that an outage may have cost messages, and unanswered that the
	// broker did not take leave in time.
	missed, unanswered atomic.Bool
	damaged            atomic.Bool
}

// ending is how a receiver has fared.
type ending struct {
	printout
	missed bool
	// cutShort says that the broker may have had more.
	cutShort bool
	// leaderless counts the partitions that may have had more.
	leaderless int
}

func (r *receiver) connect(flags connectionFlags, name string) (err error) {
	r.conn, err = flags.connect(client.Name(name),
		client.OnIdle(r.out.endBatch), client.OnLoss(r.onLoss), client.OnError(r.onError),
		client.OnDisconnect(r.onDisconnect), client.OnReconnect(r.onReconnect))
	return err
}

func (r *receiver) handle(m *client.Message) error {
	r.out.print(m, m.Receipt())
	if !r.tookFromQueue && !r.samples && m.Queued() {
		r.tookFromQueue = true
		fmt.Fprintln(os.Stderr, "taking messages from a queue, so no other subscriber gets them; 'gannet queue peek' only looks")
	}
	return nil
}

func (r *receiver) onLoss(loss client.Loss) {
	if r.samples {
		return
	}
	if loss.Reason != client.Disconnected {
		r.losses.add(loss)
	} else if r.missing = true; !r.orderly {
		r.missed.Store(true)
	}
}

func (r *receiver) onError(err error) {
	switch {
	case errors.Is(err, client.ErrDamaged):
		r.damaged.Store(true)
		note("%v", err)
	case errors.Is(err, client.ErrTopicDeleted):
		note("%v", err)
	case errors.Is(err, client.ErrLoginBusy):
		note("%v; still reconnecting", err)
	default:
		r.out.stop(subscriptionHints.addTo(err)) // the subscription was ended, or not restored
	}
}

func (r *receiver) onDisconnect(err error) {
	r.out.endBatch() // what is acknowledged is recognised when it comes again
	if errors.Is(err, client.ErrLogin) {
		r.out.stop(err)
		return
	}
	r.orderly = errors.Is(err, client.ErrShutDown)
	fmt.Fprintf(os.Stderr, "%v; reconnecting\n", err)
}

func (r *receiver) onReconnect() {
	if r.missing { // even after an orderly stop, as publishers may have been back sooner, or at another node
		r.missed.Store(true)
		fmt.Fprintln(os.Stderr, "reconnected; messages may have been missed")
	} else {
		fmt.Fprintln(os.Stderr, "reconnected")
	}
}

// receive prints until the printer or the connection stops, it falls silent, or a signal comes.
func (r *receiver) receive() ending {
	interrupted, interruptedAgain := interruptions()
	fmt.Fprintln(os.Stderr, "subscribed")
	r.losses.flush() // which has rested until now
	r.out.begin(r.leave)
	var cutShort bool
	select {
	case <-r.out.stopped.Done():
	case <-r.conn.Done(): // its login was refused on reconnecting
		r.out.stop(r.conn.Err())
	case <-r.out.silence.C:
		// A backlog is not at its end just because the broker is away.
		cutShort = r.resumes && r.conn.ID() == 0 || !r.drain()
	case <-interrupted.Done():
		cutShort = !r.drain()
	}

	leaderless := r.conn.Leaderless()
	if leaderless > 0 && !r.wantsStore {
		note("the broker cannot reach %s, so no persistent messages have come from there", counted(leaderless, "partition"))
		leaderless = 0
	}
	ended := make(chan printout, 1)
	go func() { ended <- r.end() }()
	select {
	case result := <-ended:
		return ending{result, r.missed.Load(), cutShort && !r.samples, leaderless}
	case <-interruptedAgain.Done():
		return ending{printout: printout{err: errors.New("stopped by a second signal, with messages not yet written to stdout")}}
	}
}

// drain brings in the messages that would be gone otherwise, and reports whether
// there was time for all of them.
func (r *receiver) drain() bool {
	if r.resumes {
		return true
	}
	// It has no deadline, at which it would leave in the middle of a batch.
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_ = r.conn.Flush(context.Background()) // failures have been to onError
		_ = r.subscription.Drain(context.Background())
	}()
	select {
	case <-drained:
		return true
	case <-time.After(settleTimeout):
		return false
	}
}

// leave brings the count of losses up to date, and unsubscribes.
func (r *receiver) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	_ = r.conn.Flush(ctx) // failures have been to onError
	r.unanswered.Store(r.subscription.Unsubscribe(ctx) != nil || r.conn.ID() == 0)
}

// end leaves, and closes the connection once the broker has the acknowledgements.
func (r *receiver) end() printout {
	r.out.end()
	if !r.unanswered.Load() {
		_ = r.conn.Drain(context.Background()) // waits for a handler that was just starting
	}
	result := r.out.result()
	if r.unanswered.Load() && result.acknowledged && (r.conn.ID() == 0 || r.conn.Close() != nil) {
		fmt.Fprintln(os.Stderr, "the broker is away, so the last messages may be delivered again")
	}
	return result
}

// lost returns an error if messages are known to be lost.
func (r *receiver) lost() error {
	r.losses.flush()
	if lost := r.subscription.Lost(); lost > 0 && r.samples {
		note("skipped %s", messages(lost))
	} else if lost > 0 {
		return fmt.Errorf("lost %s in total", messages(lost))
	} else if r.damaged.Load() {
		return errors.New("some messages are damaged in the broker's store, and were not delivered")
	}
	return nil
}
