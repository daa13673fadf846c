package interop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	password = "correct-horse"
	markup   = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
	// markupSubject is the one spelling that a subject has for <script>.
	markupSubject = "%3Cscript%3E"
)

var pages = []string{"Overview", "Connections", "Subscriptions", "Subjects", "Queues", "Durables", "Topics and links", "Users", "Namespaces", "Events"}

func TestConsole(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"users":          testUsers,
		"jammed client":  testJammedClient,
		"stored":         testStored,
		"full store":     testFullStore,
		"full budget":    testFullBudget,
		"event stream":   testEventStream,
		"markup":         testMarkup,
		"roles":          testRoles,
		"topics":         testTopics,
		"refreshes":      testRefreshes,
		"empty and away": testEmptyAndAway,
		"cluster":        testCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(browser, t)
		})
	}
}

func testUsers(browser context.Context, t *testing.T) {
	b := openOffice(t)
	o := openConsole(browser, t, b.HTTPAddr())
	o.excuse("status of 401", "status of 400")
	o.until(`nameOf(document.activeElement) === "User"`)
	o.do(chromedp.KeyEvent("admin" + kb.Tab + "wrong" + kb.Enter))
	o.sees("[role=alert]", "password")
	o.logIn("admin")

	o.goTo("Users")
	o.press("New user")
	o.until(`nameOf(document.activeElement) === "Name"`)
	o.do(chromedp.KeyEvent("desk" + kb.Tab + password))
	o.fill("May read", "md..oops", "But not read", "md.secret.>", "Stored", "1.5")
	o.press("Create")
	o.sees("dialog [role=alert]", "md..oops")
	o.fill("May read", "md.>\nnews.*")
	o.confirm("Create", "Created the user desk")
	o.until(`nameOf(document.activeElement) === "New user"`)

	o.press("Edit desk")
	o.fill("Connections", "7")
	o.confirm("Save", "Saved the user desk")
	desk, err := b.connect("desk", "").User(rig.Context(t), "desk")
	rig.Check(t, err)
	rules := codec.Rules{Allow: []string{"md.>", "news.*"}, Deny: []string{"md.secret.>"}}
	if !desk.Read.Equal(rules) || desk.Write.Len() > 0 || desk.Admin || desk.Viewer || desk.Limits != (codec.Limits{Connections: 7, StoredBytes: 3 << 19}) {
		t.Errorf("the broker has %+v", desk.User)
	}

	o.press("Rules of desk")
	o.fill("Try a subject", "md.secret.plan")
	o.press("Check")
	o.sees("dialog", "Denied by the rule md.secret.>")
	o.do(chromedp.KeyEvent(kb.Escape))
	o.press("Remove desk")
	o.confirm("Remove", "Removed the user desk")
	o.until(`!control("Edit desk")`)

	o.press("Log out")
	o.do(chromedp.Reload())
	o.sees("h1", "Log in")
}

func testJammedClient(browser context.Context, t *testing.T) {
	b := openOffice(t)
	rig.Subscribe(t, b.connect("admin", "", client.Name("healthy")), "news.>")
	b.jam("sluggard")
	o := b.console(browser, "admin")
	o.sees(".attention li", "sluggard is")

	o.goTo("Connections")
	o.sees("tbody tr:first-child", "sluggard")
	o.sees("tbody tr:first-child .outbox", "P9")
	o.press("1 subscription of sluggard")
	o.until(`all("tbody code").map((e) => e.textContent).join() === "md.>"`)

	o.goTo("Overview")
	o.press("Disconnect sluggard")
	o.until(`nameOf(document.activeElement) === "Cancel"`)
	o.confirm("Disconnect", "sluggard is disconnected")
	o.sees(".attention", "Nothing needs attention")
	left, err := b.admin.Connections(rig.Context(t), client.Page{})
	rig.Check(t, err)
	has := func(name string) bool {
		return slices.ContainsFunc(left, func(c client.ConnectionInfo) bool { return c.Name == name })
	}
	if has("sluggard") || !has("healthy") {
		t.Errorf("the broker has the connections %+v", left)
	}
}

