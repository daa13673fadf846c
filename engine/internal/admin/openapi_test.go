package admin_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/engine/licence"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func description(c caller) *openapi3.T {
	c.t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData([]byte(c.do("GET /openapi.json").is(http.StatusOK).text))
	rig.Check(c.t, err)
	return doc
}

func operations(doc *openapi3.T) map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+api+path] = operation
		}
	}
	return all
}

func TestTheDescriptionHasEachRouteAndParameter(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{})
	doc := description(c)
	rig.Check(t, doc.Validate(t.Context()))
	described := operations(doc)
	for _, r := range admin.Routes() {
		name := r.Method + " " + r.Path
		operation := described[name]
		if delete(described, name); operation == nil {
			if strings.HasPrefix(r.Path, api) {
				t.Errorf("%s is not described", name)
			}
			continue
		}
		names := map[bool][]string{}
		for _, p := range operation.Parameters {
			names[p.Value.Required] = append(names[p.Value.Required], p.Value.Name)
			if s := p.Value.Schema.Value; s.Min != nil && !p.Value.Required {
				for _, beyond := range []float64{*s.Min - 1, *s.Max + 1} {
					c.do(fmt.Sprintf("%s&%s=%.0f", lineOf(r), p.Value.Name, beyond)).refused(400, "bad_request", fmt.Sprintf("from %.0f to %.0f", *s.Min, *s.Max))
				}
			}
		}
		for required, served := range map[bool][]string{true: r.Required, false: r.Optional} {
			if !slices.Equal(slices.Sorted(slices.Values(names[required])), slices.Sorted(slices.Values(served))) {
				t.Errorf("%s is described with %v, and takes %v (required: %v)", name, names[required], served, required)
			}
		}
	}
	for name := range described {
		t.Errorf("%s is described, and not served", name)
	}
}

// Real bodies cannot show a field that is described and does not exist, or one that they leave out.
func TestTheSchemasHaveTheFieldsOfTheTypes(t *testing.T) {
	t.Parallel()
	schemas := description(start(t, engine.Config{})).Components.Schemas
	reached := map[*openapi3.Schema]bool{}
	var compare func(where string, schema *openapi3.Schema, goType reflect.Type)
	compare = func(where string, schema *openapi3.Schema, goType reflect.Type) {
		switch reached[schema] = true; {
		case goType.Kind() == reflect.Pointer:
			compare(where, schema, goType.Elem())
		case schema.Items != nil:
			compare(where, schema.Items.Value, goType.Elem())
		case goType.Kind() == reflect.Struct && goType != reflect.TypeFor[time.Time]():
			unmatched := maps.Clone(schema.Properties)
			for _, f := range reflect.VisibleFields(goType) {
				name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				if property := unmatched[name]; property != nil {
					compare(where+"."+name, property.Value, f.Type)
				} else if f.IsExported() && !f.Anonymous && where+"."+name != "LinkPage.items.tls" { // which is always empty
					t.Errorf("%s lacks %s", where, name)
				}
				delete(unmatched, name)
			}
			for name := range unmatched {
				t.Errorf("%s has %s, and %v does not", where, name, goType)
			}
		}
	}
	for name, goType := range map[string]reflect.Type{
		"Error": reflect.TypeFor[admin.ErrorBody](), "Credentials": admin.Credentials, "Session": reflect.TypeFor[admin.Identity](),
		"User": admin.Account, "Decision": reflect.TypeFor[admin.Decision](), "StoreInfo": reflect.TypeFor[codec.StoreInfo](),
		"Durable": reflect.TypeFor[codec.Durable](), "Link": reflect.TypeFor[codec.Link](), "Published": reflect.TypeFor[admin.Published](),
		"ClusterInfo": reflect.TypeFor[codec.ClusterInfo](),
		"Count":       reflect.TypeFor[admin.Count](), "Skipped": reflect.TypeFor[admin.Count](),
		"StatusPage": pageType[codec.Status](), "EventPage": pageType[codec.Event](), "UserPage": pageType[codec.UserInfo](),
		"NamespacePage": pageType[codec.NamespaceInfo](), "LicencePage": pageType[codec.LicenceInfo](), "ConnectionPage": pageType[codec.ConnectionInfo](),
		"SubscriptionPage": pageType[codec.SubscriptionInfo](), "SubjectPage": pageType[codec.SubjectInfo](), "DurablePage": pageType[codec.DurableInfo](),
		"QueuePage": pageType[codec.QueueInfo](), "MessagePage": pageType[admin.Message](), "TopicPage": pageType[codec.Topic](), "LinkPage": pageType[codec.LinkInfo](),
	} {
		compare(name, schemas[name].Value, goType)
	}
	for name, schema := range schemas {
		if !reached[schema.Value] {
			t.Errorf("%s is compared with no type", name)
		}
	}
}

