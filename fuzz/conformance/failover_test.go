package conformance

import (
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// cutOff is the node that the others lose. For their clients that is a change of leader, and
// for its own a node that has frozen, or has no majority.
const cutOff = 2

func TestClientsOutlastTheLossOfANode(t *testing.T) {
	rig.OwnTransport(t)
	t.Parallel()
	c := startCluster(t, "")
	isolate, heal := func() { c.Network.Isolate(cutOff) }, func() {
		c.Network.Heal()
		c.Settle()
	}
	// The node is back before it has given up on what its clients have sent, as far as the machine's speed allows.
	play(t, c, map[string]func(*testing.T, *scene){
		"stale":    aFrozenNodeStoresNothingThatWasSentAgain,
		"replaced": aFrozenNodePublishesNoWillAgain,
	}, isolate, heal)
	play(t, c, map[string]func(*testing.T, *scene){
		"clean":  func(t *testing.T, s *scene) { aResendToANewLeaderCountsOnce(t, s, clean()) },
		"stored": func(t *testing.T, s *scene) { aResendToANewLeaderCountsOnce(t, s, lasting(s.names[0])) },
	}, func() { c.Network.Stall(cutOff, 0) }, isolate, heal)
	play(t, c, map[string]func(*testing.T, *scene){
		"moved": func(_ *testing.T, s *scene) {
			f := leaveInFlight(s, s.on(cutOff))
			s.await(1)
			f.finish(s, 0)
		},
		"lost":      theWillsOfALostNodeComeOnce,
		"unharmed":  aChangeOfLeaderIsNoReasonForAWill,
		"sharing":   aShareKeepsItsMessages,
		"streaming": cleanClientsNeedNoMajority,
	}, isolate, heal)
}

func aFrozenNodeStoresNothingThatWasSentAgain(t *testing.T, s *scene) {
	watcher, old, messages := s.on(0).subscriber(s.filter, 2), s.on(cutOff).begin(s.names[0]), s.messages(2, "x")
	s.await(1)
	old.Send(messages...)
	c := s.on(1).resume(s.names[0])
	c.Send(allAgain(messages)...)
	complete(t, c, messages)
	c.Disconnect()
	s.want(watcher, messages)
	s.await(1)
	old.UntilClosed()
	s.quiet(watcher, cutOff)

	c = s.on(cutOff).resume(s.names[0])
	c.Send(messages...) // which no receipt from the old connection may take for repeats
	complete(t, c, messages)
	s.want(watcher, messages)
}

func aFrozenNodePublishesNoWillAgain(_ *testing.T, s *scene) {
	watcher, old := s.on(0).subscriber(s.filter, 1), s.connectWilling(cutOff, "offline")
	s.await(1)
	for _, c := range old[:len(old)/2] {
		c.Close()
	}
	for i, name := range s.names {
		s.connectOneWilling(1, i, "offline").Publish(message(name, "online", 1))
	}
	s.want(watcher, s.messages(1, "offline", "online"))
	s.await(1)
	for _, c := range old[len(old)/2:] {
		c.UntilClosed()
	}
	s.quiet(watcher, cutOff)
}

// The leader stores the messages, and is lost before the publisher's node has heard so. The watcher has not acknowledged them either.
func aResendToANewLeaderCountsOnce(t *testing.T, s *scene, connect mq.Packet) {
	watcher, c, messages := s.on(1).begin(s.names[1]), s.on(0).connect(connect), s.messages(2, "0", "1", "2")
	watcher.Subscribe(s.filter, 2)
	s.await(1)
	c.Send(messages...)
	got := samePerTopic(t, next(watcher, mq.Publish, len(messages)), messages)
	s.await(1)
	complete(t, c, messages)
	for _, m := range got {
		watcher.Acknowledge(m)
	}
	s.quiet(watcher, 0)
}

func theWillsOfALostNodeComeOnce(t *testing.T, s *scene) {
	watcher, clients := s.on(0).subscriber(s.filter, 1), s.connectWilling(cutOff, "x")
	s.await(1)
	s.want(watcher, s.messages(1, "x"))
	s.await(1)
	for _, c := range clients { // or else they would count as gone, and never say otherwise
		wantDisconnect(t, c, busy)
	}
	s.quiet(watcher, cutOff)
}

func aChangeOfLeaderIsNoReasonForAWill(_ *testing.T, s *scene) {
	watcher, clients := s.on(0).subscriber(s.filter, 1), s.connectWilling(1, "x")
	s.await(2)
	s.quiet(watcher, 1)
	for _, c := range clients {
		c.Ping()
		c.Close()
	}
	s.want(watcher, s.messages(1, "x"))
	s.quiet(watcher, 1)
}

func aShareKeepsItsMessages(t *testing.T, s *scene) {
	member, messages := s.on(0).subscriber("$share/g/"+s.filter, 1, mq.ReceiveMaximum.Number(1)), s.messages(1, "0", "1")
	s.on(1).pipeline(messages)
	first := member.Expect(mq.Publish)
	s.await(2)
	member.Acknowledge(first)
	samePerTopic(t, append([]mq.Packet{first}, member.ReceiveMany(len(messages)-1)...), messages)
}

func cleanClientsNeedNoMajority(t *testing.T, s *scene) {
	b := s.on(cutOff)
	early := b.subscriber(s.filter, 0)
	s.await(1)
	wantRefused(t, b.dialer(), lasting(s.names[0]), unavailable)
	late, c, messages := b.subscriber(s.filter, 0), b.client(), s.messages(0, "0", "1")
	c.Send(messages...)
	s.want(early, messages)
	s.want(late, messages)
	wantReason(t, c.TryPublish(message(s.names[0], "refused", 1)), unspecified)
	s.await(1)
	s.on(0).begin(s.names[0])
	c.Ping()
}
