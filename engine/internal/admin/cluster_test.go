package admin_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// tourCluster is a part of TestEachOperationWorksAsDescribed.
func tourCluster(t *testing.T, k *contract) {
	const partitions = 2
	nodes := rig.NewCluster(t, 2, engine.Config{
		Loops: 1, HTTP: engine.HTTPConfig{Listen: "127.0.0.1:0"}, Cluster: engine.ClusterConfig{Topology: codec.Partitioned, Partitions: partitions},
	})
	c := callerOf(t, "http://"+nodes.Nodes[0].HTTPAddr(), &http.Transport{})
	c.witness = k.check
	info := c.get[codec.ClusterInfo]("/cluster")
	same(t, fmt.Sprint(info.Topology, len(info.Nodes), len(info.Partitions)), "partitioned 2 2")
	same(t, c.get[codec.Status]("/status").Node, info.Self)

	var published []string
	for n := range 12 {
		published = append(published, fmt.Sprintf(`"%02d"`, n))
		c.send(fmt.Sprint("POST /publish?retain=true&subject=log.", n), fmt.Sprintf("%02d", n)).is(http.StatusOK)
	}
	for _, list := range []string{"/messages", "/retained"} {
		paged, _ := c.walk(list+"?pattern=log.*", "data", 5)
		same(t, slices.Sorted(slices.Values(paged)), published)
	}

	quiet := c
	quiet.witness = nil
	families := metricsOf(t, quiet.do("GET //metrics").is(http.StatusOK))
	same(t, families["gannet_cluster_nodes"].Metric[0].Gauge.GetValue(), 2)
	same(t, len(families["gannet_cluster_leader"].Metric), 1+partitions)
	same(t, len(families["gannet_cluster_lag_entries"].Metric) > 0, true)

	other := fmt.Sprint("?node=", nodes.ID(1))
	for _, request := range []string{"POST /node/drain", "DELETE /node"} {
		rig.Until(t, request+" is done", func() bool { return c.do(request+other).StatusCode == http.StatusNoContent })
	}
	same(t, len(c.get[codec.ClusterInfo]("/cluster").Nodes), 1)
	c.do("DELETE /node"+other).refused(404, "not_found", "")
}
