package rig

import (
	"cmp"
	"iter"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/engine"
)

// With GANNET_TEST_NODES=3, each Broker and Site is the first of three nodes, and connections to it go to
// each of them in turn. One suite of tests thus holds a cluster to the behaviour of a single broker.

// Nodes returns how many each broker of this run has.
func Nodes(t testing.TB) int {
	nodes, err := strconv.Atoi(cmp.Or(os.Getenv("GANNET_TEST_NODES"), "1"))
	Check(t, err)
	return nodes
}

// Alone is the first call of a test that is about one broker's own figures, files or order, and says which.
func Alone(t testing.TB, why string) {
	if t.Helper(); Nodes(t) > 1 {
		t.Skip("it is for a single broker: " + why)
	}
}

// ensembles has the *Cluster behind each address of its first node.
var ensembles sync.Map

type ensemble struct {
	*Cluster
	turns  atomic.Int32
	pinned atomic.Bool
}

// Pin sends all later connections to the first node, for a test of what each node has to itself.
func Pin(b *engine.Broker) {
	if found, ok := ensembles.Load(b.Addr()); ok {
		found.(*ensemble).pinned.Store(true)
	}
}

func newEnsemble(t testing.TB, config engine.Config) *Site {
	t.Helper()
	config.Store.Transient, config.Cluster.Partitions = false, Nodes(t)
	s := &ensemble{Cluster: newCluster(t, nil, Nodes(t), config)}
	first := s.Nodes[0]
	whole := &Site{Broker: first.Broker, Config: first.Config, t: t, ensemble: s}
	for _, address := range addressesOf(first.Broker) {
		ensembles.Store(address, s)
		t.Cleanup(func() { ensembles.CompareAndDelete(address, s) })
	}
	return whole
}

func addressesOf(b *engine.Broker) []string {
	return []string{b.Addr(), b.MQTTAddr(), b.WebSocketAddr()}
}

// start starts all nodes, with the settings of a site but for their own addresses and directories.
func (s *ensemble) start(config engine.Config) *engine.Broker {
	for i, node := range s.Nodes {
		own := config
		if i > 0 {
			own.Listen, own.MQTT.Listen, own.MQTT.WebSocket = node.Addr(), node.MQTTAddr(), node.WebSocketAddr()
			own.Cluster, own.Store.Dir = node.Config.Cluster, node.Config.Store.Dir
		}
		node.Config = own
		s.Start(i)
	}
	s.Settle()
	return s.Nodes[0].Broker
}

func (s *ensemble) stop() {
	var stopping sync.WaitGroup
	for _, node := range s.Nodes {
		stopping.Go(func() { _ = node.Close() }) // at once, so that clients have no other node to turn to
	}
	stopping.Wait()
	for _, node := range s.Running() {
		s.Stop(node)
	}
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// Next returns an address or a URL as it is for the node whose turn it is.
func Next(url string) string {
	return loopback.ReplaceAllStringFunc(url, func(address string) string {
		found, ok := ensembles.Load(address)
		if !ok || found.(*ensemble).pinned.Load() {
			return address
		}
		s := found.(*ensemble)
		node := s.Nodes[int(s.turns.Add(1))%len(s.Nodes)]
		return addressesOf(node.Broker)[slices.Index(addressesOf(s.Nodes[0].Broker), address)]
	})
}

// NodesOf yields the nodes behind all of a test's brokers.
func NodesOf(t testing.TB) iter.Seq[*engine.Broker] {
	return func(yield func(*engine.Broker) bool) {
		ensembles.Range(func(address, found any) bool {
			s := found.(*ensemble)
			isOwn := address == s.Nodes[0].Config.Listen && strings.HasPrefix(t.Name()+"/", s.t.Name()+"/")
			return !isOwn || !slices.ContainsFunc(s.Nodes, func(node *Site) bool { return !yield(node.Broker) })
		})
	}
}

// Stats returns those of a broker, or the sums over its nodes.
func Stats(b *engine.Broker) engine.Stats {
	found, ok := ensembles.Load(b.Addr())
	if !ok {
		return b.Stats()
	}
	var sum engine.Stats
	for _, node := range found.(*ensemble).Nodes {
		total, own := reflect.ValueOf(&sum).Elem(), reflect.ValueOf(node.Stats())
		for i := range total.NumField() {
			if field := total.Field(i); field.CanInt() {
				field.SetInt(field.Int() + own.Field(i).Int())
			} else {
				field.SetUint(field.Uint() + own.Field(i).Uint())
			}
		}
	}
	return sum
}
