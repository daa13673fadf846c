package conformance

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// crash starts the broker again from its files as they are now, without what it would write on stopping.
func (b *broker) crash() {
	b.t.Helper()
	var dir string
	rig.Until(b.t, "no file goes while they are copied", func() bool {
		dir = b.t.TempDir()
		return os.CopyFS(dir, os.DirFS(b.Config.Store.Dir)) == nil
	})
	b.Stop()
	b.Config.Store.Dir = dir
	b.Start()
}

// overRestarts runs a test with a broker that stops in good order, and with one that crashes.
func overRestarts(t *testing.T, v mq.Version, test func(t *testing.T, b *broker, restart func())) {
	t.Parallel()
	t.Run("stop", func(t *testing.T) {
		b := start(t, v, onDisk(t))
		test(t, b, b.Restart)
	})
	t.Run("crash", func(t *testing.T) {
		rig.Alone(t, "it copies the files")
		b := start(t, v, onDisk(t))
		test(t, b, b.crash)
	})
}

func TestASessionSurvivesARestart(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		b.speaking(mq.V311).leave("old", "a/+", 1)
		b.connect(mq.Packet{ClientID: "clean", Clean: true}).Subscribe("a/b", 1)
		c := b.begin("s")
		c.TrySubscribe(mq.Filter{Topic: "a/#", QoS: 2, NoLocal: true, RetainAsPublished: true}, mq.SubscriptionID.Number(7))
		c.Subscribe("zero", 0)
		c.Subscribe("gone", 1)
		c.Unsubscribe("gone")
		c.Disconnect()
		owed := retained("a/b", "owed", 2, everyProperty()...)
		b.publish(owed)
		restart()

		// What may have been sent before a crash counts as resent.
		for c, m := range map[*mq.Client]mq.Packet{
			b.resume("s"): identified(mq.V5, owed, 7), b.speaking(mq.V311).resume("old"): message("a/b", "owed", 1),
		} {
			got := c.Receive()
			got.Dup = false
			same(t, got, m)
			c.Disconnect()
		}
		c = b.resume("s")
		c.Publish(message("a", "mine", 1))
		b.publish(message("gone", "x", 1), message("zero", "x", 1), message("a", "x", 0))
		wantAnyOrder(t, c, message("zero", "x", 0), identified(mq.V5, message("a", "x", 0), 7))
		quiet(t, c)
		quiet(t, b.begin("clean"))
	})
}

func TestADeliveryGoesOnAfterARestart(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v mq.Version) {
		overRestarts(t, v, func(t *testing.T, b *broker, restart func()) {
			c := b.begin("s")
			c.Subscribe("#", 2)
			messages := []mq.Packet{message("a", "0", 2), message("b", "1", 1), message("a", "2", 2), message("c", "3", 1), message("b", "4", 2)}
			b.publish(messages...)
			got := take(t, c, messages...)
			c.Ask(mq.Packet{Type: mq.Pubrec, ID: got[0].ID}, mq.Pubrel)
			for range 2 {
				restart()
				c = b.resume("s")
				equal(t, "the ID of PUBREL", c.Expect(mq.Pubrel).ID, got[0].ID)
				wantResent(t, c, got[1:]...)
			}
			b.publish(message("a", "new", 1))
			fresh := take(t, c, message("a", "new", 1))[0]
			for _, m := range got {
				equal(t, "a new message has an ID in use", fresh.ID == m.ID, false)
			}
			c.Send(mq.Packet{Type: mq.Pubcomp, ID: got[0].ID})
			for _, m := range append(got[1:], fresh) {
				c.Acknowledge(m)
			}
			c.Disconnect()
			b.Restart()
			quiet(t, b.resume("s"))
		})
	})
}

func TestAQoS2MessageCountsOnceOverARestart(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v mq.Version) {
		overRestarts(t, v, func(t *testing.T, b *broker, restart func()) {
			b.leave("watcher", "a", 2)
			open, done := withID(1, message("a", "open", 2)), withID(2, message("a", "done", 2))
			c := b.begin("s")
			c.Ask(open, mq.Pubrec)
			c.Ask(done, mq.Pubrec)
			c.Ask(mq.Packet{Type: mq.Pubrel, ID: 2}, mq.Pubcomp)
			restart()

			c = b.resume("s")
			c.Ask(again(open), mq.Pubrec)
			equal(t, "the code", c.Ask(mq.Packet{Type: mq.Pubrel, ID: 1}, mq.Pubcomp).Code, 0)
			c.Ask(withID(2, message("a", "new", 2)), mq.Pubrec)
			watcher := b.resume("watcher")
			equalLists(t, "the payloads", payloads(watcher.ReceiveMany(3)), []string{"open", "done", "new"})
			quiet(t, watcher)
		})
	})
}

func payloads(messages []mq.Packet) (texts []string) {
	for _, m := range messages {
		texts = append(texts, string(m.Payload))
	}
	return texts
}

func TestADiscardedSessionStaysGone(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		b.leave("cleaned", "a", 1)
		b.leave("ending", "a", 1)
		b.publish(message("a", "x", 1))
		b.connect(mq.Packet{ClientID: "cleaned", Clean: true})
		b.connect(mq.Packet{ClientID: "ending"})
		restart()
		quiet(t, b.begin("cleaned"))
		quiet(t, b.begin("ending"))
	})
}

func TestASessionStillExpiresAfterARestart(t *testing.T) {
	overRestarts(t, mq.V5, func(_ *testing.T, b *broker, restart func()) {
		b.connect(expiring("connected", 1))
		b.connect(expiring("away", 1)).Disconnect()
		restart()
		b.awaitNoSession()
	})
}

