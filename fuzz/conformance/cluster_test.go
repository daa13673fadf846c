package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// The cluster grows out of a single broker, whose sessions are among its scenes.
func TestClientsMoveBetweenNodes(t *testing.T) {
	rig.Alone(t, "it starts its own cluster")
	single := start(t, mq.V5, onDisk(t))
	inherited := leaveInFlight(newScene(t, "inherited"), single)
	heir := newScene(t, "heir")
	for _, name := range heir.names {
		drop(t, single.connect(willing(lasting(name), message(name, "will", 1, mq.WillDelay.Number(1000)))))
	}
	single.Stop()

	play(t, startCluster(t, single.Config.Store.Dir), map[string]func(*testing.T, *scene){
		"inherited": func(_ *testing.T, s *scene) { inherited.finish(s, 1) },
		"heir": func(_ *testing.T, s *scene) {
			watcher := s.on(1).subscriber(s.filter, 1)
			for _, name := range s.names {
				s.on(2).connect(mq.Packet{ClientID: name, Clean: true})
			}
			s.want(watcher, s.messages(1, "will"))
			s.quiet(watcher, 0)
		},
		"resumed":  func(_ *testing.T, s *scene) { leaveInFlight(s, s.on(0)).finish(s, 1) },
		"takeover": aWillComesBeforeTheMessagesOfTheNextConnection,
		"crowd":    oneOfManyStays,
		"wills":    willsWaitAndAreWithdrawn,
		"retained": retainedValuesFollowTheSuback,
		"shared":   aShareSpansTheNodes,
		"expiring": sessionsExpire,
	})
}

// inFlight is a session in the middle of exchanges of each kind.
type inFlight struct{ unreleased, unacknowledged, received []mq.Packet }

// leaveInFlight leaves its connection open.
func leaveInFlight(s *scene, b *broker) (f inFlight) {
	b.leave(s.names[1], "echo/"+s.filter, 2)
	c := b.begin(s.names[0])
	c.Subscribe(s.filter, 2)
	for _, m := range s.messages(2, "unreleased") {
		m.Topic = "echo/" + m.Topic
		c.Ask(m, mq.Pubrec)
		f.unreleased = append(f.unreleased, m)
	}
	messages := slices.Concat(s.messages(2, "received", "two"), s.messages(1, "one"))
	b.publish(messages...)
	got := samePerTopic(s.t, next(c, mq.Publish, len(messages)), messages)
	f.received, f.unacknowledged = got[:len(s.names)], got[len(s.names):]
	for _, m := range f.received {
		c.Ask(mq.Packet{Type: mq.Pubrec, ID: m.ID}, mq.Pubrel)
	}
	return f
}

// finish takes the session up on a node, where all must go on as if nothing had happened.
func (f inFlight) finish(s *scene, node int) {
	t, c := s.t, s.on(node).resume(s.names[0])
	released := next(c, mq.Pubrel, len(f.received))
	equalLists(t, "the IDs of the PUBRELs", sortedIDs(released), sortedIDs(f.received))
	for i, m := range samePerTopic(t, next(c, mq.Publish, len(f.unacknowledged)), allAgain(f.unacknowledged)) {
		equal(t, "the packet ID of "+m.String(), m.ID, f.unacknowledged[i].ID)
		c.Acknowledge(m)
	}
	for _, m := range released {
		c.Send(mq.Packet{Type: mq.Pubcomp, ID: m.ID})
	}
	c.Send(allAgain(f.unreleased)...)
	complete(t, c, f.unreleased)
	s.quiet(c, node)

	c.Send(f.unreleased...) // which are new messages by now
	complete(t, c, f.unreleased)
	watcher := s.on(node).resume(s.names[1])
	got := watcher.ReceiveMany(2 * len(f.unreleased))
	for i := range got {
		got[i].Dup = false // as all may be that was stored before a change of leader
	}
	samePerTopic(t, got, slices.Repeat(f.unreleased, 2))
	quiet(t, watcher)
}

func sortedIDs(packets []mq.Packet) (ids []uint16) {
	for _, p := range packets {
		ids = append(ids, p.ID)
	}
	slices.Sort(ids)
	return ids
}

