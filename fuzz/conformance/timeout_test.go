package conformance

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func keeping(seconds uint16, connect mq.Packet) mq.Packet {
	connect.Keepalive = seconds
	return connect
}

// [MQTT-3.1.2-22] [MQTT-3.2.2-22] [v3 MQTT-3.1.2-24]
func TestASilentClientIsClosedAsIfItHadFailed(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		without, since := b.subscriber("will", 1), time.Now()
		c := b.connect(keeping(1, willing(clean(), message("will", "x", 1))))
		wantDisconnect(t, c, keepaliveTimeout)
		notBefore(t, "it was closed", since, 1500*time.Millisecond)
		want(t, without, message("will", "x", 1))
	})
}

func TestWhatTheBrokerSendsKeepsNobodyAlive(t *testing.T) {
	b := startV5(t)
	publisher, c := b.client(), b.dialer().Dial(t)
	c.Send(keeping(1, clean()), subscribe(mq.Filter{Topic: "a"}))
	c.Expect(mq.Connack)
	c.Expect(mq.Suback)
	for range 600 {
		publisher.Publish(message("a", "x", 0))
		if p, err := c.Read(); err != nil || p.Type != mq.Publish {
			wantReason(t, p, keepaliveTimeout)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatal("it is still connected")
}

// [MQTT-3.12.4-1] [v3 MQTT-3.12.4-1]
func TestAnyPacketKeepsAClientAlive(t *testing.T) {
	b := startV5(t)
	pinging, publishing := b.speaking(mq.V311).connect(keeping(2, clean())), b.connect(keeping(2, clean()))
	for since := time.Now(); time.Since(since) < 4500*time.Millisecond; time.Sleep(100 * time.Millisecond) {
		pinging.Ping()
		publishing.Publish(message("a", "x", 0))
	}
	publishing.Ping()
}

// [MQTT-3.2.2-21]
func TestServerKeepAlive(t *testing.T) {
	b := start(t, mq.V5, engine.Config{MQTT: engine.MQTTConfig{MaxKeepalive: 2 * time.Second}})
	old := []*mq.Client{b.speaking(mq.V311).client(), b.speaking(mq.V311).connect(keeping(600, clean()))}
	for _, asked := range []uint16{1, 2} {
		wantNoProperty(t, b.connect(keeping(asked, clean())).Connack, mq.ServerKeepalive)
	}
	since := time.Now()
	for _, c := range []*mq.Client{b.client(), b.connect(keeping(600, clean()))} {
		wantProperty(t, c.Connack, mq.ServerKeepalive.Number(2))
		wantDisconnect(t, c, keepaliveTimeout)
		notBefore(t, "it was closed", since, 3*time.Second)
	}
	for _, c := range old {
		c.Ping()
	}
}

func TestConnectMustComeInTenSeconds(t *testing.T) {
	b, since := launch(t, mq.V5, engine.Config{}), time.Now()
	idle := b.client()
	silent, halfway, upgraded := b.dialer().Dial(t), b.dialer().Dial(t), b.webSocket().Dial(t)
	notUpgraded := mq.Dialer{Addr: b.WebSocketAddr()}.Dial(t)
	halfway.SendBytes(clean().Encode(mq.V5)[:10])
	var waiting sync.WaitGroup
	for i, c := range []*mq.Client{silent, halfway, upgraded, notUpgraded} {
		waiting.Go(func() {
			p, err := c.Read()
			if took := time.Since(since); err == nil || errors.Is(err, os.ErrDeadlineExceeded) || took < 9900*time.Millisecond {
				t.Errorf("client %d got %v, %v after %v, want the end of its connection", i, p, err, took)
			}
		})
	}
	t.Parallel() // only now, so that the time runs while it waits for its turn
	waiting.Wait()
	idle.Ping()
}

func TestAPacketThatStopsHalfWayTimesOut(t *testing.T) {
	const timeout = 300 * time.Millisecond
	bothWith(t, engine.Config{UnfinishedTimeout: timeout}, func(t *testing.T, b *broker) {
		watcher := b.subscriber("a", 1)
		for _, m := range []mq.Packet{ofSize(100, 0), ofSize(100_000, 0), withID(1, ofSize(100_000, 1))} {
			c, packet, since := b.client(), m.Encode(b.version), time.Now()
			c.SendBytes(packet[:len(packet)/2])
			c.UntilClosed()
			notBefore(t, "it was closed", since, timeout-10*time.Millisecond)
		}
		quiet(t, watcher)
	})
}
