package interop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// office is a broker that serves the console, and has the administrator "admin".
type office struct {
	*engine.Broker
	t     *testing.T
	admin *client.Conn
}

func consoleConfig() engine.Config {
	return engine.Config{
		Loops: 1, OutboxBytes: 1 << 20, HTTP: engine.HTTPConfig{Listen: host + ":0"},
		Store: engine.StoreConfig{MaxDeliveries: 1, LimitBytes: 4 << 20},
	}
}

func openOffice(t *testing.T) *office {
	t.Helper()
	b := &office{Broker: rig.Broker(t, consoleConfig()), t: t}
	admin := client.User{Name: "admin", Admin: true, Read: codec.AllowAll(), Write: codec.AllowAll()}
	rig.Check(t, rig.Connect(t, b.Addr(), client.NoReconnect()).AddUser(rig.Context(t), admin, password))
	b.admin = b.connect("admin", "")
	return b
}

func (b *office) url(user, namespace string) string {
	return fmt.Sprintf("gannet://%s:%s@%s%s", user, password, b.Addr(), namespace)
}

func (b *office) connect(user, namespace string, options ...client.ConnectOption) *client.Conn {
	b.t.Helper()
	return rig.Connect(b.t, b.url(user, namespace), append(options, client.NoReconnect())...)
}

func (b *office) console(browser context.Context, user string) *operator {
	b.t.Helper()
	o := openConsole(browser, b.t, b.HTTPAddr())
	o.logIn(user)
	return o
}

func (b *office) publish(subject, payload string, options ...client.PublishOption) {
	b.t.Helper()
	rig.Check(b.t, b.admin.Publish(rig.Context(b.t), subject, []byte(payload), options...))
}

// bury leaves a dead letter.
func (b *office) bury(subject, payload string) {
	b.t.Helper()
	ctx := rig.Context(b.t)
	worker, err := b.admin.Subscribe(ctx, subject, func(*client.Message) error { return errors.New("it cannot be done") })
	rig.Check(b.t, err)
	b.publish(subject, payload, client.Persistent(), client.Any())
	rig.Until(b.t, "a dead letter", func() bool { return b.queue(subject).DeadLetters == 1 })
	rig.Check(b.t, worker.Unsubscribe(ctx))
}

func (b *office) queue(subject string) client.QueueInfo {
	b.t.Helper()
	queues, err := b.admin.Queues(rig.Context(b.t))
	rig.Check(b.t, err)
	for _, queue := range queues {
		if queue.Subject == subject {
			return queue
		}
	}
	return client.QueueInfo{}
}

// jam connects a client that stops reading, and overfills its outbox.
func (b *office) jam(name string) {
	b.t.Helper()
	inbox := rig.Subscribe(b.t, b.connect("admin", "", client.Name(name)), "md.>")
	inbox.Pause()
	b.t.Cleanup(inbox.Resume)
	for i := range 2000 {
		b.publish("md.AAPL", strings.Repeat("x", 2000), client.QoS(0), client.Priority(1+i%4/3*8))
	}
}

// furnish gives each page something to show, with markup in each name, and no place to wrap.
func (b *office) furnish() {
	b.t.Helper()
	ctx, long := rig.Context(b.t), strings.Repeat("w", 120)
	name, subject := markup+long, markupSubject+"."+long
	rig.Check(b.t, b.admin.AddUser(ctx, client.User{Name: name, Read: codec.Rules{Allow: []string{subject}}}, password))
	rig.Check(b.t, b.admin.SetNamespace(ctx, codec.Namespace{Group: "<script>", Product: long}, codec.Limits{Connections: 1}))
	rig.Check(b.t, b.admin.CreateTopic(ctx, client.Topic{Name: subject}))
	rig.Check(b.t, b.admin.PutDurable(ctx, client.DurableConfig{Name: long, Filters: []string{subject}}))
	_, err := b.admin.AddLink(ctx, client.Link{From: subject, To: long})
	rig.Check(b.t, err)
	b.bury(subject, name)
	b.publish(subject, name, client.Persistent(), client.Any(), client.Header("<b>", markup))
	b.jam(name)
}
