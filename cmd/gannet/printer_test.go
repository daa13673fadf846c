package main

import (
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gannetmq/gannet/client"
)

// These tests run on synctest's clock, which moves only when all goroutines wait.

func TestThePrinterWritesAtOnceAndEndsOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := newTranscript()
		p := newPrinter(output, appendRaw, math.MaxInt, 5*time.Second)
		p.begin(func() {})
		go func() {
			for _, payload := range []string{"a", "", ""} { // an empty message breaks the silence too
				<-time.After(4 * time.Second)
				p.print(&client.Message{Data: []byte(payload)}, client.Receipt{})
				p.endBatch()
				if output.String() != "a" {
					t.Errorf("the output is %q", output)
				}
			}
		}()
		began := time.Now()
		if <-p.silence.C; time.Since(began) != 17*time.Second {
			t.Fatalf("the silence ended after %v", time.Since(began))
		}
	})
}

func TestABlockedOutputHoldsLittleAndIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, size = 1000, 1024
		reading, writing := io.Pipe()
		p := newPrinter(writing, appendRaw, count, time.Second)
		p.begin(func() {})
		var handled atomic.Int64
		go func() {
			for range count + 10 {
				handled.Add(size)
				p.print(&client.Message{Data: make([]byte, size)}, client.Receipt{})
			}
		}()
		go func() {
			<-p.stopped.Done()
			_ = writing.CloseWithError(p.result().err)
		}()

		<-time.After(time.Hour)
		select {
		case <-p.silence.C:
			t.Error("waiting for the output counted as silence")
		default:
		}
		if handled.Load() != size {
			t.Errorf("the printer holds %d bytes, want %d", handled.Load(), size)
		}
		if written, err := io.Copy(io.Discard, reading); written != count*size || err != nil {
			t.Fatalf("wrote %d bytes, then %v", written, err)
		}
	})
}

func TestPrintingAllocatesNothing(t *testing.T) {
	p := newPrinter(io.Discard, appendLine, math.MaxInt, 0)
	p.begin(func() {})
	m := &client.Message{Data: []byte("tick")}
	allocations := testing.AllocsPerRun(1, func() {
		for range 100_000 {
			p.print(m, client.Receipt{})
		}
	})
	if allocations > 100 {
		t.Fatalf("%v allocations", allocations)
	}
}

func TestLossesAreSummed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := newTranscript()
		r := &lossReporter{to: output}
		for range 5 {
			r.add(client.Loss{Count: 1, Reason: client.Dropped})
			r.add(client.Loss{Count: 2, Reason: client.Expired})
		}
		<-time.After(10 * lossReportInterval)
		r.add(client.Loss{Count: 7, Reason: client.Expired})
		r.add(client.Loss{Count: 3, Reason: client.Expired})
		r.flush()

		want := strings.Join([]string{
			"lost 1 message (dropped)",
			"lost 4 messages (dropped), 10 messages (expired)",
			"lost 7 messages (expired)",
			"lost 3 messages (expired)",
			"",
		}, "\n")
		if output.String() != want {
			t.Fatalf("got:\n%swant:\n%s", output, want)
		}
	})
}

func TestNoLossIsReportedBeforeSubscribed(t *testing.T) {
	var output strings.Builder
	r := new(listeningFlags).newReceiver(false)
	r.losses.to = &output
	r.onLoss(client.Loss{Count: 1})
	if output.Len() > 0 {
		t.Errorf("it said %q", &output)
	}
}
