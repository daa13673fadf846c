package admin_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	api      = "/api/v1"
	password = "open sesame"
)

// caller makes requests of a server. Its methods that return one leave it as it is.
type caller struct {
	t      testing.TB
	broker *engine.Broker
	base   string
	http   *http.Client
	header http.Header
	// witness, if set, sees each exchange.
	witness func(request *http.Request, answer *answer)
}

func start(t testing.TB, config engine.Config) caller {
	t.Helper()
	config.HTTP.Listen, config.Loops = "127.0.0.1:0", 2
	b := rig.Broker(t, config)
	c := callerOf(t, "http://"+b.HTTPAddr(), &http.Transport{})
	c.broker = b
	return c
}

func callerOf(t testing.TB, base string, transport *http.Transport) caller {
	t.Cleanup(transport.CloseIdleConnections)
	return caller{t: t, base: base, http: &http.Client{Transport: transport, Timeout: rig.Patience}, header: http.Header{}}
}

func (c caller) with(key, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(key, value)
	return c
}

func (c caller) as(user, password string) caller {
	r := http.Request{Header: c.header.Clone()}
	r.SetBasicAuth(user, password)
	c.header = r.Header
	return c
}

// addUser returns a caller who logs in as that user.
func (c caller) addUser(u codec.User) caller {
	c.t.Helper()
	rig.Check(c.t, c.broker.Accounts().AddUser(rig.Context(c.t), u, password))
	return c.as(u.Name, password)
}

func (c caller) addRoot() caller {
	c.t.Helper()
	return c.addUser(codec.User{Name: "root", Admin: true, Read: codec.AllowAll(), Write: codec.AllowAll()})
}

// logIn returns a caller who has only a session's cookie.
func (c caller) logIn(user string) caller {
	c.t.Helper()
	c.header = http.Header{}
	cookie := c.send("POST /session", `{"user":"`+user+`","password":"`+password+`"}`).is(http.StatusOK).Cookies()[0]
	return c.with("Cookie", cookie.Name+"="+cookie.Value)
}

func (c caller) connect(options ...client.ConnectOption) *client.Conn {
	c.t.Helper()
	return rig.Connect(c.t, c.broker.Addr(), options...)
}

// request takes a method and a target. That is below /api/v1, unless it starts with "//".
func (c caller) request(line, body string) *http.Request {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "//") {
		target = target[1:]
	} else {
		target = api + target
	}
	r, err := http.NewRequest(method, c.base+target, strings.NewReader(body))
	rig.Check(c.t, err)
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(r.Header, c.header)
	r.Host = c.header.Get("Host")
	return r
}

// open leaves the answer's body unread.
func (c caller) open(r *http.Request) *answer {
	c.t.Helper()
	response, err := c.http.Do(r)
	rig.Check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return &answer{Response: response, t: c.t}
}

func (c caller) do(line string) *answer {
	c.t.Helper()
	return c.send(line, "")
}

func (c caller) send(line, body string) *answer {
	c.t.Helper()
	a := c.open(c.request(line, body)).read()
	if c.witness != nil {
		c.witness(c.request(line, body), a)
	}
	return a
}

func (c caller) get[T any](target string) T {
	c.t.Helper()
	return c.do("GET " + target).as[T]()
}

func (c caller) list[T any](target string) []T {
	c.t.Helper()
	return c.get[admin.Page[T]](target).Items
}

type answer struct {
	*http.Response
	t    testing.TB
	text string
}

func (a *answer) read() *answer {
	a.t.Helper()
	text, err := io.ReadAll(a.Body)
	rig.Check(a.t, err)
	a.text = string(text)
	return a
}

func (a *answer) is(status int) *answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("%s %.200s: got %d %.500s, want %d", a.Request.Method, a.Request.URL, a.StatusCode, a.text, status)
	}
	return a
}

func (a *answer) done() {
	a.t.Helper()
	a.is(http.StatusNoContent)
}

func (a *answer) as[T any]() T {
	a.t.Helper()
	return decode[T](a.t, a.is(http.StatusOK).text)
}

// refused wants a status and a code, and a cause that contains some text.
func (a *answer) refused(status int, code, cause string) *answer {
	a.t.Helper()
	same(a.t, a.is(status).Header.Get("Content-Type"), "application/json")
	if e := decode[admin.ErrorBody](a.t, a.text).Error; e.Code != code || e.Cause == "" || !strings.Contains(e.Cause, cause) {
		a.t.Errorf("%s %.200s: got %s, want the code %q and %q in the cause", a.Request.Method, a.Request.URL, a.text, code, cause)
	}
	return a
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%.500q: %v", text, err)
	}
	return value
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func each[T, U any](items []T, f func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

func payloads(messages []admin.Message) []string {
	return each(messages, func(m admin.Message) string { return *m.Data })
}

// lineOf returns a request for a route that is well-formed, and asks for what does not exist.
func lineOf(r admin.Route) string {
	values := url.Values{}
	for _, name := range r.Required {
		values.Set(name, map[string]string{"name": "x", "pattern": "x", "subject": "x", "from": "x", "to": "y", "id": "4000000000", "node": "9", "action": "read"}[name])
	}
	return r.Method + " /" + r.Path + "?" + values.Encode()
}