func testStored(browser context.Context, t *testing.T) {
	b := openOffice(t)
	b.bury("jobs.mail", "a letter")
	for range 45 {
		b.publish("jobs.resize", strings.Repeat("x", 64<<10), client.Persistent(), client.Any())
	}
	elsewhere := b.connect("admin", "/acme/shop")
	rig.Check(t, elsewhere.PutDurable(rig.Context(t), client.DurableConfig{Name: "billing", Filters: []string{"orders.>"}}))
	order := func() {
		rig.Check(t, elsewhere.Publish(rig.Context(t), "orders.new", []byte("an order"), client.Persistent()))
	}
	order()
	o := b.console(browser, "admin")
	o.sees(".attention li", "% full")

	o.press("Peek at the dead letters of jobs.mail")
	o.sees("dialog pre", "a letter")
	o.press("Close")
	worker := rig.Subscribe(t, b.admin, "jobs.mail")
	o.press("Resend the dead letters of jobs.mail")
	o.confirm("Resend", "Resent 1 dead letter")
	if got := string(worker.Await(1)[0].Data); got != "a letter" {
		t.Errorf("the worker has got %q", got)
	}

	rig.Until(t, "a growing durable and its messages on the overview", func() bool {
		order()
		time.Sleep(100 * time.Millisecond)
		return evaluate[bool](o, `all(".attention li").some((e) => /billing is growing.*acme.shop/.test(e.textContent)) &&
			parseFloat(all("[aria-label=Messages] dd")[0].textContent) > 0 && all("[aria-label=Store] .line")[0].getTotalLength() > 0`)
	})
	o.press("Show billing")
	o.press("Peek at billing")
	o.sees("dialog pre", "an order")
	o.press("Close")

	o.goTo("Queues")
	o.choose("Namespace", "/")
	o.press("Purge jobs.resize")
	o.press("Cancel")
	if owed := b.queue("jobs.resize").Owed; owed != 45 {
		t.Errorf("the queue has %d messages after a purge was cancelled", owed)
	}
	o.press("Purge jobs.resize")
	o.confirm("Purge", "Purged 45 messages")
	o.sees("main", "No queue has messages")
}

// On each page and at 360 px, what users have written is text, and fits.
func testMarkup(browser context.Context, t *testing.T) {
	b := openOffice(t)
	b.furnish()
	o := b.console(browser, "admin")
	o.do(chromedp.EmulateViewport(360, 740))
	check := func(where string) {
		t.Helper()
		for fault, expression := range map[string]string{
			"markup has become an element": `window.ran || document.querySelector("body :is(script, b, img:not(.brand img), [style])")`,
			"a control has no name":        `controls().some((e) => !nameOf(e).trim())`,
			"something is too wide":        `[document.documentElement, ...all("dialog, .panel, .table, .chart, .messages")].some((e) => e.scrollWidth > e.clientWidth)`,
		} {
			if evaluate[bool](o, "Boolean("+expression+")") {
				t.Errorf("%s: %s", where, fault)
			}
		}
	}
	wanted := map[string]string{"Overview": markup, "Connections": markup, "Subscriptions": markup, "Users": markup, "Events": markup, "Namespaces": "<script>"}
	for _, page := range pages {
		o.goTo(page)
		o.sees("main", cmp.Or(wanted[page], markupSubject))
		check(page)
	}

	subject := markupSubject + "." + strings.Repeat("w", 120)
	for _, dialog := range []struct{ page, button, text string }{
		{"Queues", "Peek at " + subject, "<b>: " + markup},
		{"Queues", "Peek at the dead letters of " + subject, markup},
		{"Queues", "Purge " + subject, subject},
		{"Users", "New user", "Limits"},
		{"Topics and links", "New topic", "Hold"},
	} {
		o.goTo(dialog.page)
		o.press(dialog.button)
		o.sees("dialog", dialog.text)
		check(dialog.button)
		o.press("Close")
	}

	o.goTo("Subjects")
	o.press("Tail " + subject)
	o.sees("[role=status]", "Live")
	o.fill("Subject", subject, "Payload", markup)
	o.press("Publish")
	o.sees(".message pre", markup)
	check("the tail")

	// This would otherwise read "a.exe.txt".
	o.fill("Subject", subject, "Payload", "a.\u202etxt.exe")
	o.press("Publish")
	o.sees(".message pre", `a.\u202etxt.exe`)
}

