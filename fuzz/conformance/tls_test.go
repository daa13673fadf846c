package conformance

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// secure returns dialers with TLS for both ports, with a certificate unless name is "".
func (b *broker) secure(authority *rig.Authority, name string) []mq.Dialer {
	dialers := []mq.Dialer{b.dialer(), b.webSocket()}
	for i := range dialers {
		dialers[i].TLS = authority.Client(name)
	}
	return dialers
}

func TestTLSIsRequiredOnBothPorts(t *testing.T) {
	authority := rig.NewAuthority(t)
	bothWith(t, engine.Config{TLS: authority.Broker()}, func(t *testing.T, b *broker) {
		dialers := b.secure(authority, "")
		exchange(t, dialers[0].Connect(t, clean()), dialers[1].Connect(t, lasting("s")))

		wantRefused(t, b.dialer(), clean(), notAuthorized)
		if c, err := b.webSocket().TryDial(t); err == nil {
			equal(t, "the code", c.Connect(clean()).Code, b.connackCode(notAuthorized))
		}
	})
}

func TestOptionalTLSTakesBothKindsOfClients(t *testing.T) {
	authority := rig.NewAuthority(t)
	config := authority.Broker()
	config.Optional = true
	b := start(t, mq.V5, engine.Config{TLS: config})
	dialers := b.secure(authority, "")
	exchange(t, dialers[0].Connect(t, clean()), b.webSocket().Connect(t, clean()))
	exchange(t, dialers[1].Connect(t, clean()), b.client())
}

func TestACertificateLogsItsUserIn(t *testing.T) {
	authority := rig.NewAuthority(t)
	config := authority.Broker()
	config.ClientCAFile = authority.File
	bothWith(t, engine.Config{TLS: config}, func(t *testing.T, b *broker) {
		b.addUser("root")
		sensor := client.User{Name: "sensor", Certificate: true, Namespaces: []client.Namespace{{}, acme}, Read: only(), Write: only()}
		rig.Check(t, b.Accounts().AddUser(rig.Context(t), sensor, ""))
		for _, d := range b.secure(authority, "sensor") {
			for _, name := range []string{"", "sensor", "acme/trading/"} {
				connect := clean()
				connect.User = name
				c := d.Connect(t, connect)
				wantFilterRefused(t, c, "other", notAuthorized)
				quiet(t, c)
			}
		}
		if ack := b.secure(authority, "root")[0].Dial(t).Connect(clean()); ack.Code == 0 {
			t.Error("a certificate has entered a user who needs a password")
		}
		for _, d := range b.secure(authority, "") {
			// In TLS 1.3 a client learns of the refusal only when it reads.
			if c, err := d.TryDial(t); err == nil {
				_, _ = c.Write(b.as("root").login(clean()).Encode(b.version))
				wantSilentEnd(t, c)
			}
		}
	})
}

// The broker has all of it, and the end of TLS, while CONNECT waits for the disk.
func TestWhatComesBetweenConnectAndTheEndOfTLSIsHandled(t *testing.T) {
	authority, config := rig.NewAuthority(t), onDisk(t)
	config.TLS = authority.Broker()
	b := start(t, mq.V5, config)
	d := b.secure(authority, "")[0]
	watcher := d.Connect(t, clean())
	watcher.Subscribe("#", 0)
	for _, m := range numbered("a", 5, 0) {
		c := d.Dial(t)
		c.Send(willing(clean(), message("will", "x", 0)), m, mq.Packet{Type: mq.Disconnect})
		drop(t, c)
		want(t, watcher, m)
	}
	quiet(t, watcher)
}
