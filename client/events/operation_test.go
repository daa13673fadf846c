package events_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestEachSubscriberGetsTheSameCall(t *testing.T) {
	d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
	d.listen()
	d.listen()
	rig.Check(t, report.Send(ctx, d.Conn, "w.a", reading{"Kiel", 11.5}))
	d.wantCalls("w.a {Kiel 11.5}", "w.a {Kiel 11.5}")
	rig.Check(t, count.Call(ctx, d.Conn, "w.b", 7, client.Persistent(), client.Header("operation", "report")))
	d.wantCalls("w.b 7", "w.b 7")
}

func TestAnEventIsAnOrdinaryMessage(t *testing.T) {
	d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
	inbox := rig.Subscribe(t, d.Conn, "raw")
	rig.Check(t, report.Send(ctx, d.Conn, "raw", reading{"Kiel", 11.5}, client.Priority(9), client.Header("unit", "C")))
	m := inbox.Await(1)[0]
	headers := map[string]string{"operation": "report", "encoding": "json", "unit": "C"}
	if got := maps.Collect(m.Headers()); !maps.Equal(got, headers) || string(m.Data) != `{"station":"Kiel","celsius":11.5}` || m.Priority() != 9 {
		t.Errorf("got %s with the headers %v and priority %d", m.Data, got, m.Priority())
	}

	d.listen()
	rig.Check(t, d.Publish(ctx, "w.a", []byte(`{"station":"Sylt","newer":true}`), client.Header("operation", "report")))
	d.wantCalls("w.a {Sylt 0}")
}

func TestOnlyCallWaitsForTheBroker(t *testing.T) {
	proxy, ctx := rig.NewProxy(t, rig.Broker(t, engine.Config{}).Addr()), rig.Context(t)
	c := rig.Connect(t, proxy.Addr(), client.NoReconnect())
	proxy.Mute()
	rig.Check(t, count.Send(ctx, c, "w.a", 1))

	result := make(chan error)
	go func() { result <- count.Call(ctx, c, "w.a", 2) }()
	select {
	case err := <-result:
		t.Fatalf("Call returned %v, and the broker has heard nothing", err)
	case <-time.After(30 * time.Millisecond):
	}
	proxy.Cut()
	wantError(t, receive(t, result), client.ErrDisconnected)
}

func TestWhatCannotBeSentIsAnError(t *testing.T) {
	d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
	err := report.Send(ctx, d.Conn, "w.a", reading{Celsius: math.NaN()})
	if _, ok := errors.AsType[*json.UnsupportedValueError](err); !ok {
		t.Errorf("got %v for an argument that JSON cannot hold", err)
	}
	wantError(t, count.Send(ctx, d.Conn, "w.*", 1), client.ErrInvalidSubject)
	wantError(t, count.Call(ctx, d.Conn, "w.a", 1, client.FireAndForget()), client.ErrOutOfRange)

	for _, o := range []events.Operation[int]{{}, events.Define[int](""), events.Define[int](strings.Repeat("n", 256)), events.DefineWith[int]("n", nil)} {
		wantError(t, o.Send(ctx, d.Conn, "w.a", 1), client.ErrOutOfRange)
		_, err := events.Handler(o.On(keep[int](d)))
		wantError(t, err, client.ErrOutOfRange)
	}
}