func pageType[T any]() reflect.Type { return reflect.TypeFor[admin.Page[T]]() }

// contract checks real exchanges against the description.
type contract struct {
	t   *testing.T
	doc *openapi3.T
	// untried has the operations that have yet to succeed.
	untried map[string]*openapi3.Operation
}

func (k *contract) check(r *http.Request, a *answer) {
	k.t.Helper()
	path := strings.TrimPrefix(r.URL.Path, api)
	item := k.doc.Paths.Value(path)
	in := &openapi3filter.RequestValidationInput{
		Request: r, Route: &routers.Route{Spec: k.doc, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, RejectWhenRequestBodyNotSpecified: true},
	}
	out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: a.StatusCode, Header: a.Header}
	out.SetBodyBytes([]byte(a.text))
	if err := errors.Join(openapi3filter.ValidateRequest(k.t.Context(), in), openapi3filter.ValidateResponse(k.t.Context(), out)); err != nil {
		k.t.Errorf("%s %s: %v", r.Method, r.URL, err)
	}
	if a.StatusCode < http.StatusBadRequest && in.Route.Operation.Responses.Status(a.StatusCode) != nil {
		delete(k.untried, r.Method+" "+r.URL.Path)
	}
}

func TestEachOperationWorksAsDescribed(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{Store: engine.StoreConfig{Dir: t.TempDir(), MaxDeliveries: 1}, Licences: licensed(t)})
	k := &contract{t: t, doc: description(c)}
	k.untried, c.witness = operations(k.doc), k.check
	c.do("GET /openapi.json").is(http.StatusOK)
	tourMessages(c)
	tourQueues(c)
	tourTopicsAndLinks(c)
	tourOverview(c)

	tail := c.tail("t")
	c.send("POST /publish?subject=t", "seen").is(http.StatusOK)
	rig.Check(t, k.doc.Components.Schemas["Message"].Value.VisitJSON(tail.expect[map[string]any]("message")))
	tail.text = "event: ready\ndata: {}\n\n"
	openapi3filter.RegisterBodyDecoder("text/event-stream", openapi3filter.PlainBodyDecoder)
	k.check(c.request("GET /tail?pattern=t", ""), tail.answer)

	tourCluster(t, k)
	tourBackup(c)
	tourAccounts(c)
	for name := range k.untried {
		t.Errorf("%s has not been seen to succeed with the status that is described", name)
	}
}

func licensed(t *testing.T) engine.LicenceConfig {
	public, private, err := licence.NewKeys()
	rig.Check(t, err)
	key, err := licence.ReadPrivateKey(fileOf(t, private))
	rig.Check(t, err)
	text, err := licence.Sign(licence.Terms{Namespace: codec.Namespace{Group: "acme", Product: "trading"}, Connections: 5, Expires: time.Now().AddDate(1, 0, 0)}, key)
	rig.Check(t, err)
	return engine.LicenceConfig{KeyFile: fileOf(t, public), Files: []string{fileOf(t, text)}}
}

