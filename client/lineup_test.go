package client_test

import (
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// The packets use up the broker's credit, so no later frame would bring a grant about.
func TestCreditIsGrantedForPacketsThatAreReadWhileOnlyNewsWaits(t *testing.T) {
	const count, packetsBytes = 8, 1 << 20
	s, ctx := newScript(t, client.OnLoss(func(client.Loss) {})), rig.Context(t)
	began, resume := make(chan int), make(chan struct{})
	subscribed := aside(func() error {
		_, err := s.Client.Subscribe(ctx, "a", func(m *client.Message) error {
			began <- rig.Number(m.Data)
			<-resume
			time.Sleep(5 * time.Millisecond) // which is slow enough for a lineup
			return nil
		})
		return err
	})
	s.admit()
	rig.Check(t, receive(t, subscribed))

	id, a := s.subscription.Subscription, s.subscription.Pattern
	messages := codec.Origin{Subscription: id, ID: 1 << 63}.Append(nil)
	for n := range count {
		messages = codec.AppendBare(messages, codec.DefaultClass, a, rig.Numbered(n, 8))
	}
	s.Send(codec.Loss{Subscription: id, Dropped: 1}.Append(messages))
	s.sync()
	for receive(t, began) < count-1 {
		resume <- struct{}{}
	}

	// The last message has left the lineup, and the news of the loss is still there.
	large := codec.Envelope{Address: a, Class: codec.DefaultClass, Split: true, BodyBytes: 2 * packetsBytes}
	packets := codec.AppendPackets(large.Append(nil), 0, 0, make([]byte, packetsBytes), codec.DefaultPacketBytes)
	s.Send(packets)
	s.sync()
	close(resume)
	for credit := (codec.Credit{}); credit.Limit() <= uint64(len(messages)+len(packets)); {
		credit = rig.Expect(s.Raw, codec.TypeCredit, codec.ParseCredit)
	}
}
