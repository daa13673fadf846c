//go:build !race

package mqtt_test

import (
	"bytes"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
	wire "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func TestAMessageAllocatesNothing(t *testing.T) {
	for _, v := range versions {
		var (
			to, p        = peer(v), &mqtt.Packet{Version: v}
			stream, ack  = bytes.Repeat(encode(v, fullPublish), 3), encode(v, wire.Packet{Type: wire.Puback, ID: 1, Code: 0x10, Properties: because("why")})
			m            = parsePublish(t, v, encode(v, fullPublish))
			d            = deliveryOf(m, "a.é%20b")
			out, start   = make([]byte, 0, 4096), []byte(nativeStart)
			head, _      = to.AppendHead(nil, d)
			frames       = codec.AppendWithHead(nil, start, m.Payload)
			next, repeat = func(stream []byte) bool { size, err := p.Next(stream); return err == nil && size <= len(stream) }, 0
		)
		d.SubscriptionIDs = []uint32{1, 300}
		for name, works := range map[string]func() bool{
			"Parse":         func() bool { return next(stream) && m.Parse(p) == nil },
			"ParseAck":      func() bool { ok := next(ack); _, _, err := mqtt.ParseAck(p); return ok && err == nil },
			"AppendAddress": func() bool { _, err := mqtt.AppendAddress(out, m.Topic); return err == nil },
			"Repeats":       func() bool { _, _, repeat, _ = m.Repeats(out, stream, start, 100); return repeat == 3 },
			"AppendHead":    func() bool { _, fits := to.AppendHead(out, d); return fits },
			"AppendPublish": func() bool { return len(d.AppendPublish(out, head, 1000)) > len(head) },
			"AppendRepeats": func() bool {
				_, _, count := to.AppendRepeats(out, frames, start, d.Flags, head, 1000)
				return count == 1
			},
			"AppendAck": func() bool { return len(to.AppendAck(out, mqtt.TypePuback, 1, nil)) == 4 },
		} {
			worked := true
			if n := testing.AllocsPerRun(100, func() { worked = works() && worked }); n != 0 || !worked {
				t.Errorf("%s in version %d: %v allocations, worked %t", name, v, n, worked)
			}
		}
	}
}
