//go:build system

package faults

import (
	"encoding/json/v2"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

var (
	mqttFlags    = []string{"--mqtt", "127.0.0.1:0", "--mqtt-ws", "127.0.0.1:0"}
	mqttVersions = []mqtttest.Version{mqtttest.V311, mqtttest.V5}
)

// serveMQTT is serve with the MQTT ports open.
func serveMQTT(t *testing.T, flags ...string) (broker *process, address string) {
	t.Helper()
	return serve(t, append(flags, mqttFlags...)...)
}

var mqttAddresses = regexp.MustCompile(`\bmqtt=(\S+) .*\bmqtt_ws=(\S+)`)

// mqtt returns a dialer for a broker that is ready.
func (p *process) mqtt(v mqtttest.Version) mqtttest.Dialer {
	return mqtttest.Dialer{Addr: mqttAddresses.FindStringSubmatch(p.log())[1], Version: v}
}

func (p *process) webSocket() mqtttest.Dialer {
	return mqtttest.Dialer{Addr: mqttAddresses.FindStringSubmatch(p.log())[2], Version: mqtttest.V5, WebSocket: true}
}

// narrow keeps the kernel from hiding that a client does not read.
func narrow(d mqtttest.Dialer) mqtttest.Dialer {
	d.ReceiveBufferBytes = 64 * kib
	return d
}

// cleanSession is the CONNECT of a session that ends with its connection.
var cleanSession = mqtttest.Packet{Type: mqtttest.Connect, Clean: true}

// storedSession is the CONNECT of a session that never ends.
func storedSession(id string) mqtttest.Packet {
	return mqtttest.Packet{Type: mqtttest.Connect, ClientID: id, Properties: mqtttest.Properties{mqtttest.SessionExpiry.Number(math.MaxUint32)}}
}

// numbered returns message n, under an ID that follows from that.
func numbered(topic string, qos byte, n, size int) mqtttest.Packet {
	return mqtttest.Packet{Type: mqtttest.Publish, Topic: topic, QoS: qos, ID: packetID(n), Payload: rig.Numbered(n, size)}
}

func packetID(n int) uint16 { return uint16(n%math.MaxUint16 + 1) }

// checkServesMQTT checks that new clients, MQTT and native, can connect and exchange messages.
func checkServesMQTT(t *testing.T, broker *process, address string) {
	t.Helper()
	publisher, subscriber := broker.mqtt(mqtttest.V311).Connect(t, cleanSession), broker.mqtt(mqtttest.V5).Connect(t, cleanSession)
	subscriber.Subscribe("newcomers", 2)
	for qos := range byte(3) {
		publisher.Publish(numbered("newcomers", qos, int(qos), kib))
		if p := subscriber.Receive(); p.QoS != qos || !isNumbered(p.Payload) || rig.Number(p.Payload) != int(qos) {
			t.Fatalf("got %v, want message %d", p, qos)
		}
	}
	publisher.Disconnect()
	subscriber.Disconnect()
	checkServes(t, address)
}

const lossTopic = "$gannet/loss"

// mqttIdler is a subscriber that reads only when it is told to, and is told of its losses.
type mqttIdler struct {
	*mqtttest.Client
	t      testing.TB
	filter string
	// first is the number of the first message after it subscribed, from which it counts.
	first   int
	numbers []int
	dropped uint64
}

func newMQTTIdler(t *testing.T, d mqtttest.Dialer, filter string, qos byte) *mqttIdler {
	t.Helper()
	return idleOn(t, narrow(d).Connect(t, cleanSession), filter, qos)
}

func idleOn(t testing.TB, c *mqtttest.Client, filter string, qos byte) *mqttIdler {
	t.Helper()
	v := &mqttIdler{Client: c, t: t, filter: filter}
	v.Subscribe(lossTopic, 0)
	v.Subscribe(filter, qos)
	return v
}

// account reads until each message has either come or been reported lost, and checks that none is both.
func (v *mqttIdler) account(published int) {
	v.t.Helper()
	for len(v.numbers)+int(v.dropped) < published {
		v.note(v.Receive())
	}
	v.Ping()
	checkAccounted(v.t, v.numbers, v.dropped, published)
}

func (v *mqttIdler) note(p mqtttest.Packet) {
	v.t.Helper()
	if p.Topic != lossTopic {
		if !isNumbered(p.Payload) {
			v.t.Fatalf("%v is not one that was published", p)
		}
		v.numbers = append(v.numbers, rig.Number(p.Payload)-v.first)
		return
	}
	var loss struct {
		Filter  string `json:"filter"`
		Dropped uint64 `json:"dropped"`
		Expired uint64 `json:"expired"`
	}
	if err := json.Unmarshal(p.Payload, &loss); err != nil || loss.Filter != v.filter || loss.Expired > 0 {
		v.t.Fatalf("the loss is reported as %s (%v), want only drops for %q", p.Payload, err, v.filter)
	}
	v.dropped += loss.Dropped
}

// An mqttIdler is freezable. To the broker, a client that does not read is the same as one that is stopped.
func (*mqttIdler) freeze()        {}
func (*mqttIdler) thaw()          {}
func (v *mqttIdler) lost() uint64 { return v.dropped }

func (v *mqttIdler) awaitExactLoss(published int) {
	v.t.Helper()
	v.account(published)
	if v.t.Logf("the frozen subscriber lost %d of %d messages", v.dropped, published); v.dropped == 0 {
		v.t.Fatal("want some loss")
	}
}

// subscribeMQTTTally reads at QoS 0 until the connection ends.
func subscribeMQTTTally(t *testing.T, d mqtttest.Dialer, filter string) *tally {
	t.Helper()
	c, ta := d.Connect(t, cleanSession), newTally()
	c.Subscribe(filter, 0)
	go func() {
		for p, err := c.Read(); err == nil && p.Type == mqtttest.Publish; p, err = c.Read() {
			ta.note(p.Payload)
		}
	}()
	return ta
}

// isBroken is true of the errors of a connection that the broker has ended, or did not take.
func isBroken(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, syscall.ECONNREFUSED},
		func(cause error) bool { return errors.Is(err, cause) })
}
