package main

import (
	"io"
	"testing"

	"github.com/gannetmq/gannet/client"
)

func TestTheTallyTellsOfLinesBehindAFailure(t *testing.T) {
	outcome := &tally{to: io.Discard, byLine: true}
	for _, err := range []error{nil, nil, client.ErrStoreFull, nil, client.ErrDiskFailed, client.ErrUnknownOutcome, client.ErrUnknownOutcome} {
		outcome.add(new(client.Confirmation), err)
	}
	const want = "line 3: store full; lines 1 to 2 are stored; the broker also stored 1 later line; 2 later lines may be stored too"
	if err := outcome.conclude(errInterrupted); err == nil || err.Error() != want {
		t.Fatalf("got %v", err)
	}
}
