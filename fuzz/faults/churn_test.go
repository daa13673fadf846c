//go:build system

package faults

import (
	"fmt"
	"net"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// Message n of the fan-out goes to lane n%lanes.
const lanes = 7

func lane(n int) string { return fmt.Sprintf("lane.%d", n%lanes) }

// Each newcomer connects just as another client is reset with messages on their
// way to it, and so is likely to get its descriptor.
func TestNobodyGetsBytesMeantForAClientThatLeft(t *testing.T) {
	const visitors, atOnce, burst, size = 4000, 32, 2 * lanes, 200
	ctx, broker := rig.Context(t), rig.Broker(t, engine.Config{})
	publisher := connect(t, broker.Addr())
	resident := subscribeTally(t, connect(t, broker.Addr()), "lane.*")

	var present []*visitor
	published := 0
	for id := 1; id <= visitors; id++ {
		var leaving *visitor
		if len(present) == atOnce {
			leaving, present = present[0], present[1:]
			leaving.read(t, atOnce)
		}
		for range burst {
			rig.Check(t, publisher.Publish(ctx, lane(published), rig.Numbered(published, size)))
			published++
		}
		if leaving != nil {
			leaving.reset(t)
		}
		present = append(present, arrive(t, broker.Addr(), id))
	}
	for _, v := range present {
		v.reset(t)
	}

	numbers, _ := resident.await(t, published)
	checkComplete(t, numbers, published)
	rig.Until(t, "only the publisher and the resident are left", func() bool {
		s := broker.Stats()
		return s.Connections == 2 && s.Subscriptions == 1
	})
	rig.Settled(t, broker)
}

// visitor speaks raw frames, since the library would pass over some stray ones.
// Its id is its subscription's too, and picks its lane.
type visitor struct {
	*rig.Raw
	id int
}

func arrive(t *testing.T, address string, id int) *visitor {
	t.Helper()
	v := &visitor{rig.Dial(t, address), id}
	frames := codec.Hello{PacketBytes: codec.DefaultPacketBytes, Keepalive: codec.MaxKeepalive}.Append(nil)
	frames = codec.Credit{Window: mib}.Append(frames)
	v.Send(codec.Subscribe{Token: 1, Subscription: uint32(id), Pattern: codec.AppendSubject(nil, lane(id))}.Append(frames))
	for _, want := range []codec.Type{codec.TypeWelcome, codec.TypeCredit, codec.TypeOK} {
		if frame := v.Next(); frame == nil || frame.Type() != want {
			t.Fatalf("visitor %d got %x, want a frame of type %#x", id, frame, want)
		}
	}
	return v
}

// read checks that the next messages are an unbroken stretch of the visitor's lane.
func (v *visitor) read(t *testing.T, count int) {
	t.Helper()
	for last := -1; count > 0; {
		frame := v.Next()
		if frame == nil {
			t.Fatalf("visitor %d was disconnected", v.id)
		}
		if frame.Type() == codec.TypeOrigin {
			if origin, err := codec.ParseOrigin(frame); err != nil || int(origin.Subscription) != v.id {
				t.Fatalf("visitor %d got the origin %+v, %v", v.id, origin, err)
			}
			continue
		}
		payload, err := new(codec.Envelope).Parse(frame)
		if err != nil || !isNumbered(payload) {
			t.Fatalf("visitor %d got the frame %x", v.id, frame)
		}
		n := rig.Number(payload)
		if lane(n) != lane(v.id) || last >= 0 && n != last+lanes {
			t.Fatalf("visitor %d on %s got message %d after %d", v.id, lane(v.id), n, last)
		}
		last, count = n, count-1
	}
}

// reset hangs up so that the broker's next write fails.
func (v *visitor) reset(t *testing.T) {
	t.Helper()
	rig.Check(t, v.Conn.(*net.TCPConn).SetLinger(0))
	rig.Check(t, v.Close())
}
