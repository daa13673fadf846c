package interop

import (
	"context"
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func testCluster(browser context.Context, t *testing.T) {
	nodes := rig.NewCluster(t, 3, engine.Config{Loops: 1, HTTP: engine.HTTPConfig{Listen: host + ":0"}, Cluster: engine.ClusterConfig{Partitions: 2}})
	first, second, third := nodes.ID(0), nodes.ID(1), nodes.ID(2)
	o := openConsole(browser, t, nodes.Nodes[0].HTTPAddr())
	o.excuse("status of 503")
	o.sees("main header", fmt.Sprintf("those of node %d alone", first))

	nodes.Stop(2)
	o.sees(".attention", fmt.Sprintf("Node %d is down", third))
	o.goTo("Cluster")
	o.sees("[aria-label=Partitions] .badge.bad", fmt.Sprintf("Node %d · down", third))
	o.press(fmt.Sprint("Remove node ", third))
	o.confirm("Remove", "is removed")

	o.press(fmt.Sprint("Drain node ", second))
	o.confirm("Drain", fmt.Sprintf("Node %d is drain", second))
	o.sees("[aria-label=Nodes]", "drained")
	o.sees("main header", "2 nodes · 2 partitions")
}
