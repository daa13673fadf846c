package events_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

type reading struct {
	Station string  `json:"station"`
	Celsius float64 `json:"celsius"`
}

var (
	report = events.Define[reading]("report")
	count  = events.DefineWith[uint64]("count", word{})

	errNoWord = errors.New("a word has 8 bytes")
)

// word is an encoding that allocates nothing.
type word struct{}

func (word) Name() string { return "word" }

func (word) Append(dst []byte, n uint64) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, n), nil
}

func (word) Decode(payload []byte) (uint64, error) {
	if len(payload) != 8 {
		return 0, errNoWord
	}
	return binary.LittleEndian.Uint64(payload), nil
}

// desk is a client that keeps the calls that it gets, and what OnError is told.
type desk struct {
	*client.Conn
	t      testing.TB
	calls  chan string
	errors chan error
}

func newDesk(t testing.TB, config engine.Config) *desk {
	d := &desk{t: t, calls: make(chan string, 100), errors: make(chan error, 100)}
	d.Conn = rig.Connect(t, rig.Broker(t, config).Addr(), client.OnError(func(err error) { d.errors <- err }))
	return d
}

func keep[T any](d *desk) func(*client.Message, T) error {
	return func(m *client.Message, argument T) error {
		d.calls <- fmt.Sprint(m.Subject(), " ", argument)
		return nil
	}
}

func (d *desk) listen(options ...client.SubscribeOption) *client.Subscription {
	return d.subscribe(handlerOf(d.t, report.On(keep[reading](d)), count.On(keep[uint64](d))), options...)
}

func (d *desk) subscribe(handler client.Handler, options ...client.SubscribeOption) *client.Subscription {
	s, err := d.Subscribe(rig.Context(d.t), "w.*", handler, options...)
	rig.Check(d.t, err)
	return s
}

func (d *desk) wantCalls(want ...string) {
	d.t.Helper()
	var got []string
	for range want {
		got = append(got, receive(d.t, d.calls))
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("got the calls %q, want %q", got, want)
	}
}

func handlerOf(t testing.TB, cases ...events.Case) client.Handler {
	handler, err := events.Handler(cases...)
	rig.Check(t, err)
	return handler
}

func receive[T any](t testing.TB, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-rig.Context(t).Done():
		t.Fatal("nothing came")
	}
	return value
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