func tourMessages(c caller) {
	t := c.t
	inbox := rig.Subscribe(t, c.connect(), "md.>")
	same(t, c.send("POST /publish?subject=md.a&priority=9&qos=1&ttl=1h&cost=7&reply_to=back&header=k:v:w&header=k:&compress=s2&also=md.b", "tick").as[admin.Published](), admin.Published{})
	got := inbox.Await(2)
	m := got[0]
	same(t, fmt.Sprintln(m.Subject(), got[1].Subject(), string(m.Data), m.Priority(), m.QoS(), m.TTL().Round(time.Hour), m.Cost(), m.ReplyTo(), m.Header("k")), "md.a md.b tick 9 1 1h0m0s 7 back v:w\n")

	c.send("PUT /durable", `{"name":"audit","filters":["log.>"],"shared":true,"expiry_ns":3600000000000}`).done()
	first := c.send("POST /publish?subject=log.a&key=once&header=a:b", "one").as[admin.Published]()
	same(t, first, admin.Published{ID: max(first.ID, 1<<53), Persistent: true})
	same(t, c.send("POST /publish?subject=log.a&key=once", "again").as[admin.Published](), admin.Published{ID: first.ID, Persistent: true, Duplicate: true})
	c.send("POST /publish?subject=log.b&retain=true", "two").is(http.StatusOK)
	d := c.list[codec.DurableInfo]("/durables")[0]
	same(t, fmt.Sprintln(d.Name, d.Filters, d.Shared, d.Expiry, d.Owed), "audit [log.>] true 1h0m0s 2\n")

	stored := c.list[admin.Message]("/messages?pattern=log.*&since=" + d.Oldest.UTC().Format(time.RFC3339Nano))
	same(t, payloads(stored), []string{"one", "two"})
	same(t, stored[0].ID, first.ID)
	same(t, payloads(c.list[admin.Message]("/messages?pattern=log.*&since=2999-01-01T00:00:00Z")), nil)
	same(t, payloads(c.list[admin.Message]("/retained?pattern=log.*")), []string{"two"})
	same(t, c.list[codec.SubjectInfo]("/subjects?match=log.b"), []codec.SubjectInfo{{Subject: "log.b", Stored: 1, Retained: true}})
	same(t, c.get[codec.StoreInfo]("/store").Messages, 2)
	same(t, c.do("DELETE /messages?pattern=log.*").as[admin.Count]().Count, 2)
	c.do("DELETE /durable?name=audit").done()
	c.do("DELETE /durable?name=audit").refused(404, "not_found", "audit")
}

func tourQueues(c caller) {
	t := c.t
	for _, subject := range []string{"jobs.a", "jobs.b"} {
		c.send("POST /publish?persistent=true&any=true&subject="+subject, subject).is(http.StatusOK)
	}
	same(t, slices.Sorted(slices.Values(payloads(c.list[admin.Message]("/queues/messages?pattern=jobs.*")))), []string{"jobs.a", "jobs.b"})
	worker := c.connect()
	_, err := worker.Subscribe(rig.Context(t), "jobs.*", func(*client.Message) error { return errors.New("no") })
	rig.Check(t, err)
	rig.Until(t, "both are dead letters", func() bool {
		queues, err := worker.Queues(rig.Context(t))
		return err == nil && queues[0].DeadLetters+queues[1].DeadLetters == 2
	})
	rig.Check(t, worker.Close())
	same(t, payloads(c.list[admin.Message]("/dead-letters?pattern=jobs.b")), []string{"jobs.b"})
	same(t, c.do("POST /dead-letters/resend?pattern=jobs.a").as[admin.Count]().Count, 1)
	same(t, c.do("DELETE /dead-letters?pattern=jobs.*").as[admin.Count]().Count, 1)
	same(t, each(c.list[codec.QueueInfo]("/queues"), func(q codec.QueueInfo) string { return fmt.Sprintln(q.Subject, q.Owed, q.DeadLetters) }), []string{"jobs.a 1 0\n"})
}

func tourTopicsAndLinks(c caller) {
	t := c.t
	c.send("POST /topics", `{"name":"jobs.*","overflow":"block","qos":0}`).done()
	c.send("POST /topics", `{"name":"jobs.*"}`).refused(409, "conflict", "already")
	same(t, c.get[codec.Topic]("/topic?name=jobs.*"), codec.Topic{Name: "jobs.*", Overflow: codec.OverflowBlock, QoS: new(0)})
	c.send("PUT /topic", `{"name":"jobs.*","ttl_ns":60000000000,"compression":"zstd","eviction":"high"}`).done()
	same(t, c.list[codec.Topic]("/topics"), []codec.Topic{{Name: "jobs.*", TTL: time.Minute, Compression: codec.Zstd, Eviction: codec.EvictionHigh}})
	same(t, len(c.list[codec.Topic]("/topics?namespace=other")), 0)
	c.do("DELETE /topic?name=jobs.*").refused(409, "in_use", "owed")
	c.do("DELETE /topic?name=jobs.*&purge=true").done()

	same(t, c.send("POST /links", `{"from":"a.*","to":"b.*"}`).as[codec.LinkInfo]().State, codec.LinkUp)
	same(t, c.send("PUT /link", `{"from":"a.*","to":"b.*","cost":5}`).as[codec.LinkInfo]().Cost, 5)
	same(t, c.list[codec.LinkInfo]("/links")[0].Link, codec.Link{From: "a.*", To: "b.*", Cost: 5})
	c.do("DELETE /link?from=a.*&to=b.*").done()
	same(t, len(c.list[codec.LinkInfo]("/links")), 0)

	far := "gannet://" + rig.Broker(t, engine.Config{Loops: 1}).Addr()
	added := c.send("POST /links", `{"from":"c","to":"c","remote":"`+far+`"}`).as[codec.LinkInfo]()
	c.do("DELETE /link?from=c&to=c&remote=" + added.Remote).done()
}

