package interop

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// foreignHost is a web site's name, which the browser alone resolves, to loopback.
const foreignHost = "shop.example"

// One browser serves all three, as it takes longer to start than they do to run.
func TestMQTTjsInChromium(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	page, err := os.ReadFile("testdata/peer.html")
	rig.Check(t, err)
	port := servePage(t, string(page))
	local, foreign := "http://"+net.JoinHostPort(host, port), "http://"+net.JoinHostPort(foreignHost, port)

	t.Run("exchange", func(t *testing.T) {
		b, tab := serve(t), openTab(browser, t)
		exchange(t, b, func(t *testing.T, v version) peer {
			c := loadMQTTjs(tab, t, local)
			rig.Check(t, c.connect(host, b, v))
			return c
		}, v311, v5)
	})

	t.Run("foreign origin", func(t *testing.T) {
		b, tab := serve(t), openTab(browser, t)
		// The second is a page that has pointed its own name at the broker.
		for _, brokerHost := range []string{host, foreignHost} {
			c := loadMQTTjs(tab, t, foreign)
			console := chromedp.Console(c.ctx)
			if c.connect(brokerHost, b, v5) == nil {
				t.Fatalf("%s has connected to the broker at %s", foreign, brokerHost)
			}
			for line, err := range console {
				if rig.Check(t, err); strings.Contains(line.Text, "WebSocket") {
					if !strings.HasSuffix(line.Text, "response code: 403") {
						t.Fatalf("the browser says %q, want a refusal by the broker", line.Text)
					}
					break
				}
			}
		}
		rig.Check(t, loadMQTTjs(tab, t, foreign).connect(host, serve(t, "--mqtt-ws-origin", foreign), v5))
	})

	t.Run("snippet", func(t *testing.T) { checkPageSnippet(openTab(browser, t), t) })
}

// startBrowser starts a Chromium that can reach nothing but loopback.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	rig.Check(t, err)
	allocator, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.StartTimeout(rig.Patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP %s %s, MAP * ~NOTFOUND, EXCLUDE %[2]s", foreignHost, host)))...)
	t.Cleanup(cancel)
	return openTab(allocator, t)
}

func openTab(browser context.Context, t *testing.T) context.Context {
	t.Helper()
	tab, cancel := chromedp.NewContext(browser)
	t.Cleanup(cancel)
	rig.Check(t, chromedp.Do(tab))
	return tab
}

// visit loads a page, and returns a context for it that ends after rig.Patience.
func visit(tab context.Context, t *testing.T, url string) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(tab, rig.Patience)
	t.Cleanup(cancel)
	rig.Check(t, chromedp.Do(ctx, chromedp.Navigate(url)))
	return ctx
}

// servePage serves a page on loopback, beside what npm has installed.
func servePage(t *testing.T, page string) (port string) {
	t.Helper()
	_, err := os.Stat("node_modules/mqtt")
	rig.Check(t, err)
	mux := http.NewServeMux()
	mux.Handle("GET /node_modules/", http.FileServer(http.Dir(".")))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	_, port, err = net.SplitHostPort(server.Listener.Addr().String())
	rig.Check(t, err)
	return port
}

// mqttJS is a load of testdata/peer.html.
type mqttJS struct {
	t   *testing.T
	ctx context.Context
}

func loadMQTTjs(tab context.Context, t *testing.T, url string) mqttJS {
	t.Helper()
	return mqttJS{t, visit(tab, t, url)}
}

func (c mqttJS) connect(brokerHost string, b *broker, v version) error {
	return c.do(fmt.Sprintf(`peer.connect("ws://%s/mqtt", %d)`, net.JoinHostPort(brokerHost, b.webSocketPort), v))
}

func (c mqttJS) publish(m message) {
	c.t.Helper()
	rig.Check(c.t, c.do(fmt.Sprintf("peer.publish(%s)", toJSON(c.t, m))))
}

func (c mqttJS) subscribe(filter string, qos byte) {
	c.t.Helper()
	rig.Check(c.t, c.do(fmt.Sprintf("peer.subscribe(%s, %d)", toJSON(c.t, filter), qos)))
}

func (c mqttJS) receive() message {
	c.t.Helper()
	m, err := chromedp.Run(c.ctx, chromedp.Evaluate[message]("peer.receive()", chromedp.EvalAwaitPromise))
	rig.Check(c.t, err)
	return m
}

func (c mqttJS) do(script string) error {
	return chromedp.Do(c.ctx, chromedp.Evaluate[chromedp.Void](script, chromedp.EvalAwaitPromise))
}
