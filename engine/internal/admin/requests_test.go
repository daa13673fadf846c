package admin_test

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var badRequests = []struct {
	line, body  string
	status      int
	code, cause string
}{
	{"GET /nothing", "", 404, "not_found", "openapi.json"},
	{"PATCH /user", "", 405, "method", "DELETE, GET, PUT"},
	{"GET /publish?subject=x", "", 405, "method", "POST"},
	{"GET /users?limt=1", "", 400, "bad_request", `no parameter "limt"`},
	{"GET /users?limit=1&limit=2", "", 400, "bad_request", "more than once"},
	{"GET /users?limit=ten", "", 400, "bad_request", "whole number"},
	{"GET /users?match=%zz", "", 400, "bad_request", "malformed"},
	{"GET /users?match=%ff", "", 400, "bad_request", "UTF-8"},
	{"GET /user", "", 400, "bad_request", "name is missing"},
	{"GET /user?name=", "", 400, "out_of_range", "length"},
	{"GET /user/can?name=anonymous&action=eat&subject=x", "", 400, "bad_request", "write or read"},
	{"GET /user/can?name=anonymous&action=read&subject=*", "", 400, "invalid_subject", "wildcard"},
	{"GET /topics?namespace=a/b/c", "", 400, "bad_request", "namespace"},
	{"GET /history?since=yesterday", "", 400, "bad_request", "a time"},
	{"GET /history?since=9999-12-31T23:59:59-10:00", "", 400, "bad_request", "a time"},
	{"GET /history?after=x", "", 400, "bad_request", "next"},
	{"GET /events?after=x", "", 400, "out_of_range", "ID"},
	{"GET /messages?pattern=x&after=-1", "", 400, "bad_request", "next"},
	{"GET /retained?pattern=x&after=100001", "", 400, "out_of_range", "narrower"},
	{"GET /tail?pattern=a..b", "", 400, "invalid_subject", "empty level"},
	{"DELETE /dead-letters?pattern=", "", 400, "invalid_subject", "0 bytes"},
	{"DELETE /connection?id=0", "", 400, "bad_request", "from 1"},
	{"DELETE /connection?id=4000000000", "", 404, "not_found", "4000000000"},
	{"POST /publish?subject=a/b", "x", 400, "invalid_subject", `"/"`},
	{"POST /publish?subject=x&persistent=yes", "x", 400, "bad_request", "true or false"},
	{"POST /publish?subject=x&ttl=5", "x", 400, "bad_request", "unit"},
	{"POST /publish?subject=x&ttl=-5s", "x", 400, "out_of_range", "TTL"},
	{"POST /publish?subject=x&header=k", "x", 400, "bad_request", "key:value"},
	{"POST /publish?subject=x&compress=zip", "x", 400, "bad_request", "zstd"},
	{"POST /publish?subject=x&retain=true&any=true", "x", 400, "out_of_range", "retained"},
	{"POST /publish?subject=x", strings.Repeat("x", 1001), 413, "too_large", "1000"},
	{"POST /session", strings.Repeat(" ", 4097), 413, "too_large", "4096"},
	{"POST /topics", "", 415, "media_type", "application/json"},
	{"POST /topics", `{"name":`, 400, "bad_request", "not JSON"},
	{"POST /topics", `{"name":"x"} {}`, 400, "bad_request", "not JSON"},
	{"POST /topics", `{"name":"x","name":"y"}`, 400, "bad_request", "duplicate"},
	{"POST /topics", `null`, 400, "bad_request", "object"},
	{"POST /topics", `[]`, 400, "bad_request", "object"},
	{"POST /topics", `{"name":"x","hold":1}`, 400, "bad_request", `"/hold"`},
	{"POST /topics", `{"name":"x","overflow":"spill"}`, 400, "out_of_range", "drop, disconnect, block"},
	{"POST /users", `{"name":"x","read":{"alow":[]}}`, 400, "bad_request", `no field "/read/alow"`},
	{"POST /users", `{"name":"x","read":{"allow":["a b"]}}`, 400, "invalid_subject", "a b"},
	{"PUT /durable", `{"name":"x","filters":[]}`, 400, "out_of_range", "filters"},
}

func TestABadRequestIsToldItsCause(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{MaxPayloadBytes: 1000})
	for _, test := range badRequests {
		c.send(test.line, test.body).refused(test.status, test.code, test.cause)
	}
	same(t, c.do("PATCH /user").Header.Get("Allow"), "DELETE, GET, PUT")
	c.with("Content-Type", "text/plain").send("POST /topics", `{"name":"x"}`).refused(415, "media_type", "text/plain")
	c.with("Content-Encoding", "gzip").send("POST /publish?subject=x", "x").refused(415, "media_type", "Content-Encoding")
	same(t, c.broker.Status().Published, 0)
}

