package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

type clusterStatusCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (*clusterStatusCommand) Help() string {
	return "It is the view of the node that is asked. A lag counts entries of the leader's log, each of which is a batch of messages or changes."
}

func (c *clusterStatusCommand) Run() error {
	return nodeHints.addTo(c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		cluster, err := conn.Cluster(ctx)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout) // which keeps an error for Flush
		if c.JSON {
			_, _ = out.Write(appendJSON(nil, cluster))
		} else {
			writeCluster(out, cluster)
		}
		return out.Flush()
	}))
}

func writeCluster(out io.Writer, cluster client.ClusterInfo) {
	_, _ = fmt.Fprintf(out, "cluster %s, %v, as node %d sees it\n\n", printable(cluster.ID), cluster.Topology, cluster.Self)
	listing[client.NodeInfo]{
		heading: []string{"NODE", "STATE", "ADDRESS", "CLIENTS AT", "LEADS", "COPIES", "LAG"},
		row: func(n client.NodeInfo) []string {
			held := holdingsOf(n.ID, cluster)
			return []string{fmt.Sprint(n.ID), string(n.State), n.Address, optionalCell(n.ClientAddress), strconv.Itoa(held.leads), strconv.Itoa(held.copies), fmt.Sprint(held.lag)}
		},
	}.writeTable(out, cluster.Nodes)

	rows := [][]string{groupRow("catalog", cluster.Catalog, "-", "-")}
	for index, p := range cluster.Partitions {
		rows = append(rows, groupRow(strconv.Itoa(index), p, strconv.Itoa(p.Messages), byteSize(p.Bytes).String()))
	}
	_, _ = fmt.Fprintln(out)
	listing[[]string]{
		heading: []string{"PARTITION", "LEADER", "TERM", "MESSAGES", "SIZE", "COPIES ON"},
		row:     func(row []string) []string { return row },
	}.writeTable(out, rows)
}

func groupRow(name string, group codec.GroupInfo, messages, size string) []string {
	var copies []string
	for _, c := range group.Copies {
		var remarks []string
		if c.Role == codec.RoleLearner {
			remarks = append(remarks, string(c.Role))
		}
		if c.Lag > 0 {
			remarks = append(remarks, fmt.Sprintf("lag %d", c.Lag))
		}
		copies = append(copies, strings.TrimSuffix(fmt.Sprintf("%d (%s)", c.Node, strings.Join(remarks, ", ")), " ()"))
	}
	if group.Leader == 0 { // who alone would know the rest
		return []string{name, "none", "-", "-", "-", optionalCell(strings.Join(copies, ", "))}
	}
	return []string{name, fmt.Sprint(group.Leader), fmt.Sprint(group.Term), messages, size, strings.Join(copies, ", ")}
}

// holdings is what a node has of the partitions. Its lag is that of the copy which is furthest behind.
type holdings struct {
	leads, copies int
	lag           uint64
}

func holdingsOf(node uint32, cluster client.ClusterInfo) (h holdings) {
	for _, p := range cluster.Partitions {
		if p.Leader == node {
			h.leads++
		}
		for _, c := range p.Copies {
			if c.Node == node {
				h.copies, h.lag = h.copies+1, max(h.lag, c.Lag)
			}
		}
	}
	return h
}
