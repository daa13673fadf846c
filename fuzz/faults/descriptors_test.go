//go:build system

package faults

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestBrokerOutOfDescriptorsServesOnAndAcceptsAgain(t *testing.T) {
	t.Parallel()
	const limit, count, size = 64, 1000, 4 * kib
	broker, address := serve(t)
	publisher := connect(t, address)
	inbox := rig.Subscribe(t, connect(t, address), "feed")
	before := broker.descriptors()
	rig.Check(t, unix.Prlimit(broker.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))

	crowd := make([]*rig.Raw, 2*limit)
	for i := range crowd {
		crowd[i] = rig.Dial(t, address)
	}
	broker.awaitLog("too many open files")
	publishSpan(t, publisher, "feed", 0, count, size)
	inbox.Await(count)

	for _, r := range crowd {
		rig.Check(t, r.Close())
	}
	broker.awaitLog("accepting connections again")
	// The crowd's dead connections still queue, and may fill the table once more.
	rig.Until(t, "a new client gets in", func() bool { return admits(t, address) })
	rig.Until(t, "every descriptor is given back", func() bool { return broker.descriptors() <= before })
	checkServes(t, address)

	publishSpan(t, publisher, "feed", count, 2*count, size)
	checkComplete(t, intact(t, inbox.All(), size), 2*count)
}
