package interop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// splitInBrowser feeds a text to the console's splitter in chunks that end at the cuts, which count bytes.
// It returns the name and the data of each event, and then the status with which the stream has ended.
const splitInBrowser = `import("./scripts/api.js").then(async ({ splitEvents }) => {
	const bytes = new TextEncoder().encode(%s), cuts = %s, got = [];
	const stream = new ReadableStream({ start(chunks) {
		cuts.forEach((cut, i) => chunks.enqueue(bytes.slice(cuts[i - 1] ?? 0, cut)));
		chunks.close();
	} });
	try {
		for await (const event of splitEvents(stream)) got.push(...event);
	} catch (error) {
		got.push(String(error.status));
	}
	return got;
})`

// However a stream is cut up, and wherever it breaks off, the console gets exactly the events that are whole.
func testEventStream(browser context.Context, t *testing.T) {
	o := openConsole(browser, t, rig.Broker(t, consoleConfig()).HTTPAddr())
	pieces := []string{"\n", "\n\n", "\r\n", "event: end\ndata: ", ":", `"`, `\`, "\x00", "é", "€", "🐦", "\u2028", "\ufeff", markup}
	var scripts []string
	var wanted [][]string
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream, last string
		var want []string
		for range 1 + random.IntN(12) {
			stream += strings.Repeat(":\n\n", random.IntN(3))
			name, data := []string{"ready", "message", "skipped", "end"}[random.IntN(4)], ""
			for range random.IntN(8) {
				data += pieces[random.IntN(len(pieces))]
			}
			// JSON may have this line separator as it is.
			last = fmt.Sprintf("event: %s\ndata: %s\n\n", name, strings.ReplaceAll(string(toJSON(t, data)), `\u2028`, "\u2028"))
			stream, want = stream+last, append(want, name, data)
		}
		end := len(stream)
		if seed%2 == 1 {
			end, want = end-1-random.IntN(len(last)), want[:len(want)-2]
		}
		var cuts []int
		for at, most := 0, 2<<random.IntN(8); at < end; {
			at = min(at+random.IntN(most), end)
			cuts = append(cuts, at)
		}
		scripts = append(scripts, fmt.Sprintf(splitInBrowser, toJSON(t, stream), toJSON(t, append(cuts, end))))
		wanted = append(wanted, append(want, "0"))
	}

	ctx, cancel := context.WithTimeout(o.ctx, rig.Patience)
	defer cancel()
	got, err := chromedp.Run(ctx, chromedp.Evaluate[[][]string]("Promise.all(["+strings.Join(scripts, ",")+"])", chromedp.EvalAwaitPromise))
	rig.Check(t, err)
	for seed, want := range wanted {
		if !slices.Equal(got[seed], want) {
			t.Fatalf("seed %d gives %q, want %q", seed, got[seed], want)
		}
	}
}
