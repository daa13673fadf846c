//go:build system

package faults

import (
	"errors"
	"fmt"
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
	floodBytes = 512 * mib
	// floodedBytes is the most memory that a flooded broker may take.
	floodedBytes = floodBytes / 4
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
			f.awaitStandstill(t)
			checkServes(t, s.address)
			checkPeakMemory(t, s.process, floodedBytes)
			if p, err := c.ReadWithin(time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("got %v, %v before any fsync, want nothing", p, err)
			}

			catchUp()
			rig.Check(t, f.wait())
			if kind.qos == 0 { // which has no acknowledgement of its own
				c.Publish(numbered("elsewhere", 1, 0, 8))
			} else if acknowledged := readPubacks(t, c, f); acknowledged != f.count() {
				t.Fatalf("the connection ended after %d of %d acknowledgements", acknowledged, f.count())
			}
			checkFloodSurvives(t, s, f.count())
		})
	}
}

func TestMQTTFloodThatNeverReadsIsStopped(t *testing.T) {
	t.Parallel()
	for _, v := range mqttVersions {
		t.Run(fmt.Sprint("its PUBACKs in MQTT ", v), func(t *testing.T) {
			s := newSite(t, t.TempDir(), mqttFlags...).start()
			s.register("flood")
			c := narrow(s.mqtt(v)).Connect(t, cleanSession)
			f := startFlood(c, floodBytes/8, func(n int) mqtttest.Packet { return numbered("flood/x", 1, n, 32) })
			f.awaitStandstill(t)
			checkServesMQTT(t, s.process, s.address)
			checkPeakMemory(t, s.process, floodedBytes)

			acknowledged := readPubacks(t, c, f)
			if t.Logf("%d of %d messages were acknowledged", acknowledged, f.count()); acknowledged == 0 {
				t.Fatal("want some")
			}
			checkFloodSurvives(t, s, acknowledged)
		})
	}
	t.Run("its PINGRESPs", func(t *testing.T) {
		broker, address := serveMQTT(t)
		c := narrow(broker.mqtt(mqtttest.V5)).Connect(t, cleanSession)
		startFlood(c, floodBytes/8, func(int) mqtttest.Packet { return mqtttest.Packet{Type: mqtttest.Pingreq} }).awaitStandstill(t)
		checkServesMQTT(t, broker, address)
		checkPeakMemory(t, broker, floodedBytes)
	})
}

// readPubacks reads the acknowledgements of a flood that is ending, until all have come or the connection ends.
func readPubacks(t *testing.T, c *mqtttest.Client, f *flood) (acknowledged int) {
	t.Helper()
	for ; acknowledged < f.count(); acknowledged++ {
		p, err := c.Read()
		if isBroken(err) || p.Type == mqtttest.Disconnect {
			break
		}
		if rig.Check(t, err); p.Type != mqtttest.Puback || p.Code >= 0x80 || p.ID != packetID(acknowledged) {
			t.Fatalf("got %v, want the PUBACK of message %d", p, acknowledged)
		}
	}
	return acknowledged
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

// awaitStandstill waits until the broker has stopped reading or closed the connection, and lets the flood end with
// the write that it is in. A machine that stalls makes this return early, and never fail.
func (f *flood) awaitStandstill(t *testing.T) {
	t.Helper()
	for before := 0; before == 0 || before != f.count(); {
		before = f.count()
		select {
		case <-time.After(500 * time.Millisecond):
		case <-f.done:
			if f.err == nil {
				t.Fatalf("the broker took all %d packets", f.count())
			}
		}
	}
	f.halted.Store(true)
	t.Logf("the flood stood still after %d packets", f.count())
}
