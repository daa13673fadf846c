package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/client"
)

// smallCount is the --count below which a receiver asks for no more than that, and
// leaves the rest of a queue to other workers.
const smallCount = 1024

// listeningFlags is what sub and reply share: what they print, and when they end.
type listeningFlags struct {
	Count        *int          `placeholder:"N" help:"End after N messages, and fail if fewer come."`
	Timeout      time.Duration `placeholder:"DURATION" help:"End after this long without a message, such as 5s."`
	Format       formatFlags   `embed:""`
	PrintAddress bool          `help:"Say the subscription's private address on stderr, before \"subscribed\"."`
}

// AfterApply is called by Kong.
func (f listeningFlags) AfterApply() error {
	return cmp.Or(positive("--count", f.limit()), notNegative("--timeout", f.Timeout))
}

func (f listeningFlags) limit() int { return valueOr(f.Count, math.MaxInt) }

func (f listeningFlags) options(ordered bool) []client.SubscribeOption {
	options := []client.SubscribeOption{client.ManualAck()}
	switch {
	case ordered: // which takes one message at a time
		return append(options, client.Ordered())
	case f.limit() < smallCount:
		return append(options, client.Prefetch(f.limit()))
	}
	return options
}

func (f listeningFlags) newReceiver(isChannel bool) *receiver {
	signal.Ignore(syscall.SIGPIPE) // so that a closed stdout is an error to return
	return &receiver{out: newPrinter(os.Stdout, f.Format.format(isChannel), f.limit(), f.Timeout), losses: lossReporter{to: os.Stderr, resting: true}}
}

// receive runs a receiver that has subscribed, to its end.
func (f listeningFlags) receive(r *receiver) error {
	if f.PrintAddress {
		note("address %s", r.subscription.Address())
	}
	return errors.Join(f.judge(r.receive()), r.lost())
}

// judge returns why an ending is a failure, if it is one.
func (f listeningFlags) judge(e ending) error {
	switch {
	case errors.Is(e.err, syscall.EPIPE): // the reader has had all that it wanted
		return nil
	case e.err != nil || e.printed == f.limit():
		return e.err
	case e.leaderless > 0:
		return fmt.Errorf("stopped while the broker could not reach %s, which may have more messages for it; see 'gannet cluster status'", counted(e.leaderless, "partition"))
	case f.Count != nil:
		return fmt.Errorf("only %d of %s arrived", e.printed, messages(*f.Count))
	case e.missed:
		return errors.New("the connection broke, or one between the nodes of a cluster, so messages may have been lost")
	case e.cutShort:
		return errors.New("stopped while the broker may still have had messages for it")
	}
	return nil
}
