package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// guarded is a broker with the administrator "root", who may do everything.
type guarded struct {
	*rig.Site
	t    *testing.T
	ctx  context.Context
	root *client.Conn
	log  *logBook
}

func newGuarded(t *testing.T, config engine.Config) *guarded {
	t.Helper()
	t.Parallel()
	g := &guarded{t: t, ctx: wholeTest(t), log: new(logBook)}
	config.Logger = slog.New(slog.NewTextHandler(g.log, nil))
	g.Site = rig.NewSite(t, config)
	rig.Check(t, g.Accounts().AddUser(g.ctx, client.User{Name: "root", Read: codec.AllowAll(), Write: codec.AllowAll()}, passwordOf("root")))
	g.root = g.as("root")
	return g
}

func passwordOf(name string) string { return name + "'s pass:w@rd" }

func (g *guarded) url(name, password, namespace string) string {
	return "gannet://" + url.UserPassword(name, password).String() + "@" + g.Addr() + "/" + namespace
}

func (g *guarded) as(name string, options ...client.ConnectOption) *client.Conn {
	g.t.Helper()
	return rig.Connect(g.t, g.url(name, passwordOf(name), ""), options...)
}

// login returns why a login is refused, or nil.
func (g *guarded) login(name, password, namespace string) error {
	c, err := rig.TryConnect(g.t, g.url(name, password, namespace))
	if err == nil {
		return c.Close()
	}
	return err
}

// add makes a user, and connects as it.
func (g *guarded) add(u client.User) *client.Conn {
	g.t.Helper()
	rig.Check(g.t, g.root.AddUser(g.ctx, u, passwordOf(u.Name)))
	return g.as(u.Name)
}

// set changes the user "u".
func (g *guarded) set(change func(*client.User)) {
	g.t.Helper()
	info, err := g.root.User(g.ctx, "u")
	rig.Check(g.t, err)
	change(&info.User)
	rig.Check(g.t, g.root.SetUser(g.ctx, info.User, ""))
}

// put has root publish a message whose payload is its subject and some spaces, and does not wait for the store.
func (g *guarded) put(subject string, padding int, options ...client.PublishOption) {
	g.t.Helper()
	payload := []byte(subject + strings.Repeat(" ", padding))
	if slices.Contains(options, persistent) {
		rig.Check(g.t, errorOf(g.root.PublishAsync(g.ctx, subject, payload, options...)))
	} else {
		rig.Check(g.t, g.root.Publish(g.ctx, subject, payload, options...))
	}
}

func (g *guarded) send(subjects []string, padding int, options ...client.PublishOption) {
	g.t.Helper()
	for _, subject := range subjects {
		g.put(subject, padding, options...)
	}
	rig.Check(g.t, g.root.Flush(g.ctx))
}

func (g *guarded) awaitLog(text string) {
	g.t.Helper()
	rig.Until(g.t, "the log says "+text, func() bool { return g.log.has(text) })
}

func payloads(messages []*client.Message) (texts []string) {
	for _, m := range messages {
		texts = append(texts, strings.TrimSpace(string(m.Data)))
	}
	return texts
}

func allow(patterns ...string) client.Rules { return client.Rules{Allow: patterns} }

func wantRefusal(t *testing.T, err error, code codec.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, code, text)
	}
}