func TestRetainedValuesSurviveARestart(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		values := []mq.Packet{retained("a", "new", 0), retained("b", "x", 2, everyProperty()...)}
		b.publish(retained("a", "old", 1), retained("c", "x", 1), values[0], retained("c", "", 1), values[1])
		restart()
		c := b.subscriber("#", 2)
		wantAnyOrder(t, c, values...)
		quiet(t, c)
	})
}

func TestTheWillsOfConnectedClientsArePublishedAtTheNextStart(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		b.leave("watcher", "will/#", 1)
		b.connect(willing(clean(), message("will/left", "x", 1))).Disconnect()
		b.speaking(mq.V311).connect(willing(clean(), message("will/clean", "x", 1)))
		b.connect(willing(lasting("stored"), message("will/stored", "x", 1, mq.User("k", "v"))))
		b.connect(willing(lasting("patient"), message("will/patient", "x", 1, mq.WillDelay.Number(1000))))
		b.connect(willing(lasting("late"), message("will/late", "x", 1, mq.WillDelay.Number(1))))
		time.Sleep(300 * time.Millisecond)  // which must not count towards the delay
		b.publish(message("$later", "", 1)) // and so it is on disk that they are connected
		stopped := time.Now()
		restart()

		watcher := b.resume("watcher")
		wantAnyOrder(t, watcher, message("will/clean", "x", 1), message("will/stored", "x", 1, mq.User("k", "v")), message("will/late", "x", 1))
		notBefore(t, "the delayed will came", stopped, 990*time.Millisecond)
		quiet(t, watcher)
		watcher.Disconnect()
		b.Restart()
		quiet(t, b.resume("watcher"))
	})
}

func TestAShareSurvivesARestart(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		b.leave("s", "$share/g/a", 1)
		b.subscriber("$share/clean/a", 1)
		b.publish(message("a", "before", 1))
		restart()
		b.publish(message("a", "after", 1))
		c := b.resume("s")
		equalLists(t, "the payloads", payloads(c.ReceiveMany(2)), []string{"before", "after"})
		c.Unsubscribe("$share/g/a")
		b.awaitDurables("only the session is left", func(list []client.DurableInfo) bool { return len(list) == 1 })
	})
}

// [MQTT-3.10.4-3] [MQTT-4.3.3-3]
func TestADeliveryKeepsItsQoSOverARestartThoughTheSubscriptionHasChanged(t *testing.T) {
	overRestarts(t, mq.V5, func(t *testing.T, b *broker, restart func()) {
		c := b.begin("s")
		c.Subscribe("down", 2)
		c.Subscribe("gone", 2)
		messages := []mq.Packet{message("down", "x", 2), message("gone", "x", 2)}
		b.publish(messages...)
		got := take(t, c, messages...)
		c.Subscribe("down", 1)
		c.Unsubscribe("gone")
		restart()
		wantResent(t, b.resume("s"), got...)
	})
}

func TestASessionIsAwayFromTheStartAfterACrash(t *testing.T) {
	rig.Alone(t, "it copies the files")
	b := start(t, mq.V5, onDisk(t))
	b.connect(expiring("brief", 1))
	b.begin("s").Subscribe("a", 1)
	b.crash()
	b.retain(retained("a", "x", 0))
	quiet(t, b.resume("s"))

	b.Stop()
	time.Sleep(time.Second)
	b.Start()
	equal(t, "Session Present", b.connect(expiring("brief", 1)).Connack.SessionPresent, false)
}

// inFiles reports whether a file of the stopped broker's store has a text.
func (b *broker) inFiles(text string) (found bool) {
	b.t.Helper()
	files := os.DirFS(b.Config.Store.Dir)
	rig.Check(b.t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		found = found || bytes.Contains(data, []byte(text))
		return err
	}))
	return found
}

// startWithKeys starts the stopped broker, and waits until it needs only the first of some keys, each of which repeats a digit.
func (b *broker) startWithKeys(digits ...string) {
	b.t.Helper()
	const done = "any others can be removed"
	var keys strings.Builder
	for _, digit := range digits {
		keys.WriteString(strings.Repeat(digit, 64) + "\n")
	}
	b.Config.Store.KeyFile = filepath.Join(b.t.TempDir(), "keys")
	rig.Check(b.t, os.WriteFile(b.Config.Store.KeyFile, []byte(keys.String()), 0o600))
	before := strings.Count(b.log(), done)
	b.Start()
	rig.Until(b.t, "all is under the first key", func() bool { return strings.Count(b.log(), done) >= before+rig.Nodes(b.t) })
}

func TestAWaitingWillMovesToTheFirstKey(t *testing.T) {
	b := start(t, mq.V5, onDisk(t))
	leaveWill := func(id, payload string) {
		drop(t, b.connect(willing(lasting(id), message("will", payload, 1, mq.WillDelay.Number(1000)))))
		b.Stop()
	}
	const secret = "SECRET SECRET" // as a checksum may come in the middle of one
	leaveWill("plain", secret)
	equal(t, "it is readable without a key", b.inFiles("SECRET"), true)
	b.startWithKeys("1")
	leaveWill("sealed", "x")
	equal(t, "it is readable with a key", b.inFiles("SECRET"), false)
	b.startWithKeys("2", "1")
	b.Stop()

	rig.Check(t, os.WriteFile(b.Config.Store.KeyFile, []byte(strings.Repeat("2", 64)+"\n"), 0o600))
	b.Start()
	watcher := b.subscriber("will", 1)
	for id, payload := range map[string]string{"plain": secret, "sealed": "x"} {
		b.connect(mq.Packet{ClientID: id, Clean: true})
		want(t, watcher, message("will", payload, 1))
	}
}
