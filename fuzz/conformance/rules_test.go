package conformance

import (
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
	mq "github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// only returns rules that allow some patterns, and the mark that quiet needs.
func only(patterns ...string) client.Rules { return client.Rules{Allow: append(patterns, "%24mark")} }

func allBut(patterns ...string) client.Rules {
	return client.Rules{Allow: []string{">"}, Deny: patterns}
}

func (b *broker) mayRead(rules client.Rules) {
	b.t.Helper()
	b.change(func(u *client.User) { u.Read = rules })
}

func (b *broker) mayWrite(rules client.Rules) {
	b.t.Helper()
	b.change(func(u *client.User) { u.Write = rules })
}

// [v3 MQTT-3.3.5-2]
func TestAForbiddenPublishIsRefused(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		b.publish(retained("v1.2/secret", "value", 1))
		watcher := b.subscriber("#", 2)
		want(t, watcher, retained("v1.2/secret", "value", 1))
		b.mayWrite(allBut("v1%2E2.>"))
		for _, qos := range everyQoS {
			b.wantPublishRefused(message("v1.2/secret", "x", qos), notAuthorized)
			b.wantPublishRefused(retained("v1.2/secret", "", qos), notAuthorized)
		}
		b.wantPublishRefused(message("v1.2/secret", string(make([]byte, 20_000)), 1), notAuthorized)
		quiet(t, watcher)
		want(t, b.subscriber("#", 1), retained("v1.2/secret", "value", 1))
	})
}

func TestAChangeOfWriteRulesHoldsForTheNextMessage(t *testing.T) {
	b := startV5(t)
	watcher, c, alias := b.subscriber("a", 1), b.client(), mq.TopicAlias.Number(1)
	c.Publish(message("a", "x", 0, alias))
	c.Publish(message("", "x", 0, alias))
	want(t, watcher, message("a", "x", 0), message("a", "x", 0))
	b.mayWrite(allBut("a"))
	wantReason(t, c.TryPublish(message("", "x", 1, alias)), notAuthorized)
	c.Publish(message("", "x", 0, alias))
	wantDisconnect(t, c, notAuthorized)
	quiet(t, watcher)
}

func TestAFilterUnderWhichNothingMayBeReadIsRefused(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		b.mayRead(only("md.>", "parent"))
		c := b.connect(connect)
		for _, filter := range []string{"other", "other/#", "md", "parent/+", "$share/g/other"} {
			wantFilterRefused(t, c, filter, notAuthorized)
		}
		c.Subscribe("parent/#", 1)
		c.Subscribe("md/#", 1)
		b.publish(message("parent/child", "x", 1), message("md", "x", 1), message("parent", "x", 1), message("md/a", "x", 1))
		wantAnyOrder(t, c, message("parent", "x", 1), message("md/a", "x", 1))
		b.mayRead(codec.AllowAll())
		b.publish(message("other", "x", 1))
		quiet(t, c)
	})
}

func TestWhatIsForbiddenDoesNotArrive(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		b.publish(retained("md/secret/a", "x", 1), retained("md/open", "x", 1))
		b.mayRead(allBut("md.secret.>"))
		c := b.connect(connect)
		c.Subscribe(lossTopic, 0)
		c.Subscribe("$share/g/md/+/a", 1)
		c.Subscribe("#", 2)
		want(t, c, retained("md/open", "x", 1))
		for _, qos := range everyQoS {
			b.publish(message("md/secret/a", "x", qos), message("md/open", "x", qos))
			want(t, c, message("md/open", "x", qos))
		}
		quiet(t, c)
	})
}

func TestASubscriptionIsSilentWhileTheRulesLeaveItNothing(t *testing.T) {
	inAllSessions(t, func(t *testing.T, b *broker, connect mq.Packet) {
		c := b.connect(connect)
		c.Subscribe("a/#", 1)
		c.Subscribe("$share/g/b", 1)
		messages := []mq.Packet{message("a", "x", 0), message("a/b", "x", 1), message("b", "x", 0), message("b", "x", 1)}
		for range 2 {
			b.mayRead(only())
			if !connect.Clean {
				c = b.resume(connect.ClientID)
			}
			b.publish(messages...)
			quiet(t, c)
			b.mayRead(codec.AllowAll())
			b.publish(messages...)
			wantAnyOrder(t, c, messages...)
			quiet(t, c)
		}
	})
}

func TestWhatIsOwedGoesByTheRulesAtItsDelivery(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		c := b.begin("s")
		c.Subscribe("+", 1)
		b.publish(message("secret", "sent", 1))
		take(t, c, message("secret", "sent", 1))
		drop(t, c)
		b.publish(message("secret", "owed", 1), message("open", "x", 1))
		b.mayRead(allBut("secret"))
		c = b.resume("s")
		want(t, c, message("open", "x", 1))
		quiet(t, c)
	})
}

func TestAWillGoesByTheRulesOfItsTime(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		watcher := b.subscriber("will/#", 1)
		forbidden, allowed := b.connect(willing(clean(), retained("will/a", "x", 1))), b.connect(willing(clean(), message("will/b", "x", 1)))
		b.mayWrite(allBut("will.a"))
		wantRefused(t, b.dialer(), willing(clean(), message("will/a", "x", 0)), notAuthorized)
		drop(t, forbidden)
		drop(t, allowed)
		want(t, watcher, message("will/b", "x", 1))
		quiet(t, watcher)
	})
}

func TestAChangeOfRulesCutsALargeMessageOnlyIfItForbidsIt(t *testing.T) {
	b := start(t, mq.V5, engine.Config{StallLimit: rig.Patience})
	b.mayRead(allBut("other"))
	allowed, forbidden, payload := b.narrow("a"), b.narrow("b"), string(rig.Numbered(0, 1<<20))
	b.publish(message("a", payload, 1), message("b", payload, 1))
	rig.Until(t, "both have begun", func() bool { return unread(t, allowed) > 0 && unread(t, forbidden) > 0 })
	b.mayRead(allBut("b"))
	b.awaitLog("closing a connection")
	want(t, allowed, message("a", payload, 1))
	quiet(t, allowed)
	if p, err := forbidden.Read(); err == nil {
		t.Fatalf("got %v, want the end of the connection", p)
	}
}
