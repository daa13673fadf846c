package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMain(m *testing.M) {
	// gnet starts a goroutine pool when it is imported.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantNumbers(t *testing.T, messages []*client.Message, want ...int) {
	t.Helper()
	if got := rig.Numbers(messages); !slices.Equal(got, want) {
		t.Errorf("got messages %v, want %v", got, want)
	}
}

// brief returns a context for a call that is expected to wait until it ends.
func brief(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func receive[T any](t *testing.T, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-rig.Context(t).Done():
		t.Fatal("nothing came")
	}
	return value
}

// waitingContext tells a test each time that a call begins to wait on it.
type waitingContext struct {
	context.Context
	waits chan struct{}
}

func (w waitingContext) Done() <-chan struct{} {
	w.waits <- struct{}{}
	return w.Context.Done()
}
