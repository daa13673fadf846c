package events_test

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// dispatcherOf returns a function that gives one event to a handler, and fails unless that makes the call.
func dispatcherOf[T comparable](t testing.TB, o events.Operation[T], want T) func() {
	d := newDesk(t, engine.Config{})
	inbox := rig.Subscribe(t, d.Conn, "w.a")
	rig.Check(t, o.Send(rig.Context(t), d.Conn, "w.a", want))
	m, called := inbox.Await(1)[0], false
	handler := handlerOf(t, events.Define[int]("other").On(keep[int](d)), o.On(func(_ *client.Message, got T) error {
		called = got == want
		return nil
	}))
	return func() {
		called = false
		if err := handler(m); err != nil || !called {
			t.Fatalf("the call was not made: %v", err)
		}
	}
}

func BenchmarkDispatch(b *testing.B) {
	for name, dispatch := range map[string]func(*testing.B) func(){
		"word": func(b *testing.B) func() { return dispatcherOf(b, count, 7) },
		"json": func(b *testing.B) func() { return dispatcherOf(b, report, reading{"Kiel", 11.5}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for once := dispatch(b); b.Loop(); {
				once()
			}
		})
	}
}
