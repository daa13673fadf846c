package interop

import (
	"context"
	"errors"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// The queue that has filled the store is young and grows no more, and is still shown with the means to purge it.
func testFullStore(browser context.Context, t *testing.T) {
	b := openOffice(t)
	job := func() error {
		return b.admin.Publish(rig.Context(t), "jobs.resize", make([]byte, 64<<10), client.Persistent(), client.Any())
	}
	rig.Until(t, "a full store", func() bool { return errors.Is(job(), client.ErrStoreFull) })
	o := b.console(browser, "admin")
	o.sees(".attention li", "The store refuses messages")
	o.sees(".attention li", "jobs.resize takes up the store")
	o.press("Purge jobs.resize")
	o.confirm("Purge", "Purged")
	rig.Until(t, "room in the store", func() bool { return job() == nil })
	o.until(`!all(".attention li").some((e) => e.textContent.includes("The store"))`)
}

func testFullBudget(browser context.Context, t *testing.T) {
	config := consoleConfig()
	config.BudgetBytes, config.MaxPayloadBytes = 2*config.OutboxBytes, 64<<10
	b := rig.Broker(t, config)
	// Receivers of the same messages would share their memory.
	subjects := []string{"md.AAPL", "md.MSFT", "md.NVDA", "md.ORCL"}
	for _, subject := range subjects {
		inbox := rig.Subscribe(t, rig.Connect(t, b.Addr(), client.NoReconnect()), subject)
		inbox.Pause()
		t.Cleanup(inbox.Resume)
	}
	publisher, tick := rig.Connect(t, b.Addr(), client.NoReconnect()), make([]byte, 2000)
	o := openConsole(browser, t, b.HTTPAddr())
	rig.Until(t, "the budget's drops on the overview", func() bool {
		for i := range 200 {
			err := publisher.Publish(rig.Context(t), subjects[i%len(subjects)], tick, client.QoS(0), client.FireAndForget())
			if !errors.Is(err, client.ErrBufferFull) {
				rig.Check(t, err)
			}
		}
		return evaluate[bool](o, `all(".attention li").some((e) => /short of memory.*dropped a second/.test(e.textContent))`)
	})
}
