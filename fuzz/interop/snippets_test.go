package interop

import (
	"context"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMosquittoSnippet(t *testing.T) {
	t.Parallel()
	b := serve(t)
	inbox := rig.Subscribe(t, b.native, "home.>")
	script := snippet(t, "sh", "1883", b.mqttPort)
	checkPrinted(t, script, run(t, []byte(script), "sh", "-e"))
	checkNative(t, inbox.Await(1)[0], nativeMessage{subject: "home.kitchen.temp", payload: []byte("21.5"), persistent: true, priority: 1})
}

func TestPythonSnippet(t *testing.T) {
	t.Parallel()
	b := serve(t)
	inbox := rig.Subscribe(t, b.native, "home.>")
	script := snippet(t, "python", "1883", b.mqttPort)
	checkPrinted(t, script, run(t, []byte(script), python))
	checkNative(t, inbox.Await(1)[0], nativeMessage{subject: "home.hall.light", payload: []byte("on"), persistent: true, priority: 1})
}

func checkPageSnippet(tab context.Context, t *testing.T) {
	b := serve(t)
	inbox := rig.Subscribe(t, b.native, "home.>")
	page := visit(tab, t, "http://"+net.JoinHostPort(host, servePage(t, snippet(t, "html", "8083", b.webSocketPort))))
	checkNative(t, inbox.Await(1)[0], nativeMessage{subject: "home.door", payload: []byte("open"), persistent: true, priority: 1})

	rig.Check(t, b.native.Publish(page, "home.sign", []byte("<b>back at 5</b>"), client.Persistent()))
	const want = "home/door open\nhome/sign <b>back at 5</b>\n"
	var shown string
	rig.Until(t, "the page shows two messages", func() bool {
		var err error
		shown, err = chromedp.Run(page, chromedp.TextContent(chromedp.CSS("pre")))
		rig.Check(t, err)
		return strings.Count(shown, "\n") >= 2
	})
	if shown != want {
		t.Fatalf("the page shows %q, want %q", shown, want)
	}
}

// snippet returns the code in a language from the section on clients, with the broker's port for the usual one.
func snippet(t *testing.T, language, usualPort, port string) string {
	t.Helper()
	doc, err := os.ReadFile("../../docs/mqtt.md")
	rig.Check(t, err)
	_, section, _ := strings.Cut(string(doc), "\n## Clients\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 1 || !strings.Contains(blocks[0][1], usualPort) {
		t.Fatalf("want one snippet of %s that names port %s, and found %q", language, usualPort, blocks)
	}
	return strings.ReplaceAll(blocks[0][1], usualPort, port)
}

// checkPrinted checks that a script has printed what its last comment says.
func checkPrinted(t *testing.T, script, printed string) {
	t.Helper()
	if _, want, _ := strings.CutLast(script, " # "); printed != want {
		t.Fatalf("the snippet printed %q, and says that it prints %q", printed, want)
	}
}
