package admin_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func isPublic(r admin.Route) bool {
	guarded := strings.HasPrefix(r.Path, api) || strings.HasPrefix(r.Path, "/debug/") || r.Path == "/metrics"
	return !guarded || r.Path == api+"/session" || r.Path == api+"/openapi.json"
}

// bodies are well-formed, by path.
var bodies = map[string]string{
	"/users": `{"name":"x","certificate":true}`, "/user": `{"name":"x","certificate":true}`, "/namespace": `{}`, "/durable": `{"name":"x","filters":["x"]}`,
	"/topics": `{"name":"x"}`, "/topic": `{"name":"x"}`, "/links": `{"from":"x","to":"y"}`, "/link": `{"from":"x","to":"y"}`,
}

func TestEachRoleAgainstEachRoute(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{Store: engine.StoreConfig{Dir: t.TempDir()}})
	root := c.addRoot()
	viewer := c.addUser(codec.User{Name: "viewer", Viewer: true, Read: codec.AllowAll(), Write: codec.AllowAll()})
	member := c.addUser(codec.User{Name: "member", Read: codec.AllowAll(), Write: codec.AllowAll()})
	forMembers := []string{
		"GET /durables", "PUT /durable", "DELETE /durable", "GET /queues", "GET /queues/messages", "GET /dead-letters", "GET /messages", "GET /retained",
		"GET /topics", "GET /topic", "GET /links", "POST /links", "PUT /link", "DELETE /link", "POST /publish", "GET /tail",
	}
	for _, role := range []struct {
		caller
		may     func(method, path string) bool
		refusal int
	}{
		{c, func(_, _ string) bool { return false }, 401},
		{viewer, func(method, path string) bool {
			return method == http.MethodGet && !strings.HasPrefix(path, "/debug/") && path != "/backup"
		}, 403},
		{member, func(method, path string) bool { return slices.Contains(forMembers, method+" "+path) }, 403},
		{root, func(_, _ string) bool { return true }, 0},
	} {
		for _, r := range admin.Routes() {
			path, line, body, admitted := strings.TrimPrefix(r.Path, api), lineOf(r), "", []int{200, 204, 404}
			switch {
			case slices.Contains(r.Optional, "seconds"):
				line, admitted = line+"seconds=0", []int{400}
			case rig.Nodes(t) == 1 && (path == "/cluster" || strings.HasPrefix(path, "/node")):
				admitted = []int{422}
			case path == "/session" && r.Method == http.MethodPost:
				admitted = []int{415}
			case r.Method == http.MethodPut || r.Method == http.MethodPost:
				body = bodies[path]
			}
			a := role.open(role.request(line, body))
			if a.Header.Get("Content-Type") != "text/event-stream" {
				a.read()
			}
			switch {
			case !isPublic(r) && !role.may(r.Method, path):
				a.refused(role.refusal, map[int]string{401: "login", 403: "forbidden"}[role.refusal], "")
			case !slices.Contains(admitted, a.StatusCode):
				t.Errorf("%s: got %d %s", line, a.StatusCode, a.text)
			}
		}
	}
	same(t, viewer.get[admin.Identity]("/session").Role, admin.Viewer)
	same(t, member.get[codec.UserInfo]("/user?name=member").Name, "member")
}

func TestAMemberHasItsRulesAndNamespaces(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	root, acme := c.addRoot(), []codec.Namespace{{Group: "acme", Product: "a"}, {Group: "acme", Product: "b"}}
	user := codec.User{Name: "ann", Namespaces: acme, Write: codec.Rules{Allow: []string{"mine"}}}
	ann := c.addUser(user)
	same(t, ann.get[admin.Identity]("/session"), admin.Identity{LoggedIn: true, HasUsers: true, User: "ann", Role: admin.Member, Namespaces: acme})
	ann.send("POST /publish?subject=mine&retain=true", "first").is(http.StatusOK)
	ann.send("POST /publish?subject=mine&retain=true&namespace=acme/b", "second").is(http.StatusOK)
	for namespace, want := range map[string][]string{"acme/a": {"first"}, "acme/b": {"second"}, "/": nil} {
		same(t, payloads(root.list[admin.Message]("/retained?pattern=mine&namespace="+namespace)), want)
	}
	ann.do("POST /publish?subject=theirs").refused(403, "forbidden", "theirs")
	ann.do("POST /publish?subject=mine&also=theirs").refused(403, "forbidden", "theirs")
	ann.do("POST /publish?subject=mine&namespace=/").refused(403, "forbidden", "namespace")
	ann.do("GET /retained?pattern=mine").refused(403, "forbidden", "mine")

	user.Namespaces, user.Write.Allow = acme[:1], []string{"theirs"}
	rig.Check(t, c.broker.Accounts().SetUser(t.Context(), user, ""))
	ann.do("POST /publish?subject=mine").refused(403, "forbidden", "mine")
	ann.do("POST /publish?subject=theirs&namespace=acme/b").refused(403, "forbidden", "")
	ann.do("POST /publish?subject=theirs").is(http.StatusOK)
}

func TestASessionFollowsItsUser(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	c.addRoot()
	c.addUser(codec.User{Name: "ann", Admin: true})
	c.send("POST /session", `{"user":"ann","password":"wrong"}`).refused(401, "login", "")
	cookie := c.send("POST /session", `{"user":"ann","password":"`+password+`"}`).is(http.StatusOK).Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure || cookie.MaxAge != 12*60*60 {
		t.Errorf("the cookie is %v", cookie)
	}
	c.with("Cookie", cookie.Name+"=guess").do("GET /status").is(http.StatusUnauthorized)

	root, oldest := c.logIn("root"), c.with("Cookie", cookie.Name+"="+cookie.Value)
	for range 31 {
		c.logIn("ann")
	}
	oldest.do("GET /status").is(http.StatusOK)
	ann := c.logIn("ann")
	oldest.do("GET /status").is(http.StatusUnauthorized)

	ann.send("PUT /namespace?name=x", "{}").done()
	root.send("PUT /user", `{"name":"ann","viewer":true}`).done()
	ann.send("PUT /namespace?name=x", "{}").refused(403, "forbidden", "viewer")
	root.send("PUT /user", `{"name":"ann","viewer":true,"password":"another"}`).done()
	ann.do("GET /status").refused(401, "login", "has ended")
	same(t, ann.get[admin.Identity]("/session"), admin.Identity{HasUsers: true})
}

func TestOnlyProgramsAreAskedForBasic(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	c.addRoot()
	for scheme, callers := range map[string][]caller{
		"Basic":   {c, c.as("root", "wrong"), c.with("Authorization", "Bearer x")},
		"Session": {c.with("Sec-Fetch-Dest", "empty"), c.with("Referer", c.base+"/")},
	} {
		for _, caller := range callers {
			same(t, strings.Fields(caller.do("GET /status").refused(401, "login", "").Header.Get("WWW-Authenticate"))[0], scheme)
		}
	}
}