func testRoles(browser context.Context, t *testing.T) {
	b := openOffice(t)
	b.furnish()
	ctx := rig.Context(t)
	rig.Check(t, b.admin.AddUser(ctx, client.User{Name: "oncall", Viewer: true}, password))
	rig.Check(t, b.admin.AddUser(ctx, client.User{Name: "desk", Read: codec.Rules{Allow: []string{"news.>"}, Deny: []string{"news.secret"}}}, password))

	o := b.console(browser, "oncall")
	o.sees(".attention", "dead letter")
	o.sees(".attention", "behind")
	offersOnly := func(page string, usable ...string) {
		t.Helper()
		o.goTo(page)
		if offered := slices.DeleteFunc(o.offered(), func(name string) bool { return slices.Contains(usable, name) }); len(offered) > 0 {
			t.Errorf("%s offers a viewer %q", page, offered)
		}
	}
	for _, page := range pages {
		offersOnly(page, "Rules")
	}
	rig.Check(t, b.admin.SetUser(rig.Context(t), client.User{Name: "oncall", Viewer: true, Read: codec.AllowAll()}, ""))
	o.goTo("Subjects")
	o.focus("Start")
	for _, page := range []string{"Queues", "Durables", "Subjects"} {
		offersOnly(page, "Peek", "Tail", "Start", "Stop")
	}

	o.press("Log out")
	o.logIn("desk")
	o.until(`all("nav a").map((e) => e.textContent).join() === "Subjects,Queues,Durables,Topics and links"`)
	for _, page := range []string{"Queues", "Durables", "Topics and links", "Subjects"} {
		o.goTo(page)
	}
	o.press("Start")
	o.sees("[role=status]", "Live")
	b.publish("news.secret", "hush")
	rig.Until(t, "the news in the tail", func() bool {
		b.publish("news.public", "extra")
		return evaluate[bool](o, `all(".message").length > 0`)
	})
	if shown := evaluate[string](o, `document.querySelector(".messages").textContent`); strings.Contains(shown, "hush") {
		t.Errorf("the tail shows a member %q", shown)
	}

	o.excuse("status of 401")
	rig.Check(t, b.admin.RemoveUser(rig.Context(t), "desk"))
	o.press("Queues")
	o.sees("main.login", "Your session has ended")
}

func testTopics(browser context.Context, t *testing.T) {
	b, hub := openOffice(t), openOffice(t)
	o := b.console(browser, "admin")
	o.goTo("Topics and links")
	o.press("New topic")
	o.fill("Name", "orders.>", "TTL", "72")
	o.choose("QoS for MQTT", "0")
	o.confirm("Create", "Created the topic orders.>")
	o.press("Edit orders.>")
	o.choose("Overflow", "block")
	o.confirm("Save", "Saved the topic orders.>")
	topic, err := b.admin.Topic(rig.Context(t), "orders.>")
	if rig.Check(t, err); topic.TTL != 72*time.Hour || topic.Overflow != codec.OverflowBlock || topic.QoS == nil || *topic.QoS != 0 {
		t.Errorf("the broker has %+v", topic)
	}

	o.press("New link")
	o.fill("From", "alerts.>", "To", "eu.alerts.>")
	o.press("To another broker")
	o.fill("URL", hub.Addr(), "User there", "admin", "Password there", password)
	o.confirm("Create", "Linked alerts.> to eu.alerts.>")
	o.sees(".graph", hub.Addr())
	far := rig.Subscribe(t, hub.admin, "eu.alerts.fire")
	b.publish("alerts.fire", "now", client.Persistent())
	far.Await(1)

	o.press("Remove the link from alerts.> to eu.alerts.>")
	o.confirm("Remove", "Removed the link")
	o.sees("main", "There are no links")
	o.press("Delete orders.>")
	o.confirm("Delete", "Deleted the topic")
	o.sees("main", "There are no topics")
}