func tourOverview(c caller) {
	t := c.t
	conn := c.connect(client.Name("laggard"), client.NoReconnect())
	rig.Subscribe(t, conn, "slow.>")
	id := fmt.Sprint(conn.ID())
	same(t, each(c.list[codec.ConnectionInfo]("/connections?match=laggard"), func(i codec.ConnectionInfo) uint32 { return i.ID }), []uint32{conn.ID()})
	same(t, each(c.list[codec.SubscriptionInfo]("/subscriptions?connection="+id), func(s codec.SubscriptionInfo) string { return s.Pattern }), []string{"slow.>"})
	c.do("DELETE /connection?id=" + id).done()
	<-conn.Done()
	same(t, errors.Is(conn.Err(), client.ErrEjected), true)
	same(t, c.list[codec.Event]("/events?match=create-topic")[0].Message, "changed the catalog")
	same(t, c.get[codec.Status]("/status").Published, c.broker.Status().Published)
	same(t, c.list[codec.LicenceInfo]("/licences")[0].Connections, 5)

	quiet := c
	quiet.witness = nil
	rig.Until(t, "there is a history", func() bool { return len(quiet.list[codec.Status]("/history")) > 0 })
	same(t, c.list[codec.Status]("/history?since=2000-01-01T00:00:00Z&limit=1")[0].Loops, 2)

	c.send("PUT /namespace?name=acme/risk", `{"connections":3}`).done()
	same(t, c.list[codec.NamespaceInfo]("/namespaces?match=risk"), []codec.NamespaceInfo{{Namespace: codec.Namespace{Group: "acme", Product: "risk"}, Limits: codec.Limits{Connections: 3}}})
}

func tourBackup(c caller) {
	t := c.t
	c.send("POST /publish?subject=kept&retain=true", "safe").is(http.StatusOK)
	backup, dir := c.do("GET /backup").is(http.StatusOK), t.TempDir()
	same(t, backup.ContentLength, int64(len(backup.text)))
	_, err := engine.Restore(t.Context(), strings.NewReader(backup.text), engine.StoreConfig{Dir: dir}, nil)
	rig.Check(t, err)
	restored := start(t, engine.Config{Store: engine.StoreConfig{Dir: dir}})
	same(t, payloads(restored.list[admin.Message]("/retained?pattern=kept")), []string{"safe"})
	if rig.Nodes(t) == 1 { // as no node is transient
		start(t, engine.Config{}).do("GET /backup").refused(422, "unsupported", "")
	}
}

func tourAccounts(c caller) {
	t := c.t
	same(t, c.get[admin.Identity]("/session"), admin.Identity{LoggedIn: true, User: codec.Anonymous, Role: admin.Administrator})
	c.send("POST /users", `{"name":"root","admin":true,"password":"`+password+`"}`).done()
	same(t, c.get[admin.Identity]("/session"), admin.Identity{HasUsers: true})
	c = c.logIn("root")

	c.send("POST /users", `{"name":"ann","certificate":true,"namespaces":[{"group":"acme"}],"read":{"allow":["md.>"],"deny":["md.secret"]},"limits":{"connections":2}}`).done()
	revision := c.get[codec.UserInfo]("/user?name=ann").Revision
	for query, want := range map[string]admin.Decision{
		"read&subject=md.a": {Allowed: true, Rule: "md.>"}, "read&subject=md.secret": {Rule: "md.secret"}, "write&subject=md.a": {}, "read&subject=channel:1234": {},
	} {
		same(t, c.get[admin.Decision]("/user/can?name=ann&action="+query), want)
	}
	replacement := fmt.Sprintf(`{"name":"ann","certificate":true,"viewer":true,"revision":%d}`, revision)
	c.send("PUT /user", replacement).done()
	c.send("PUT /user", replacement).refused(409, "conflict", "ann")
	same(t, each(c.list[codec.UserInfo]("/users"), func(u codec.UserInfo) bool { return u.Viewer }), []bool{true, false})
	c.do("DELETE /user?name=ann").done()
	c.do("GET /user?name=ann").refused(404, "not_found", "ann")
	c.do("DELETE /session").done()
	c.do("GET /users").refused(401, "login", "log in")
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	rig.Check(t, os.WriteFile(path, content, 0o600))
	return path
}