func TestLargeBodiesAreBounded(t *testing.T) {
	t.Parallel()
	c := start(t, engine.Config{Store: engine.StoreConfig{LimitBytes: 1 << 20}})
	inbox, large := rig.Subscribe(t, c.connect(), "x"), string(rig.Numbered(1, 200<<10))
	chunked := func(line string, body io.Reader) *http.Request {
		r := c.request(line, "{}")
		r.Body, r.GetBody, r.ContentLength = io.NopCloser(body), nil, -1
		return r
	}
	c.open(chunked("POST /session", strings.NewReader(strings.Repeat(" ", 4097)))).read().refused(413, "too_large", "4096")
	announced := c.with("Expect", "100-continue").request("POST /publish?subject=x", "x")
	never, cancel := io.Pipe()
	announced.Body, announced.ContentLength = never, codec.MaxPayloadBytes+1
	c.open(announced).read().refused(413, "too_large", "67108864")
	rig.Check(t, cancel.Close())

	// Of three that are under way, one is too many.
	answers, finish := make(chan int), make(chan struct{})
	for range 3 {
		r := chunked("POST /publish?subject=x", io.MultiReader(strings.NewReader(large), gate(finish)))
		go func() {
			status := 0
			if response, err := c.http.Do(r); err == nil {
				status, _ = response.StatusCode, response.Body.Close()
			}
			answers <- status
		}()
	}
	same(t, <-answers, http.StatusTooManyRequests)
	c.send("POST /publish?subject=small", "x").is(http.StatusOK)
	close(finish)
	same(t, []int{<-answers, <-answers}, []int{200, 200})
	same(t, string(inbox.Await(2)[1].Data) == large, true)

	var last *answer
	rig.Until(t, "the store is full", func() bool {
		last = c.send("POST /publish?subject=held&hold=true", large)
		return last.StatusCode != http.StatusOK
	})
	last.refused(507, "store_full", "")
}

// gate is a reader that ends when it is closed.
type gate chan struct{}

func (g gate) Read([]byte) (int, error) {
	<-g
	return 0, io.EOF
}

// FuzzRequest wants success or a 4xx with a cause for any query and body, and a broker that goes on.
func FuzzRequest(f *testing.F) {
	// These would end the fuzzer's access, take long, or have the broker connect to whatever the input names.
	routes := slices.DeleteFunc(admin.Routes(), func(r admin.Route) bool {
		return !strings.HasPrefix(r.Path, api) || strings.HasPrefix(r.Path, api+"/link") && r.Method != http.MethodDelete && r.Method != http.MethodGet ||
			r.Method != http.MethodGet && strings.HasPrefix(r.Path, api+"/user") || r.Path == api+"/connection"
	})
	for i, r := range routes {
		_, query, _ := strings.Cut(lineOf(r), "?")
		f.Add(uint8(i), query, bodies[strings.TrimPrefix(r.Path, api)])
		for _, bad := range badRequests {
			if line, query, _ := strings.Cut(bad.line, "?"); line == r.Method+" "+strings.TrimPrefix(r.Path, api) {
				f.Add(uint8(i), query, bad.body)
			}
		}
	}
	c := start(f, engine.Config{Store: engine.StoreConfig{LimitBytes: 4 << 20, Evict: true}})
	f.Fuzz(func(t *testing.T, route uint8, query, body string) {
		c, r := c, routes[int(route)%len(routes)]
		c.t = t
		if _, err := url.Parse("?" + query); err != nil || strings.ContainsAny(query, " #") || len(query) > 16<<10 || len(body) > 64<<10 {
			t.Skip("it is no request")
		}
		a := c.open(c.request(r.Method+" /"+r.Path+"?"+query, body))
		switch isJSON := a.Header.Get("Content-Type") == "application/json"; {
		case a.StatusCode >= 500 && a.StatusCode != http.StatusInsufficientStorage:
			t.Fatalf("got %d %s", a.StatusCode, a.read().text)
		case a.StatusCode >= 400:
			a.read().refused(a.StatusCode, decode[admin.ErrorBody](t, a.text).Error.Code, "")
		case isJSON:
			decode[struct{}](t, a.read().text)
		}
	})
}

func TestACauseSaysWhatItIsAbout(t *testing.T) {
	t.Parallel()
	start(t, engine.Config{}).do("GET /tail?pattern=").refused(400, "invalid_subject", "subject: it has 0 bytes")
}