func testRefreshes(browser context.Context, t *testing.T) {
	b := openOffice(t)
	enqueue := func(subject string) { b.publish(subject, "a job", client.Persistent(), client.Any()) }
	for i := range 60 {
		enqueue(fmt.Sprintf("jobs.%02d", i))
	}
	o := b.console(browser, "admin")
	o.goTo("Queues")
	o.until(`all("tbody tr").length === 50`)
	o.press("Next")
	o.sees("main footer", "51 to 60")
	o.fill("Filter by subject", "jobs.1")
	o.until(`all("tbody tr").length === 10 && all("tbody code")[0].textContent === "jobs.10"`)

	// A row comes in above the one that has the focus and the selection.
	o.focus("Purge jobs.12")
	o.until(`(getSelection().selectAllChildren(all("tbody code")[2]), true)`)
	enqueue("jobs.1")
	o.until(`all("tbody tr").length === 11`)
	o.until(`nameOf(document.activeElement) === "Purge jobs.12" && String(getSelection()) === "jobs.12"`)
	o.do(chromedp.KeyEvent(kb.Enter))
	enqueue("jobs.100")
	o.until(`all("tbody tr").length === 12`)
	o.sees("dialog", "jobs.12")
	o.do(chromedp.KeyEvent(kb.Escape))
	o.until(`nameOf(document.activeElement) === "Purge jobs.12"`)

	hide := `Object.defineProperty(document, "hidden", {value: %t, configurable: true}).dispatchEvent(new Event("visibilitychange"))`
	o.until(fmt.Sprintf(hide, true))
	enqueue("jobs.101")
	time.Sleep(1500 * time.Millisecond)
	if evaluate[int](o, `all("tbody tr").length`) != 12 {
		t.Error("a hidden tab has been refreshed")
	}
	o.until(fmt.Sprintf(hide, false))
	o.until(`all("tbody tr").length === 13`)
}

func testEmptyAndAway(browser context.Context, t *testing.T) {
	b := rig.Broker(t, consoleConfig())
	o := openConsole(browser, t, b.HTTPAddr())
	o.sees(".attention", "Nothing needs attention")
	for _, page := range []string{"Connections", "Subscriptions", "Subjects", "Queues", "Durables"} {
		o.goTo(page)
		o.sees(".empty pre", "gannet ")
	}

	// 50 durations are up to 50 µs, and 50 are between 200 and 400 µs.
	o.do(chromedp.Evaluate[chromedp.Void](`import("./scripts/history.js").then((m) => { window.percentile = m.percentile })`, chromedp.EvalAwaitPromise))
	got := evaluate[[]int](o, `[0.5, 0.75, 1].map((share) => Math.round(percentile([50, 0, 0, 50], share) / 1000))`)
	if want := []int{50, 283, 400}; !slices.Equal(got, want) {
		t.Errorf("the percentiles are %v µs, want %v", got, want)
	}

	background := `getComputedStyle(document.body).backgroundColor`
	o.press("Always light")
	light := evaluate[string](o, background)
	o.press("Always dark")
	o.do(chromedp.Reload())
	o.sees("h1", "Durables")
	if evaluate[string](o, background) == light {
		t.Error("the dark theme has not outlasted a reload")
	}

	// A poll may come between the making of the user and the login.
	o.excuse("status of 401")
	o.goTo("Users")
	o.press("New user")
	o.fill("Name", "first", "Password", password)
	o.confirm("Create", "Created the user first")
	o.sees(".account", "firstadministrator")

	o.excuse("net::ERR_", "status of 503")
	rig.Check(t, b.Close())
	o.sees("[role=alert]", "is unreachable")
}
