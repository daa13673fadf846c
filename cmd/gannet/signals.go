package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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
