package conformance

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// [MQTT-6.0.0-4] [v3 MQTT-6.0.0-4]
func TestWebSocketOnAnyPath(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		d := b.webSocket()
		for _, d.Path = range []string{"/", "/mqtt", "/a/b?c=d"} {
			c := d.Connect(t, clean())
			equal(t, "the subprotocol", c.WebSocket.Subprotocol(), "mqtt")
			quiet(t, c)
		}
		exchange(t, d.Connect(t, lasting("s")), b.client())
	})
}

// [MQTT-6.0.0-2] [v3 MQTT-6.0.0-2]
func TestPacketsNeedNotLineUpWithFrames(t *testing.T) {
	// A client must mask its frames, and may with zeros.
	frame := func(first byte, payload []byte) []byte {
		return append([]byte{first, 0x80 | byte(len(payload)), 0, 0, 0, 0}, payload...)
	}
	both(t, func(t *testing.T, b *broker) {
		watcher, messages := b.subscriber("a", 0), numbered("a", 30, 0)
		session := func() []byte { return encode(b.version, append([]mq.Packet{clean()}, messages...)...) }
		for _, size := range []int{1, 7, 10_000} {
			c := b.webSocket().Dial(t)
			for piece := range slices.Chunk(session(), size) {
				c.SendBytes(piece)
				c.SendBytes(nil)
			}
			want(t, watcher, messages...)
		}

		c, pongs := b.webSocket().Dial(t), 0
		c.WebSocket.SetPongHandler(func(string) error { pongs++; return nil })
		fragments := frame(0x02, nil)
		pieces := slices.Collect(slices.Chunk(session(), 50))
		for _, piece := range pieces {
			fragments = slices.Concat(fragments, frame(0x00, piece), frame(0x89, []byte("ping")))
		}
		dribble(t, c.Conn, append(fragments, frame(0x80, nil)...))
		want(t, watcher, messages...)
		c.Expect(mq.Connack)
		c.Ping()
		if pongs == 0 {
			t.Error("no ping between the fragments was answered")
		}
	})
}

// [MQTT-6.0.0-1] [v3 MQTT-6.0.0-1]
func TestATextFrameOrACloseFrameEndsTheConnection(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("#", 0)
		for _, end := range []func(*websocket.Conn) error{
			func(ws *websocket.Conn) error {
				return ws.WriteMessage(websocket.TextMessage, message("a", "x", 0).Encode(b.version))
			},
			func(ws *websocket.Conn) error {
				return ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""), time.Time{})
			},
		} {
			c := b.webSocket().Connect(t, willing(clean(), message("will", "x", 0)))
			rig.Check(t, end(c.WebSocket))
			c.UntilClosed()
			want(t, watcher, message("will", "x", 0))
		}
		quiet(t, watcher)
	})
}

func TestARefusalReachesAWebSocketClient(t *testing.T) {
	b := startV5(t)
	wantRefused(t, b.webSocket(), clean(mq.AuthMethod.Text("x")), badAuthentication)
	c := b.webSocket().Connect(t, clean())
	c.Send(message("#", "x", 0))
	wantDisconnect(t, c, protocolError)
}

// visit is a request for a host, or for the broker's address, from a page of some origin. Both are only headers.
type visit struct {
	origin, host string
	admitted     bool
}

func checkVisits(t *testing.T, d mq.Dialer, visits ...visit) {
	t.Helper()
	for _, v := range visits {
		if d.Header = (http.Header{"Origin": {v.origin}}); v.host != "" {
			d.Header.Set("Host", v.host)
		}
		if _, err := d.TryDial(t); v.admitted && err != nil || !v.admitted && !errors.Is(err, mq.StatusError(http.StatusForbidden)) {
			t.Errorf("%+v: got %v", v, err)
		}
	}
}

func TestOnlySomeWebPagesMayConnect(t *testing.T) {
	t.Parallel()
	foreign := visit{"https://foreign.example", "", false}
	ownName := func(admitted bool) visit { return visit{"http://broker.example:3000", "broker.example:8083", admitted} }
	t.Run("by default", func(t *testing.T) {
		b := startV5(t)
		checkVisits(t, b.webSocket(), foreign, ownName(false),
			visit{"http://localhost:3000", "", true}, visit{"https://127.0.0.1", "", true}, visit{"http://[::1]:8080", "", true},
			visit{"http://192.0.2.7", "192.0.2.7:8083", true}, visit{"http://192.0.2.7", "", false}, visit{"null", "", false},
			visit{"http://localhost.foreign.example", "", false}, visit{"http://127.0.0.1.foreign.example", "", false})
		b.addUser("root")
		checkVisits(t, b.webSocket(), foreign, ownName(true))
	})
	t.Run("listed", func(t *testing.T) {
		b := start(t, mq.V5, engine.Config{MQTT: engine.MQTTConfig{Origins: []string{"https://app.example.com"}}})
		checkVisits(t, b.webSocket(), foreign, visit{"https://app.example.com", "", true}, visit{"http://localhost", "", true},
			visit{"http://app.example.com", "", false}, visit{"https://app.example.com:444", "", false}, visit{"https://app.example.com.foreign.example", "", false})
	})
	t.Run("all", func(t *testing.T) {
		b := start(t, mq.V5, engine.Config{MQTT: engine.MQTTConfig{Origins: []string{"*"}}})
		checkVisits(t, b.webSocket(), visit{foreign.origin, "", true})
	})
	t.Run("with TLS", func(t *testing.T) {
		authority := rig.NewAuthority(t)
		checkVisits(t, start(t, mq.V5, engine.Config{TLS: authority.Broker()}).secure(authority, "")[1], foreign, ownName(true))
	})
}

// [MQTT-3.1.2-22]
func TestWebSocketPingsKeepNobodyAlive(t *testing.T) {
	c := startV5(t).webSocket().Connect(t, keeping(1, clean()))
	var pinging sync.WaitGroup
	defer pinging.Wait()
	defer c.Close()
	pinging.Go(func() {
		for c.WebSocket.WriteControl(websocket.PingMessage, nil, time.Time{}) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	})
	wantReason(t, c.Expect(mq.Disconnect), keepaliveTimeout)
}
