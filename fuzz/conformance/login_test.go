package conformance

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/licence"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// password is that of every user.
const password = "open-sesame"

var acme = client.Namespace{Group: "acme", Product: "trading"}

// addUser makes one who may read and write everything. The first is an administrator.
func (b *broker) addUser(name string, namespaces ...client.Namespace) *broker {
	b.t.Helper()
	user := client.User{Name: name, Namespaces: namespaces, Read: codec.AllowAll(), Write: codec.AllowAll()}
	rig.Check(b.t, b.Accounts().AddUser(rig.Context(b.t), user, password))
	return b.as(name)
}

// change changes the user whom the broker's clients log in as.
func (b *broker) change(change func(*client.User)) {
	b.t.Helper()
	info, err := b.Accounts().User(rig.Context(b.t), cmp.Or(b.user, "anonymous"))
	rig.Check(b.t, err)
	change(&info.User)
	rig.Check(b.t, b.Accounts().SetUser(rig.Context(b.t), info.User, ""))
}

// [MQTT-3.1.4-2]
func TestLoggingIn(t *testing.T) {
	b := startV5(t)
	versions := []*broker{b.speaking(mq.V311), b}
	for _, b := range versions {
		wantRefused(t, b.dialer(), b.as("root").login(clean()), badLogin)
	}
	anonymous := b.client()
	b.addUser("root")
	b.addUser("ann", acme)
	wantDisconnect(t, anonymous, notAuthorized)

	for _, b := range versions {
		victim := b.as("root").connect(lasting("s"))
		wrong := lasting("s")
		wrong.User, wrong.Password = "root", "hunter2"
		wantRefused(t, b.dialer(), wrong, badLogin)
		wantRefused(t, b.dialer(), b.as("nobody").login(clean()), badLogin)
		wantRefused(t, b.dialer(), clean(), notAuthorized)
		wantRefused(t, b.dialer(), b.as("acme/trading/").login(clean()), notAuthorized)
		wantRefused(t, b.dialer(), b.as("ann").login(clean()), notAuthorized)
		wantRefused(t, b.dialer(), b.as("acme/other/ann").login(clean()), notAuthorized)
		quiet(t, b.as("acme/trading/ann").client())
		quiet(t, victim)
	}
	b.awaitLog("wrong password")
	if log := b.log(); strings.Contains(log, "hunter2") || strings.Contains(log, password) {
		t.Error("the log holds a password")
	}
}

func TestALoginThatWaitsTooLongIsToldSo(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		rig.Pin(b.Broker)
		b.addUser("root")
		var clients []*mq.Client
		for n := range 12 { // each wrong password doubles the pause
			c, connect := b.dialer().Dial(t), clean()
			connect.User, connect.Password = "root", strconv.Itoa(n)
			c.Send(connect)
			clients = append(clients, c)
		}
		codes := map[byte]int{}
		for _, c := range clients {
			codes[c.Expect(mq.Connack).Code]++
		}
		if wrong, late := b.connackCode(badLogin), b.connackCode(busy); codes[late] == 0 || codes[late]+codes[wrong] != len(clients) {
			t.Fatalf("got the codes %#x", codes)
		}
	})
}

func (b *broker) connackCode(code byte) byte {
	if b.version == mq.V311 {
		return returnCodes[code]
	}
	return code
}

func TestNothingCrossesNamespaces(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		there := b.as("acme/trading/")
		home, away := b.begin("s"), there.begin("s")
		for _, c := range []*mq.Client{home, away} {
			c.Subscribe("$share/g/a", 1)
		}
		in := rig.Subscribe(t, rig.Connect(t, "gannet://"+b.Addr()+"/acme/trading"), "a")
		for _, m := range []mq.Packet{message("a", "0", 0), message("a", "1", 1), retained("a", "value", 1)} {
			there.publish(m)
			want(t, away, message("a", string(m.Payload), m.QoS))
		}
		there.connect(willing(clean(), message("a", "will", 1))).Close()
		want(t, away, message("a", "will", 1))
		in.Await(4)
		home.Subscribe("#", 1)
		quiet(t, home)
	})
}

