package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func Example() {
	broker, err := engine.Start(engine.Config{Listen: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	c, err := client.Connect(ctx, broker.Addr())
	if err != nil {
		log.Fatal(err)
	}
	err = errors.Join(c.Publish(ctx, "md.AAPL", []byte("187.42")), c.Close())
	fmt.Println(rig.Stats(broker).Published, err, broker.Shutdown(ctx))
	// Output: 1 <nil> <nil>
}

func TestStartRefuses(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := engine.Start(engine.Config{Listen: address}); !errors.Is(err, engine.ErrNotLoopback) {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := engine.Start(engine.Config{Listen: rig.Broker(t, engine.Config{}).Addr()}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a port in use: %v", err)
	}
	if _, err := engine.Start(engine.Config{Loops: 65}); err == nil || !strings.Contains(err.Error(), "1 to 64") {
		t.Errorf("65 loops: %v", err)
	}
	if _, err := engine.Start(engine.Config{BudgetBytes: 1 << 20}); !errors.Is(err, codec.CodeOutOfRange) {
		t.Errorf("a budget below the largest message: %v", err)
	}
}

func TestTheSuiteCannotFallBackToTCP(t *testing.T) {
	b := rig.Broker(t, engine.Config{})
	rig.Check(t, rig.Connect(t, b.Addr()).Flush(rig.Context(t)))
	c, err := client.Connect(rig.Context(t), b.Addr())
	if err == nil {
		rig.Check(t, c.Close())
	}
	if transport := rig.Transport(t); errors.Is(err, codec.CodeNeedsTLS) == (transport == rig.TCP) {
		t.Errorf("plain TCP in the run over %s: %v", transport, err)
	}
}

func TestShutdownDeliversWhatWaitsAndRefusesMore(t *testing.T) {
	rig.Alone(t, "it shuts one down")
	b := rig.Broker(t, engine.Config{})
	in := stuck(t, b.Addr(), "s")
	late := rig.Greet(t, b.Addr())
	late.Subscribe(1, "s") // what waits for it keeps it connected
	publish(t, rig.Connect(t, b.Addr()), "s", 0, 1000, 1000)

	done := make(chan error)
	go func() { done <- b.Shutdown(rig.Context(t)) }()
	late.Await(codec.TypeClosing)
	late.Send(message(nil, func(*codec.Envelope) {}))
	if got := late.AwaitError(); got.Code != codec.CodeShuttingDown {
		t.Errorf("a late message: %v", got)
	}
	rig.Check(t, late.Close())
	in.Resume()
	rig.Check(t, <-done)
	wantNumbers(t, "what waited", rig.Numbers(in.Await(1000)), rig.Span(0, 1000))
}

func TestShutdownReportsWhatItsDeadlineDrops(t *testing.T) {
	rig.Alone(t, "it shuts one down")
	b := rig.Broker(t, engine.Config{})
	frozen := rig.Greet(t, b.Addr())
	frozen.Subscribe(1, "s")
	publish(t, rig.Connect(t, b.Addr()), "s", 0, 77, 100)

	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	if err := b.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown returned %v", err)
	}
	if loss, err := codec.ParseLoss(frozen.Await(codec.TypeLoss)); err != nil || loss.Dropped != 77 {
		t.Errorf("got %+v, %v", loss, err)
	}
	if got := frozen.AwaitError(); got.Code != codec.CodeShutDown {
		t.Errorf("got %v", got)
	}
}

// gnet does not say when a socket has room again, and this receiver never says anything.
func TestAReceiverWithEndlessCreditGetsAll(t *testing.T) {
	b := rig.Broker(t, engine.Config{StallLimit: time.Hour})
	raw := rig.Greet(t, b.Addr())
	raw.Send(codec.Credit{Window: 1 << 30}.Append(nil))
	raw.Subscribe(1, "s")
	done := publishAside(t, rig.Connect(t, b.Addr()), "s", flood, floodBytes)
	awaitPacing(t, b, 1)
	for n := range flood {
		if frame := raw.Await(codec.TypeMessage); rig.Number(frame[frame.Bare():]) != n {
			t.Fatalf("message %d is out of place", n)
		}
	}
	rig.Check(t, <-done)
	rig.Settled(t, b)
}

func TestShutdownWaitsForWhatIsInTheSocket(t *testing.T) {
	rig.Alone(t, "it shuts one down")
	const count = 1000
	b := rig.Broker(t, engine.Config{})
	raw := rig.Greet(t, b.Addr())
	raw.Send(codec.Credit{Window: 1 << 30}.Append(nil))
	raw.Subscribe(1, "s")
	publish(t, rig.Connect(t, b.Addr()), "s", 0, count, floodBytes)
	done := make(chan error, 1)
	go func() { done <- b.Shutdown(rig.Context(t)) }()

	time.Sleep(1500 * time.Millisecond) // longer than a connection lingers after an error
	raw.Send(codec.Ping{}.Append(nil))  // which a closed socket answers with a reset
	for range count {
		raw.Await(codec.TypeMessage)
	}
	if got := raw.AwaitError(); got.Code != codec.CodeShutDown {
		t.Errorf("got %v", got)
	}
	rig.Check(t, errors.Join(raw.Close(), <-done))
}
