package engine_test

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestOnlySoManyPingsMayWaitForAHeldMessage(t *testing.T) {
	const most = 16_384
	n := newNodes(t, 3, engine.Config{})
	rig.Check(t, n.connect(0).CreateTopic(rig.Context(t), holding))
	raw := rig.Greet(t, n.Addr(0))
	raw.Await(codec.TypeCredit)
	frames := codec.AppendBare(nil, codec.DefaultClass, codec.AppendSubject(nil, "held.a"), nil)
	for range most {
		frames = codec.Ping{Token: 1}.Append(frames)
	}
	n.Network.Isolate(0) // so that the message is not stored
	raw.Send(codec.Unsubscribe{Token: 2}.Append(frames))
	wantEqual(t, "the first answer", rig.Expect(raw, codec.TypeOK, codec.ParseOK).Token, 2)
	raw.Send(codec.Ping{Token: 1}.Append(nil))
	wantRefusal(t, raw.AwaitError(), codec.CodeProtocol, "more than 16384 PINGs")
}