func aWillComesBeforeTheMessagesOfTheNextConnection(t *testing.T, s *scene) {
	watcher, old := s.on(0).subscriber(s.filter, 1), s.connectWilling(0, "offline")
	for node := range 3 {
		for i := range s.names {
			c := s.connectOneWilling((node+1)%3, i, "offline")
			c.Publish(message(s.names[i], "online", 1))
			wantDisconnect(t, old[i], takenOver)
			old[i] = c
		}
		s.want(watcher, s.messages(1, "offline", "online"))
	}
	s.quiet(watcher, 2)
}

func oneOfManyStays(t *testing.T, s *scene) {
	for _, connect := range []mq.Packet{lasting(s.names[0]), {Type: mq.Connect, ClientID: s.names[1], Clean: true}} {
		var clients []*mq.Client
		for n := range 12 {
			clients = append(clients, s.on(n%3).dialer().Dial(t))
		}
		for _, c := range clients {
			c.Send(connect)
		}
		for _, c := range clients {
			c.Expect(mq.Connack)
		}
		rig.Until(t, "at most one answers", func() bool {
			clients = slices.DeleteFunc(clients, func(c *mq.Client) bool {
				_, _ = c.Write(mq.Packet{Type: mq.Pingreq}.Encode(mq.V5)) // most are closed
				p, err := c.Read()
				return err != nil || p.Type != mq.Pingresp
			})
			return len(clients) <= 1
		})
		equal(t, "the connections that answer", len(clients), 1)
		quiet(t, clients[0])
	}
}

func willsWaitAndAreWithdrawn(t *testing.T, s *scene) {
	watcher := s.on(0).subscriber(s.filter, 1)
	for _, c := range s.connectWilling(1, "withdrawn") {
		c.Disconnect()
	}
	for _, name := range s.names {
		drop(t, s.on(1).connect(willing(lasting(name), message(name, "cancelled", 1, mq.WillDelay.Number(1000)))))
		disconnectWith(t, s.on(2).resume(name), 0, mq.SessionExpiry.Number(0)) // which would make it due
	}
	left := time.Now()
	for _, name := range s.names {
		s.on(1).connect(willing(lasting(name), message(name, "delayed", 1, mq.WillDelay.Number(1)))).Close()
	}
	s.want(watcher, s.messages(1, "delayed"))
	notBefore(t, "the wills came", left, time.Second)
	for _, c := range s.connectWilling(2, "at once") {
		c.Close()
	}
	s.want(watcher, s.messages(1, "at once"))
	s.quiet(watcher, 1)
}

func retainedValuesFollowTheSuback(_ *testing.T, s *scene) {
	values := s.messages(1, "old", "new")
	for i := range values {
		values[i].Retain = true
	}
	s.on(0).pipeline(values)
	for node, connect := range []mq.Packet{clean(), lasting(s.names[0]), lasting(s.names[1])} {
		c := s.on(node).connect(connect)
		c.Subscribe(s.filter, 1)
		s.want(c, values[len(s.names):])
		s.quiet(c, node)
		c.Disconnect()
	}
}

// A member that takes one message and no more leaves the rest to a member on another node, and that one too when it fails.
func aShareSpansTheNodes(t *testing.T, s *scene) {
	stuck := s.on(0).subscriber("$share/g/"+s.filter, 1, mq.ReceiveMaximum.Number(1))
	messages := s.messages(1, "x")
	s.on(2).pipeline(messages)
	stuck.Expect(mq.Publish)
	other := s.on(1).client(mq.ReceiveMaximum.Number(1))
	other.Send(subscribe(mq.Filter{Topic: "$share/g/" + s.filter, QoS: 1}))
	first := messageAnd(t, other, mq.Suback)
	stuck.Close()
	samePerTopic(t, append(other.ReceiveMany(len(messages)-1), first), messages)
	s.quiet(other, 0)
}

func sessionsExpire(_ *testing.T, s *scene) {
	for i, name := range s.names {
		c := s.on(i % 3).connect(expiring(name, 1))
		c.Subscribe(s.filter, 1)
		c.Disconnect()
	}
	s.awaitNoSession(0)
	s.on(1).begin(s.names[0])
}
