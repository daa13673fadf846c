package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// operator uses the console in a tab of its own, by keyboard, and finds things by the names that a screen reader gives them.
// The test fails if the page logs an error, or asks anything of another host.
type operator struct {
	t   *testing.T
	ctx context.Context

	mu                   sync.Mutex
	requests, complaints []string
	// excused has parts of the complaints that the test has provoked.
	excused []string
}

func openConsole(browser context.Context, t *testing.T, address string) *operator {
	t.Helper()
	// A window costs much more than a tab, and each broker's cookie has a name of its own.
	tab, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(false))
	t.Cleanup(closeTab)
	_, err := chromedp.Call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	rig.Check(t, err)
	ctx, cancel := context.WithCancel(tab)
	o, origin := &operator{t: t, ctx: ctx}, "http://"+address+"/"

	var watchers sync.WaitGroup
	lines, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for line, err := range lines {
			if err == nil && line.Type != chromedp.ConsoleDebug {
				o.note(&o.complaints, line.Text+" "+line.URL)
			}
		}
	})
	watchers.Go(func() {
		for sent, err := range requests {
			if err == nil {
				o.note(&o.requests, sent.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		watchers.Wait()
		for _, complaint := range o.complaints {
			if !slices.ContainsFunc(o.excused, func(part string) bool { return strings.Contains(complaint, part) }) {
				t.Errorf("the browser says: %s", complaint)
			}
		}
		for _, url := range o.requests {
			if !strings.HasPrefix(url, origin) {
				t.Errorf("the console has asked for %s", url)
			}
		}
	})
	o.do(chromedp.EmulateViewport(1024, 600), chromedp.Navigate(origin))
	return o
}

func (o *operator) note(list *[]string, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*list = append(*list, text)
}

func (o *operator) excuse(parts ...string) { o.excused = append(o.excused, parts...) }

func (o *operator) do(steps ...chromedp.Action[chromedp.Void]) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.ctx, rig.Patience)
	defer cancel()
	rig.Check(o.t, chromedp.Do(ctx, steps...))
}

// script gives an expression its helpers, and fills in the texts for each %s.
func (o *operator) script(expression string, texts []string) string {
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i] = toJSON(o.t, text)
	}
	return `(() => {
		const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
		const nameOf = (e) => e.ariaLabel ?? (e.labels?.[0]?.firstChild ?? e).textContent;
		const controls = () => all((document.querySelector("dialog[open]") ? "dialog " : "") + ":is(a, button, summary, input, select, textarea)");
		const control = (name) => controls().find((e) => nameOf(e) === name);
		return ` + fmt.Sprintf(expression, quoted...) + `;
	})()`
}

func evaluate[T any](o *operator, expression string, texts ...string) T {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.ctx, rig.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](o.script(expression, texts)))
	rig.Check(o.t, err)
	return value
}

// until waits for an expression to be true.
func (o *operator) until(expression string, texts ...string) {
	o.t.Helper()
	for deadline := time.Now().Add(rig.Patience); !evaluate[bool](o, "Boolean("+expression+")", texts...); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			o.t.Fatalf("still waiting for %s with %q, and the page has:\n%s", expression, texts, evaluate[string](o, "document.body.innerText"))
		}
	}
}

func (o *operator) sees(selector, text string) {
	o.t.Helper()
	o.until("all(%s).some((e) => e.textContent.includes(%s))", selector, text)
}

func (o *operator) focus(name string) {
	o.t.Helper()
	o.until("(control(%[1]s)?.focus(), document.activeElement === control(%[1]s))", name)
}

func (o *operator) press(name string) {
	o.t.Helper()
	o.focus(name)
	o.do(chromedp.KeyEvent(kb.Enter))
}

// fill replaces the text of each field, given as its name and then the text.
func (o *operator) fill(fields ...string) {
	o.t.Helper()
	for field := range slices.Chunk(fields, 2) {
		o.focus(field[0])
		o.until(`(document.activeElement.select(), document.execCommand("insertText", false, %s))`, field[1])
	}
}

func (o *operator) choose(name, value string) {
	o.t.Helper()
	o.until("[...control(%s)?.options ?? []].some((option) => option.value === %s)", name, value)
	o.until(`Object.assign(control(%s), {value: %s}).dispatchEvent(new Event("change"))`, name, value)
}

// confirm presses a dialog's button, and waits for it to close and for what the console then says.
func (o *operator) confirm(verb, outcome string) {
	o.t.Helper()
	o.until(`all("dialog").length > 0`)
	o.press(verb)
	o.sees("#toasts", outcome)
	o.until(`!document.querySelector("dialog")`)
}

func (o *operator) logIn(user string) {
	o.t.Helper()
	o.fill("User", user, "Password", password)
	o.press("Log in")
	o.sees(".account", user)
}

// goTo opens a page, and waits until it has loaded.
func (o *operator) goTo(page string) {
	o.t.Helper()
	if evaluate[bool](o, `!control(%s)`, page) {
		o.press("Menu")
	}
	o.press(page)
	o.sees("h1", page)
	o.until(`!document.querySelector("main").textContent.includes("Loading…")`)
}

// offered returns the names of the buttons on the page.
func (o *operator) offered() []string {
	o.t.Helper()
	return evaluate[[]string](o, `all("main button").map((e) => e.textContent)`)
}
