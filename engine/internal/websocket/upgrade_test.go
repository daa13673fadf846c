package websocket_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gannetmq/gannet/engine/internal/websocket"
)

const offersMQTT = "Sec-WebSocket-Protocol: mqtt"

// request has the key of the example in RFC 6455.
func request(host string, headers ...string) string {
	return strings.Join(append([]string{
		"GET /any/path?x=1 HTTP/1.1", "Host: " + host, "Upgrade: websocket", "Connection: keep-alive, Upgrade",
		"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version: 13",
	}, headers...), "\r\n") + "\r\n\r\n"
}

type socket struct {
	io.Reader
	io.Writer
}

// answer is what a client gets, which is nothing if status is 0, and what Upgrade returns.
type answer struct {
	status     int
	header     http.Header
	body, rest string
	err        error
}

func upgrade(t *testing.T, p websocket.Policy, input io.Reader) answer {
	t.Helper()
	var written bytes.Buffer
	rest, err := p.Upgrade(socket{input, &written})
	if written.Len() == 0 {
		return answer{err: err}
	}
	response, bad := http.ReadResponse(bufio.NewReader(&written), nil)
	if bad != nil {
		t.Fatal(bad)
	}
	body, bad := io.ReadAll(response.Body)
	if bad != nil {
		t.Fatal(bad)
	}
	if (err == nil) != (response.StatusCode == http.StatusSwitchingProtocols) {
		t.Fatalf("the status is %d, and the error %v", response.StatusCode, err)
	}
	return answer{response.StatusCode, response.Header, string(body), string(rest), err}
}

func TestAnUpgradeLosesNothingThatFollowsTheRequest(t *testing.T) {
	text, frames := request("mq", offersMQTT, "Cookie: "+strings.Repeat("c", 9000), "Sec-WebSocket-Extensions: permessage-deflate"), strings.Repeat("\x82\r\n\r\n", 9000)
	for _, input := range []io.Reader{
		strings.NewReader(text + frames),
		iotest.OneByteReader(strings.NewReader(text + frames)),
		strings.NewReader(strings.ReplaceAll(text, "\r", "") + frames),
	} {
		got := upgrade(t, websocket.Policy{}, input)
		if got.header.Get("Sec-WebSocket-Accept") != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" || got.header.Get("Sec-WebSocket-Extensions") != "" {
			t.Errorf("got %v, %v", got.header, got.err)
		}
		if unread, _ := io.ReadAll(input); got.rest+string(unread) != frames {
			t.Errorf("%d bytes are returned and %d unread, of %d", len(got.rest), len(unread), len(frames))
		}
	}
}

func TestTheSubprotocolIsMQTTWheneverThatIsOffered(t *testing.T) {
	for offer, want := range map[string]string{
		"mqtt": "mqtt", "mqttv3.1": "mqttv3.1", "chat,mqttv3.1 , mqtt": "mqtt", "mqttv3.1\r\nsec-websocket-protocol: mqtt": "mqtt", "MQTT, mqtts": "",
	} {
		got := upgrade(t, websocket.Policy{}, strings.NewReader(request("mq", "Sec-WebSocket-Protocol: "+offer)))
		if strings.Join(got.header.Values("Sec-WebSocket-Protocol"), ",") != want || (got.err == nil) != (want != "") {
			t.Errorf("%q: got %v, %v", offer, got.header, got.err)
		}
	}
}

func TestABadRequestIsToldTheCause(t *testing.T) {
	good := request("mq", offersMQTT)
	for _, test := range []struct {
		text   string
		status int
		cause  string
	}{
		{request("mq"), 400, `the subprotocol "mqtt"`},
		{"GET / HTTP/1.1\r\nHost: mq\r\n\r\n", 400, "this port is for MQTT over WebSocket"},
		{"GET\r\n\r\n", 400, "malformed"},
		{"\x10\x0C\x00\x04MQTT\x04\x02\x00\x00\x00\x00", 400, "not HTTP"},
		{strings.Replace(good, "GET", "POST", 1), 405, "method"},
		{strings.Replace(good, "Version: 13", "Version: 8", 1), 426, "Version"},
		{request("mq", offersMQTT, "Cookie: "+strings.Repeat("c", 32<<10)), 431, "more than 32768 bytes"},
		{request("mq", offersMQTT, strings.Repeat("A: b\r\n", 6000)+"A: b"), 431, "more than 32768 bytes"},
	} {
		got := upgrade(t, websocket.Policy{}, strings.NewReader(test.text))
		if got.status != test.status || !strings.Contains(got.body, test.cause) || !strings.Contains(got.err.Error(), test.cause) {
			t.Errorf("%.60q: got %+v", test.text, got)
		}
	}
}

