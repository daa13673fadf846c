package conformance

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// A cluster takes long to start, and longer to get over a fault. So many tests go through each fault together, as scenes.

// startCluster starts three nodes, each of which leads one partition. The first has a directory, unless that is "".
func startCluster(t *testing.T, dir string) *rig.Cluster {
	t.Helper()
	return rig.NewNetwork(t, 1).NewCluster(3, engine.Config{
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})), Loops: 2,
		Store: engine.StoreConfig{Dir: dir}, MQTT: engine.MQTTConfig{Listen: "127.0.0.1:0"}, Cluster: engine.ClusterConfig{Partitions: 3},
	})
}

// scene is a subtest on a cluster.
type scene struct {
	t       *testing.T
	cluster *rig.Cluster
	// names has topics and client IDs of its own, enough for some to be in each partition, and filter matches them.
	names  []string
	filter string
	// steps is those that it has yet to wait for.
	steps []*step
}

func newScene(t *testing.T, name string) *scene {
	s := &scene{t: t, filter: name + "/+"}
	for n := range 12 {
		s.names = append(s.names, name+"/"+strconv.Itoa(n))
	}
	return s
}

// step is something that happens to the cluster once all scenes are ready for it.
type step struct {
	ready sync.WaitGroup
	taken chan struct{}
}

// play runs scenes side by side, through some events.
func play(t *testing.T, cluster *rig.Cluster, scenes map[string]func(*testing.T, *scene), events ...func()) {
	var (
		playing sync.WaitGroup
		steps   []*step
	)
	defer playing.Wait()
	for i := range events {
		steps = append(steps, &step{taken: make(chan struct{})})
		steps[i].ready.Add(len(scenes))
	}
	for name, test := range scenes {
		s := newScene(t, name)
		s.cluster, s.steps = cluster, steps
		playing.Go(func() {
			t.Run(name, func(t *testing.T) {
				s.t = t
				test(t, s)
			})
			for _, left := range s.steps {
				left.ready.Done()
			}
		})
	}
	for i, event := range events {
		steps[i].ready.Wait()
		func() {
			defer close(steps[i].taken)
			event()
		}()
	}
}

// await waits until so many more events have happened.
func (s *scene) await(events int) {
	for range events {
		next := s.steps[0]
		s.steps = s.steps[1:]
		next.ready.Done()
		<-next.taken
	}
}

// on returns a node as clients of MQTT 5 see it.
func (s *scene) on(node int) *broker {
	return &broker{Site: s.cluster.Nodes[node], t: s.t, version: mq.V5}
}

// messages returns one for each of its topics and each of some payloads, with packet IDs that count from 1.
func (s *scene) messages(qos byte, payloads ...string) (messages []mq.Packet) {
	for _, payload := range payloads {
		for _, topic := range s.names {
			messages = append(messages, withID(uint16(len(messages)+1), message(topic, payload, qos)))
		}
	}
	return messages
}

// want receives and acknowledges just these messages, in the order of each topic.
func (s *scene) want(c *mq.Client, messages []mq.Packet) {
	s.t.Helper()
	samePerTopic(s.t, c.ReceiveMany(len(messages)), messages)
}

// quiet shows that a subscriber to its filter has nothing coming from a node: a mark on each topic is next.
func (s *scene) quiet(c *mq.Client, from int) {
	s.t.Helper()
	marks := s.messages(1, "mark")
	s.on(from).pipeline(marks)
	s.want(c, marks)
}

// connectOneWilling connects the client of a name, with a will on that topic. Every other has a lasting session.
func (s *scene) connectOneWilling(node, place int, payload string) *mq.Client {
	s.t.Helper()
	name := s.names[place]
	connect := mq.Packet{ClientID: name, Clean: true}
	if place%2 == 0 {
		connect = lasting(name)
	}
	return s.on(node).connect(willing(connect, message(name, payload, 1)))
}

// connectWilling does so for each name.
func (s *scene) connectWilling(node int, payload string) (clients []*mq.Client) {
	s.t.Helper()
	for i := range s.names {
		clients = append(clients, s.connectOneWilling(node, i, payload))
	}
	return clients
}

// complete takes a publisher's steps for messages at QoS 2 that it has sent.
func complete(t *testing.T, c *mq.Client, messages []mq.Packet) {
	t.Helper()
	for _, ack := range next(c, mq.Pubrec, len(messages)) {
		equal(t, "the code of "+ack.String(), ack.Code, 0)
		c.Send(mq.Packet{Type: mq.Pubrel, ID: ack.ID})
	}
	for _, ack := range next(c, mq.Pubcomp, len(messages)) {
		equal(t, "the code of "+ack.String(), ack.Code, 0)
	}
}

// awaitNoSession waits until none of its own is stored in any partition.
func (s *scene) awaitNoSession(node int) {
	s.t.Helper()
	s.on(node).awaitDurables("its sessions have ended", func(list []client.DurableInfo) bool {
		return !slices.ContainsFunc(list, func(d client.DurableInfo) bool { return strings.Contains(d.Name, strings.TrimSuffix(s.filter, "+")) })
	})
}
