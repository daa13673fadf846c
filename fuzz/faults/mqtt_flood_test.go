//go:build system

package faults

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

const (
	// floodBytes is where a flood ends if the broker does not stop it.
	floodBytes = 256 * mib
	// floodedBytes is the most memory that a flooded broker may take.
	floodedBytes = floodBytes / 2
)

func TestMQTTFloodAtQoS0IsDroppedAndCounted(t *testing.T) {
	t.Parallel()
	const size = kib
	broker, address := serveMQTT(t)
	// So many make the loop that delivers slower than the one that reads.
	idlers := make([]*mqttIdler, 20)
	for i := range idlers {
		idlers[i] = newMQTTIdler(t, broker.mqtt(mqtttest.V5), "flood/x", 0)
	}
	c := broker.mqtt(mqtttest.V5).Connect(t, cleanSession)
	f := startFlood(c, floodBytes, func(n int) mqtttest.Packet { return numbered("flood/x", 0, n, size) })
	checkServesMQTT(t, broker, address)
	rig.Check(t, f.wait())
	c.Ping()
	checkPeakMemory(t, broker, floodedBytes)
	idlers[0].awaitExactLoss(f.count())
	idlers[1].awaitExactLoss(f.count())
}

func TestMQTTFloodWaitsForTheDisk(t *testing.T) {
	t.Parallel()
	// Of this size, a whole flood is within the broker's Receive Maximum.
	const size = 16 * kib
	for name, kind := range map[string]struct {
		version mqtttest.Version
		qos     byte
	}{
		"MQTT 3.1.1 at QoS 1": {mqtttest.V311, 1}, "MQTT 5 at QoS 1": {mqtttest.V5, 1}, "retained at QoS 0": {mqtttest.V5, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, t.TempDir(), mqttFlags...).startGated()
			s.register("flood")
			c := s.mqtt(kind.version).Connect(t, cleanSession)
			slow := make(chan struct{})
			catchUp := sync.OnceFunc(func() { close(slow) })
			defer catchUp()
			s.gate.set(func(call) verdict { <-slow; return pass })

			f := startFlood(c, floodBytes, func(n int) mqtttest.Packet {
				p := numbered("flood/x", kind.qos, n, size)
				p.Retain = kind.qos == 0
				return p
			})
			f.awaitStop(t)
			checkServes(t, s.address)
			checkPeakMemory(t, s.process, floodedBytes)
			if p, err := c.ReadWithin(time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("got %v, %v before any fsync, want nothing", p, err)
			}

			catchUp()
			rig.Check(t, f.wait())
			if kind.qos == 0 { // which has no acknowledgement of its own
				c.Publish(numbered("elsewhere", 1, 0, 8))
			} else {
				readPubacks(t, c, f)
			}
			checkFloodSurvives(t, s, f.count())
		})
	}
}

func TestMQTTFloodThatReadsNoPubackLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, t.TempDir(), mqttFlags...).start()
	s.register("flood")
	c := narrow(s.mqtt(mqtttest.V311)).Connect(t, cleanSession)
	f := startFlood(c, floodBytes, func(n int) mqtttest.Packet { return numbered("flood/x", 1, n, 4*kib) })
	f.awaitStandstill(t)
	checkServesMQTT(t, s.process, s.address)
	checkPeakMemory(t, s.process, floodedBytes)
	checkFloodSurvives(t, s, readPubacks(t, c, f))
}

// Each PINGRESP is as large as its PINGREQ, so no flood leaves more unread for its size.
func TestMQTTFloodThatReadsNoAnswerIsStopped(t *testing.T) {
	t.Parallel()
	broker, address := serveMQTT(t)
	c := narrow(broker.mqtt(mqtttest.V5)).Connect(t, cleanSession)
	startFlood(c, floodBytes/4, func(int) mqtttest.Packet { return mqtttest.Packet{Type: mqtttest.Pingreq} }).awaitStop(t)
	checkServesMQTT(t, broker, address)
	checkPeakMemory(t, broker, floodBytes)
}

// readPubacks reads and counts all acknowledgements of a flood that is ending.
func readPubacks(t *testing.T, c *mqtttest.Client, f *flood) (n int) {
	t.Helper()
	for ; n < f.count(); n++ {
		if p := c.Expect(mqtttest.Puback); p.Code >= 0x80 || p.ID != packetID(n) {
			t.Fatalf("got %v, want the PUBACK of message %d", p, n)
		}
	}
	return n
}

// checkFloodSurvives kills the broker, and checks that the next has what was acknowledged, once and in order.
func checkFloodSurvives(t *testing.T, s *site, acknowledged int) {
	t.Helper()
	s.kill()
	var numbers []int
	for _, a := range s.start().drain("flood").arrivals["flood.x"] {
		numbers = append(numbers, a.number)
	}
	checkComplete(t, numbers, max(acknowledged, len(numbers)))
}

// flood writes packets as fast as its connection takes them, and reads nothing.
type flood struct {
	// begun counts the packets that are written or being written.
	begun  atomic.Int64
	halted atomic.Bool
	done   chan struct{}
	// err is why a write failed, once done is closed.
	err error
}

func startFlood(c *mqtttest.Client, totalBytes int, packet func(n int) mqtttest.Packet) *flood {
	f := &flood{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		var batch []byte
		for n := 0; totalBytes > 0 && f.err == nil && !f.halted.Load(); totalBytes -= len(batch) {
			for batch = batch[:0]; len(batch) < 32*kib; n++ {
				batch = append(batch, packet(n).Encode(c.Version)...)
			}
			f.begun.Store(int64(n))
			_, f.err = c.Write(batch)
		}
	}()
	return f
}

func (f *flood) count() int { return int(f.begun.Load()) }

func (f *flood) wait() error {
	<-f.done
	return f.err
}

// awaitStandstill waits until the flood has ended or the broker has stopped reading, and lets it end with
// the write that it is in. A machine that stalls makes this return early.
func (f *flood) awaitStandstill(t *testing.T) (tookAll bool) {
	t.Helper()
	for before := 0; before == 0 || before != f.count(); {
		before = f.count()
		select {
		case <-time.After(500 * time.Millisecond):
		case <-f.done:
			tookAll = f.err == nil
		}
	}
	f.halted.Store(true)
	t.Logf("the flood stood still after %d packets", f.count())
	return tookAll
}

// awaitStop is awaitStandstill for a flood of which the broker must not take all.
func (f *flood) awaitStop(t *testing.T) {
	t.Helper()
	if f.awaitStandstill(t) {
		t.Fatal("the broker took the whole flood")
	}
}
