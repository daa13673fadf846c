package events_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/client/events"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// misfits are events that no case of a desk takes.
var misfits = []struct {
	operation, encoding, payload string
	want                         error
}{
	{"", "", "no event", events.ErrUnknownOperation},
	{"forecast", "json", "{}", events.ErrUnknownOperation},
	{"report", "word", "{}", events.ErrOtherEncoding},
	{"count", "", "12345678", events.ErrOtherEncoding},
	{"report", "json", `{"celsius":"warm"}`, events.ErrUndecodable},
	{"report", "", "", events.ErrUndecodable},
	{"count", "word", "short", errNoWord},
}

func header(key, value string) (option client.PublishOption) {
	if value != "" {
		option = client.Header(key, value)
	}
	return option
}

func TestAMisfitIsReportedOnceAndHoldsUpNothing(t *testing.T) {
	persistent := client.Persistent()
	for name, test := range map[string]struct {
		mode  client.PublishOption
		terms []client.SubscribeOption
	}{
		"plain":                   {},
		"durable":                 {persistent, []client.SubscribeOption{client.Durable("d")}},
		"ordered":                 {persistent, []client.SubscribeOption{client.Durable("d"), client.Ordered()}},
		"retry count":             {terms: []client.SubscribeOption{client.RetryCount(0)}},
		"retry count, persistent": {persistent, []client.SubscribeOption{client.RetryCount(0)}},
	} {
		t.Run(name, func(t *testing.T) {
			d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
			s := d.listen(test.terms...)
			for _, m := range misfits {
				rig.Check(t, d.Publish(ctx, "w.a", []byte(m.payload), header("operation", m.operation), header("encoding", m.encoding), test.mode))
			}
			rig.Check(t, count.Call(ctx, d.Conn, "w.a", 7, test.mode))
			d.wantCalls("w.a 7")
			for _, m := range misfits {
				err := receive(t, d.errors)
				if e, ok := errors.AsType[*events.Error](err); !ok || e.Subject != "w.a" || e.Operation != m.operation || !errors.Is(err, m.want) {
					t.Errorf("got %v for %+v", err, m)
				}
				if strings.Contains(err.Error(), `header "operation" is missing`) != (m.operation == "") {
					t.Errorf("the text is %q for %+v", err, m)
				}
			}
			rig.Until(t, "nothing is owed", func() bool {
				durables, err := d.Durables(ctx)
				rig.Check(t, err)
				return len(durables) == 0 || durables[0].Owed+durables[0].Failures == 0
			})
			rig.Check(t, s.Err())
			if rig.Check(t, s.Drain(ctx)); len(d.errors) > 0 {
				t.Errorf("OnError was also told: %v", <-d.errors)
			}
		})
	}
}

func TestAQueuesMisfitIsLeftForAnotherWorker(t *testing.T) {
	t.Parallel()
	d, ctx := newDesk(t, engine.Config{}), rig.Context(t)
	old := d.subscribe(handlerOf(t, report.On(keep[reading](d))), client.RetryCount(0))
	rig.Check(t, count.Call(ctx, d.Conn, "w.a", 7, client.Persistent(), client.Any()))
	wantError(t, receive(t, d.errors), events.ErrUnknownOperation)
	rig.Check(t, report.Call(ctx, d.Conn, "w.b", reading{"Kiel", 1}, client.Persistent(), client.Any()))
	d.wantCalls("w.b {Kiel 1}")
	rig.Check(t, old.Err())
	rig.Check(t, old.Unsubscribe(ctx))

	d.listen()
	d.wantCalls("w.a 7")
}

func TestAQueuesMisfitBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	d, ctx := newDesk(t, engine.Config{Store: engine.StoreConfig{Transient: true, MaxDeliveries: 1}}), rig.Context(t)
	dead := rig.Subscribe(t, d.Conn, client.DeadLetters("w.*"))
	d.listen()
	rig.Check(t, d.Publish(ctx, "w.a", []byte("no event"), client.Persistent(), client.Any()))
	if m := dead.Await(1)[0]; string(m.Data) != "no event" {
		t.Errorf("the dead letter is %q", m.Data)
	}
}

func TestAFunctionsOwnErrorIsAFailure(t *testing.T) {
	t.Parallel()
	d, busy := newDesk(t, engine.Config{}), errors.New("busy")
	d.subscribe(handlerOf(t, count.On(func(m *client.Message, n uint64) error {
		if m.Deliveries() == 1 {
			return busy
		}
		return keep[uint64](d)(m, n)
	})), client.Durable("d"))
	rig.Check(t, count.Call(rig.Context(t), d.Conn, "w.a", 7, client.Persistent()))
	wantError(t, receive(t, d.errors), busy)
	d.wantCalls("w.a 7")
}

func TestAnOperationHasOneCaseAndACaseAFunction(t *testing.T) {
	_, err := events.Handler(report.On(keep[reading](nil)), events.Define[string]("report").On(keep[string](nil)))
	wantError(t, err, client.ErrConflict)
	for _, c := range []events.Case{{}, report.On(nil)} {
		_, err = events.Handler(c)
		wantError(t, err, client.ErrOutOfRange)
	}
}
