package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gannetmq/gannet/client"
)

const defaultOutage = 30 * time.Second

// outlastOutages returns the options of a connection that reconnects, and calls
// giveUp if that takes longer than limit, or the broker has withdrawn its login.
func outlastOutages(limit time.Duration, giveUp func(error)) []client.ConnectOption {
	if limit == 0 {
		return []client.ConnectOption{client.NoReconnect(), client.OnDisconnect(giveUp)}
	}
	var outage *time.Timer
	return []client.ConnectOption{
		client.OnDisconnect(func(err error) {
			if errors.Is(err, client.ErrLogin) {
				giveUp(err)
				return
			}
			fmt.Fprintf(os.Stderr, "%v; reconnecting for up to %v\n", err, limit)
			if outage == nil {
				outage = time.AfterFunc(limit, func() { giveUp(fmt.Errorf("%w, and the broker was not back within %v", err, limit)) })
			}
		}),
		client.OnReconnect(func() {
			if outage != nil && outage.Stop() {
				outage = nil
				fmt.Fprintln(os.Stderr, "reconnected")
			}
		}),
	}
}