func TestAClientIDAndAShareNameBelongToTheirUser(t *testing.T) {
	b := startV5(t)
	ann, bob := b.addUser("ann"), b.addUser("bob")
	ann.leave("s", "a", 1)
	ann.publish(message("a", "for ann", 1))
	his := bob.begin("s")
	quiet(t, his)
	hers := ann.resume("s")
	want(t, hers, message("a", "for ann", 1))

	messages := append(numbered("b", 4, 0), numbered("b", 4, 1)...)
	for _, c := range []*mq.Client{his, hers} {
		c.Subscribe("$share/g/b", 1)
	}
	ann.publish(messages...)
	wantAnyOrder(t, his, messages...)
	wantAnyOrder(t, hers, messages...)
	bob.connect(mq.Packet{ClientID: "s", Clean: true})
	wantDisconnect(t, his, takenOver)
	quiet(t, hers)
}

func TestLosingTheLoginEndsTheConnection(t *testing.T) {
	b := startV5(t)
	watcher, ann := b.addUser("root").subscriber("will", 1), b.addUser("ann")
	c, old := ann.client(), ann.speaking(mq.V311).client()
	info, err := b.Accounts().User(rig.Context(t), "ann")
	rig.Check(t, err)
	rig.Check(t, b.Accounts().SetUser(rig.Context(t), info.User, "another"))
	wantDisconnect(t, c, notAuthorized)
	wantSilentEnd(t, old)

	connect := willing(clean(), message("will", "x", 1))
	connect.User, connect.Password = "ann", "another"
	c = b.dialer().Connect(t, connect)
	rig.Check(t, b.Accounts().RemoveUser(rig.Context(t), "ann"))
	wantDisconnect(t, c, notAuthorized)
	quiet(t, watcher) // a user who is gone may write nothing
}

func TestANamesakeHasNoneOfARemovedUsersSessionsOrWills(t *testing.T) {
	b := startV5(t)
	root, ann := b.addUser("root"), b.addUser("ann")
	watcher := root.subscriber("will", 1)
	ann.leave("away", "t", 1)
	root.publish(message("t", "for the old one", 1))
	drop(t, ann.connect(willing(lasting("willing"), delayed(3600))))
	ann.begin("connected").Subscribe("$share/g/t", 1)
	rig.Check(t, b.Accounts().RemoveUser(rig.Context(t), "ann"))

	ann = b.addUser("ann")
	for _, id := range []string{"away", "connected"} {
		quiet(t, ann.begin(id))
	}
	ann.connect(mq.Packet{ClientID: "willing", Clean: true}) // which makes a will of that session due
	quiet(t, watcher)
}

func TestAnExpiredLicenceRefusesItsNamespace(t *testing.T) {
	dir := t.TempDir()
	config := engine.LicenceConfig{KeyFile: filepath.Join(dir, "public"), Files: []string{filepath.Join(dir, "licence")}}
	public, private, err := licence.NewKeys()
	rig.Check(t, errors.Join(err, os.WriteFile(config.KeyFile, public, 0o600), os.WriteFile(filepath.Join(dir, "private"), private, 0o600)))
	key, err := licence.ReadPrivateKey(filepath.Join(dir, "private"))
	rig.Check(t, err)
	text, err := licence.Sign(licence.Terms{Namespace: acme, Connections: 1, Expires: time.Now().Add(-48 * time.Hour)}, key)
	rig.Check(t, errors.Join(err, os.WriteFile(config.Files[0], text, 0o600)))

	bothWith(t, engine.Config{Licences: config}, func(t *testing.T, b *broker) {
		wantRefused(t, b.dialer(), b.as("acme/trading/").login(clean()), notAuthorized)
		b.client()
	})
}

func TestWithoutUsersThePortsAreOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	for _, ports := range []engine.MQTTConfig{{Listen: ":0"}, {WebSocket: ":0"}} {
		b, err := engine.Start(engine.Config{Listen: "127.0.0.1:0", MQTT: ports, Store: engine.StoreConfig{Transient: true}})
		if err == nil {
			rig.Check(t, b.Close())
		}
		if err == nil || !strings.Contains(err.Error(), "user") {
			t.Errorf("with %+v: got %v, want an error about users", ports, err)
		}
	}
}

func TestTheFirstUserInheritsTheSessions(t *testing.T) {
	b := startV5(t)
	c := b.begin("s")
	c.Subscribe("a", 1)
	c.Subscribe("$share/g/b", 1)
	c.Disconnect()
	messages := []mq.Packet{message("a", "x", 1), message("b", "x", 1)}
	b.publish(messages...)
	wantAnyOrder(t, b.addUser("root").resume("s"), messages...)
}
