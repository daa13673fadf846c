package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// walk returns one field of all items of a list, and the size of each page.
func (c caller) walk(target, field string, limit int) (values []string, sizes []int) {
	c.t.Helper()
	for after := ""; ; {
		p := c.get[admin.Page[map[string]json.RawMessage]](fmt.Sprintf("%s&limit=%d&after=%s", target, limit, url.QueryEscape(after)))
		values = append(values, each(p.Items, func(item map[string]json.RawMessage) string { return string(item[field]) })...)
		if after, sizes = p.Next, append(sizes, len(p.Items)); after == "" {
			return values, sizes
		}
	}
}

func TestPagesMakeUpEachList(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	rig.Pin(c.broker) // whose connections and events are its own
	conn, ctx := c.connect(), rig.Context(t)
	for _, name := range []string{"in1", "out", "in2", "in3", "in4"} {
		rig.Check(t, conn.CreateTopic(ctx, codec.Topic{Name: "q." + name}))
		rig.Check(t, conn.PutDurable(ctx, codec.Durable{Name: name, Filters: []string{"d"}}))
		rig.Check(t, conn.SetNamespace(ctx, codec.Namespace{Group: name}, codec.Limits{Connections: 1}))
		_, err := conn.AddLink(ctx, codec.Link{From: name, To: "l"})
		rig.Check(t, err)
		rig.Subscribe(t, c.connect(client.Name("="+name)), "s."+name)
		if name != "out" {
			rig.Check(t, conn.Publish(ctx, "q."+name, []byte(name), client.Persistent(), client.Any()))
			rig.Check(t, conn.Publish(ctx, "r."+name, []byte(name), client.Retain()))
		}
	}
	check := func(target, field string) {
		whole, _ := c.walk(target, field, 1000)
		for limit, want := range map[int][]int{1: {1, 1, 1, 1}, 3: {3, 1}, 4: {4}} {
			values, sizes := c.walk(target, field, limit)
			same(t, fmt.Sprint(target, values, sizes), fmt.Sprint(target, whole, want))
		}
	}
	for target, field := range map[string]string{
		"/topics?match=in": "name", "/durables?match=in": "name", "/namespaces?match=in": "namespace", "/links?match=in": "name", "/queues?match=in": "subject",
		"/connections?match=%3Din": "id", "/subscriptions?match=in": "pattern", "/subjects?match=r.in": "subject", "/events?match=q.in": "id",
		"/queues/messages?pattern=q.*": "data", "/retained?pattern=r.*": "data", "/messages?pattern=r.*": "data",
	} {
		check(target, field)
	}
	rig.Until(t, "the history has two seconds", func() bool { return len(c.list[codec.Status]("/history")) >= 2 })
	times, _ := c.walk("/history?", "time", 1)
	whole, _ := c.walk("/history?", "time", 1000)
	same(t, times, whole[:max(len(times), 2)])

	c = c.addRoot()
	for _, name := range []string{"in1", "in2", "in3", "in4"} {
		c.send("POST /users", `{"name":"`+name+`","certificate":true}`).done()
	}
	check("/users?match=in", "name")
}

func TestPagesAreBounded(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	conn, ctx := c.connect(), rig.Context(t)
	for n := range 1001 {
		_, err := conn.PublishAsync(ctx, fmt.Sprint("q.", n), nil, client.Persistent(), client.Any())
		rig.Check(t, err)
	}
	rig.Check(t, conn.Flush(ctx))
	for _, target := range []string{"/queues?", "/subjects?"} {
		_, sizes := c.walk(target, "subject", 1000)
		same(t, sizes, []int{1000, 1})
	}
	same(t, len(c.list[admin.Message]("/queues/messages?pattern=q.*")), 100)
	rig.Check(t, conn.Publish(ctx, "q.999", nil, client.Persistent(), client.Any()))
	deepest, sizes := c.walk("/queues?deepest=true", "subject", 2)
	same(t, fmt.Sprint(deepest, sizes), `["q.999" "q.0"] [2]`)

	for range 65 {
		rig.Check(t, conn.Publish(ctx, "large", []byte(strings.Repeat("x", 64<<10)), client.Persistent()))
	}
	_, sizes = c.walk("/messages?pattern=large&payload_limit=65536", "id", 1000)
	same(t, sizes, []int{64, 1})
}

func TestNamesMayHoldAnyCharacter(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{}).addRoot()
	for _, name := range []string{"a/b", ".", "..", "../session", "100%", "%2F", "a b+c", "?&=#", "<ü>"} {
		query := "?name=" + url.QueryEscape(name)
		c.send("POST /users", `{"name":"`+name+`","certificate":true}`).done()
		same(t, c.get[codec.UserInfo]("/user"+query).Name, name)
		c.do("DELETE /user" + query).done()
		c.do("GET /user" + query).is(http.StatusNotFound)
	}
}

func TestACursorFromElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	for _, target := range []string{"/connections?after=zzz", "/connections?after=7", "/subscriptions?after=md.AAPL"} {
		c.do("GET "+target).refused(400, "bad_request", "the parameter after")
	}
}
