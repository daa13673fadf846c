package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// hangups takes SIGHUP over for good. One that comes during a reload waits for its turn.
func hangups() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}

// interruptions returns a context that ends with the first SIGINT or SIGTERM,
// and one that ends with the second. It takes those signals over for good.
func interruptions() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second
}

// untilInterrupted returns a context that ends with the first SIGINT or SIGTERM. A second one ends the process.
func untilInterrupted() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
