package conformance

import (
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// broker is one with three loops, whose clients speak one version.
type broker struct {
	*rig.Site
	t       *testing.T
	version mq.Version
	logFile string
	// user is whom its clients log in as, or "".
	user string
}

// start makes the test parallel, and launches its broker.
func start(t *testing.T, v mq.Version, config engine.Config) *broker {
	t.Helper()
	t.Parallel()
	return launch(t, v, config)
}

// launch starts a broker, whose store is transient unless it has a directory.
func launch(t *testing.T, v mq.Version, config engine.Config) *broker {
	t.Helper()
	rig.OwnTransport(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Check(t, err)
	b := &broker{t: t, version: v, logFile: log.Name()}
	t.Cleanup(func() {
		if rig.Check(t, log.Close()); t.Failed() {
			t.Logf("the broker's log:\n%.4000s", b.log())
		}
	})
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	config.Store.Transient = config.Store.Dir == ""
	config.MQTT.Listen, config.MQTT.WebSocket = "127.0.0.1:0", "127.0.0.1:0"
	b.Site = rig.NewSite(t, config)
	return b
}

// startV5 is start for a test of MQTT 5 with the default settings.
func startV5(t *testing.T) *broker {
	t.Helper()
	return start(t, mq.V5, engine.Config{})
}

func onDisk(t *testing.T) engine.Config {
	return engine.Config{Store: engine.StoreConfig{Dir: t.TempDir()}}
}

// inBothVersions runs a test for each.
func inBothVersions(t *testing.T, test func(*testing.T, mq.Version)) {
	t.Parallel()
	for _, v := range []mq.Version{mq.V311, mq.V5} {
		t.Run(v.String(), func(t *testing.T) { test(t, v) })
	}
}

// bothWith runs a test for each version, on a broker of its own.
func bothWith(t *testing.T, config engine.Config, test func(*testing.T, *broker)) {
	inBothVersions(t, func(t *testing.T, v mq.Version) { test(t, start(t, v, config)) })
}

func both(t *testing.T, test func(*testing.T, *broker)) { bothWith(t, engine.Config{}, test) }

// run is a subtest on the same broker.
func (b *broker) run(name string, test func(*testing.T, *broker)) {
	b.t.Run(name, func(t *testing.T) {
		sub := *b
		sub.t = t
		test(t, &sub)
	})
}

// speaking returns the broker as clients of a version see it.
func (b broker) speaking(v mq.Version) *broker {
	b.version = v
	return &b
}

// as returns the broker as a user sees it. The name may have a namespace in front.
func (b broker) as(user string) *broker {
	b.user = user
	return &b
}

func (b *broker) dialer() mq.Dialer { return mq.Dialer{Addr: b.MQTTAddr(), Version: b.version} }

func (b *broker) webSocket() mq.Dialer {
	return mq.Dialer{Addr: b.WebSocketAddr(), Version: b.version, WebSocket: true}
}

// login adds the user's name and password to a CONNECT.
func (b *broker) login(connect mq.Packet) mq.Packet {
	if connect.User = b.user; b.user != "" && !strings.HasSuffix(b.user, "/") {
		connect.Password = password
	}
	return connect
}

func (b *broker) connect(connect mq.Packet) *mq.Client {
	b.t.Helper()
	return b.dialer().Connect(b.t, b.login(connect))
}

// clean returns a CONNECT with a new client ID, for a session that ends with its connection.
func clean(properties ...mq.Property) mq.Packet {
	return mq.Packet{Type: mq.Connect, ClientID: rand.Text(), Clean: true, Properties: properties}
}

// lasting returns a CONNECT for a session that outlives its connection.
func lasting(id string, properties ...mq.Property) mq.Packet {
	return mq.Packet{Type: mq.Connect, ClientID: id, Properties: append(properties, mq.SessionExpiry.Number(3600))}
}

func (b *broker) client(properties ...mq.Property) *mq.Client {
	b.t.Helper()
	return b.connect(clean(properties...))
}

func (b *broker) subscriber(filter string, qos byte, properties ...mq.Property) *mq.Client {
	b.t.Helper()
	c := b.client(properties...)
	c.Subscribe(filter, qos)
	return c
}

// begin connects to a lasting session that must be new.
func (b *broker) begin(id string, properties ...mq.Property) *mq.Client {
	b.t.Helper()
	c := b.connect(lasting(id, properties...))
	equal(b.t, "Session Present", c.Connack.SessionPresent, false)
	return c
}

// resume connects to one that must be there.
func (b *broker) resume(id string, properties ...mq.Property) *mq.Client {
	b.t.Helper()
	c := b.connect(lasting(id, properties...))
	equal(b.t, "Session Present", c.Connack.SessionPresent, true)
	return c
}

// leave makes a lasting session with a subscription, and disconnects.
func (b *broker) leave(id, filter string, qos byte) {
	b.t.Helper()
	c := b.begin(id)
	c.Subscribe(filter, qos)
	c.Disconnect()
}

// inBothSessions runs a test with a client whose session ends with its connection, and with one whose session is stored.
func inBothSessions(t *testing.T, v mq.Version, test func(*testing.T, *broker, mq.Packet)) {
	t.Parallel()
	for name, connect := range map[string]mq.Packet{"clean": clean(), "stored": lasting("stored")} {
		t.Run(name, func(t *testing.T) { test(t, start(t, v, engine.Config{}), connect) })
	}
}

// inAllSessions is inBothSessions in both versions.
func inAllSessions(t *testing.T, test func(*testing.T, *broker, mq.Packet)) {
	inBothVersions(t, func(t *testing.T, v mq.Version) { inBothSessions(t, v, test) })
}

// publish has a new client send messages, and returns when the broker has taken them.
func (b *broker) publish(messages ...mq.Packet) {
	b.t.Helper()
	c := b.client()
	for _, m := range messages {
		c.Publish(m)
	}
	c.Ping()
	c.Disconnect()
}

func (b *broker) native() *client.Conn {
	b.t.Helper()
	if b.user == "" {
		return rig.Connect(b.t, b.Addr())
	}
	return rig.Connect(b.t, "gannet://"+b.user+":"+password+"@"+b.Addr())
}

func (b *broker) publishNative(subject, payload string, options ...client.PublishOption) {
	b.t.Helper()
	c := b.native()
	rig.Check(b.t, c.Publish(rig.Context(b.t), subject, []byte(payload), options...))
	rig.Check(b.t, c.Close())
}

func (b *broker) createTopic(topic client.Topic) {
	b.t.Helper()
	rig.Check(b.t, b.native().CreateTopic(rig.Context(b.t), topic))
}

// awaitDurables waits until the list of durable subscriptions meets a condition.
func (b *broker) awaitDurables(what string, condition func([]client.DurableInfo) bool) {
	b.t.Helper()
	c := b.native()
	rig.Until(b.t, what, func() bool {
		list, err := c.Durables(rig.Context(b.t))
		rig.Check(b.t, err)
		return condition(list)
	})
	rig.Check(b.t, c.Close())
}

func (b *broker) awaitNoSession() {
	b.t.Helper()
	b.awaitDurables("no session is stored", func(list []client.DurableInfo) bool { return len(list) == 0 })
}

// awaitOwed waits until the only stored session is owed n messages.
func (b *broker) awaitOwed(n int) {
	b.t.Helper()
	b.awaitDurables("the session is owed what it should be", func(list []client.DurableInfo) bool { return len(list) == 1 && list[0].Owed == n })
}

// drop closes a client's socket for sending, as if it had failed, and waits until the broker has closed its end.
func drop(t *testing.T, c *mq.Client) {
	t.Helper()
	rig.Check(t, c.Conn.(interface{ CloseWrite() error }).CloseWrite())
	c.UntilClosed()
	c.Close()
}

func (b *broker) log() string {
	text, err := os.ReadFile(b.logFile)
	rig.Check(b.t, err)
	return string(text)
}

func (b *broker) awaitLog(text string) {
	b.t.Helper()
	rig.Until(b.t, "the log says "+text, func() bool { return strings.Contains(b.log(), text) })
}