func TestABrokenConnectionIsTheError(t *testing.T) {
	for _, start := range []string{"", "GET / HTTP/1.1\r\nHo"} {
		got := upgrade(t, websocket.Policy{}, io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe)))
		if got.status != 0 || !errors.Is(got.err, io.ErrClosedPipe) {
			t.Errorf("after %q: got %+v", start, got)
		}
	}
	closed, w := io.Pipe()
	closed.CloseWithError(io.ErrClosedPipe)
	if _, err := (websocket.Policy{}).Upgrade(socket{strings.NewReader(request("mq", offersMQTT)), w}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestWhichPagesMayConnect(t *testing.T) {
	var (
		strict = websocket.Policy{}
		safe   = websocket.Policy{NamesAreSafe: true}
		all    = websocket.Policy{Origins: []string{"*"}}
		listed = websocket.Policy{Origins: []string{"HTTPS://App.Example.com:443/", "http://[2001:DB8:0::1]:81", "chrome-extension://abc"}}
	)
	for _, test := range []struct {
		policy       websocket.Policy
		origin, host string
		admitted     bool
	}{
		{strict, "http://localhost:3000", "mq", true},
		{strict, "capacitor://localhost", "mq", true},
		{strict, "http://127.0.0.2", "mq", true},
		{strict, "https://[::1]:8", "mq", true},
		{strict, "http://localhost.example.com", "localhost", false},
		{strict, "http://127.0.0.1.example.com", "127.0.0.1", false},
		{strict, "http://localhost@example.com", "localhost", false},
		{strict, "https://example.com", "localhost:8083", false},

		{strict, "http://192.0.2.1:80", "192.0.2.1:8083", true},
		{strict, "http://[2001:db8::1]", "[2001:db8::1]:8083", true},
		{strict, "http://192.0.2.2", "192.0.2.1:8083", false},
		{strict, "http://example.com:8083", "example.com:8083", false},
		{safe, "https://example.com", "Example.com:8083", true},
		{safe, "https://app.example.com", "example.com", false},
		{safe, "null", "null", false},
		{safe, "", "", false},

		{listed, "https://app.example.com", "mq", true},
		{listed, "http://[2001:db8::1]:81", "mq", true},
		{listed, "chrome-extension://abc", "mq", true},
		{listed, "http://app.example.com", "mq", false},
		{listed, "https://app.example.com:444", "mq", false},
		{listed, "https://app.example.com.example.org", "mq", false},
		{listed, "https://app.example.com\r\norigin: https://example.org", "mq", false},
		{listed, "null", "mq", false},
		{all, "https://example.org", "mq", true},
		{all, "null", "mq", true},
	} {
		got := upgrade(t, test.policy, strings.NewReader(request(test.host, "Origin: "+test.origin, offersMQTT)))
		if refused := got.status == http.StatusForbidden && strings.Contains(got.body, "--mqtt-ws-origin"); refused == test.admitted || refused == (got.err == nil) {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestCheckOrigin(t *testing.T) {
	for _, origin := range []string{"*", "https://app.example.com", "http://a:8080/", "http://[::1]:1", "app://x"} {
		if err := websocket.CheckOrigin(origin); err != nil {
			t.Error(err)
		}
	}
	for _, origin := range []string{
		"", "null", "file://", "app.example.com", "app.example.com:80", "//a", "https://*.example.com", "https://a/page", "https://a?", "https://a#b",
		"https://ann:hush@a", "https://a:65536", "https://:1", "https://a,b", "https://a https://b", "https://é.example",
	} {
		if err := websocket.CheckOrigin(origin); err == nil || !strings.Contains(err.Error(), "SCHEME://HOST") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", origin, err)
		}
	}
}

// FuzzUpgrade wants a well-formed response to any request, and no page admitted that has nothing of the broker's in its name.
func FuzzUpgrade(f *testing.F) {
	f.Add(request("mq", offersMQTT)+"\x82\x00", "https://example.com")
	f.Add(request("[::1]:1", "Origin: http://[::1]", "Sec-WebSocket-Protocol: a, mqttv3.1"), "http://localhost:1")
	f.Add("GET / HTTP/1.0\n\n", "null")
	f.Fuzz(func(t *testing.T, text, origin string) {
		if got := upgrade(t, websocket.Policy{NamesAreSafe: true}, strings.NewReader(text)); got.status == 0 && !errors.Is(got.err, io.EOF) {
			t.Fatalf("no response, and the error %v", got.err)
		}
		input := request("mq", offersMQTT, "Origin: "+origin)
		if websocket.CheckOrigin(origin) == nil {
			if got := upgrade(t, websocket.Policy{Origins: []string{origin}}, strings.NewReader(input)); got.err != nil && len(input) <= 32<<10 {
				t.Fatalf("a listed origin is refused: %v", got.err)
			}
		}
		local := strings.Contains(strings.ToLower(origin), "localhost") || strings.Contains(origin, "127.") || strings.Contains(origin, "[")
		if got := upgrade(t, websocket.Policy{}, strings.NewReader(input)); got.err == nil && !local {
			t.Fatalf("%q is admitted", origin)
		}
	})
}
