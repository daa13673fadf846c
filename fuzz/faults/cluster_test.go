//go:build system

package faults

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var blackouts = flag.Int("blackouts", 2, "how often the power of a whole cluster is cut")

func TestClusterKeepsWhatItConfirmedWhenAllNodesLosePower(t *testing.T) {
	t.Parallel()
	var disks []*disk
	c := newProcesses(t, codec.PartitionReplica, func(s *site) {
		disks = append(disks, newDisk(t, 2*gib))
		s.dir, s.gate = disks[len(disks)-1].data(), new(gate)
	})
	h, random := newHistory(t, c.Members).underLoad(), rand.New(rand.NewPCG(*seed, 0))
	for range *blackouts {
		for _, n := range c.nodes {
			if *noFsync {
				n.gate.set(feignCommits)
			}
		}
		h.awaitProgress()
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		for _, n := range c.nodes {
			n.signal(syscall.SIGKILL)
		}
		for _, d := range disks {
			d.cut()
		}
		for node, d := range disks {
			c.Stop(node)
			d.reboot()
			c.nodes[node].gate.set(nil)
		}
		for _, node := range random.Perm(len(c.nodes)) {
			c.Start(node)
		}
	}
	h.end()
}

func feignCommits(c call) verdict {
	if c.isCommit() {
		return feign
	}
	return pass
}

func TestClusterConfirmsNothingOnTheMinoritySide(t *testing.T) {
	t.Parallel()
	c := newProcesses(t, codec.PartitionReplica, nil)
	h, leader := newHistory(t, c.Members).underLoad(), c.Leader(0)
	minority, majority := connect(t, c.Addr(leader)), connect(t, c.Addr(c.Others(leader)[0]))

	c.Network.Isolate(leader)
	checkRefusesAll(t, h, minority)
	checkStreams(t, c.Addr(leader), c.Addr(leader))
	checkStreams(t, c.Addr(c.Others(leader)[0]), c.Addr(c.Others(leader)[1]))
	for i := range everyPartition {
		h.feed(fmt.Sprint("majority.", i), 100).publish(t, majority, 4)
	}
	c.Network.Heal()
	h.end()
}

// everyPartition is how many subjects it takes to be all but sure of meeting each of eight.
const everyPartition = 32

// checkRefusesAll checks that persistent messages on many subjects fail, for want of a majority.
func checkRefusesAll(t *testing.T, h *history, c *client.Conn) {
	t.Helper()
	ctx, failures := rig.Context(t), make(chan error)
	for i := range everyPartition {
		f := h.feed(fmt.Sprint("refused.", i), 100)
		go func() { failures <- f.try(ctx, c, 2) }()
	}
	for range everyPartition {
		if err := <-failures; err == nil {
			t.Error("a message was confirmed without a majority")
		} else if !isOutage(err) || !strings.Contains(err.Error(), "no majority") {
			t.Errorf("got %q, want to hear that there is no majority", err)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

// checkStreams checks that new clients can exchange non-persistent messages.
func checkStreams(t *testing.T, from, to string) {
	t.Helper()
	const count, size = 1000, 100
	inbox := rig.Subscribe(t, connect(t, to), "ticks")
	publishSpan(t, connect(t, from), "ticks", 0, count, size)
	checkComplete(t, intact(t, inbox.Await(count), size), count)
}

func TestClusterStreamsWithoutAMajority(t *testing.T) {
	t.Parallel()
	c := newProcesses(t, codec.Replicated, nil)
	c.Add()
	c.Settle()
	h := newHistory(t, c.Members)
	for _, node := range []int{0, 1} {
		c.Stop(node)
	}
	publisher := connect(t, c.Addr(2))
	checkRefusesAll(t, h, publisher)
	checkStreams(t, c.Addr(2), c.Addr(3))

	c.Start(0)
	c.Start(1)
	c.Settle()
	h.feed("after", 100).publish(t, publisher, 10)
	h.end()
}

func TestClusterWaitsForTheOnlyNodeWithAllOfTheHistory(t *testing.T) {
	const size = 333
	for name, ruin := range map[string]func(t *testing.T, c *processes, node int){
		"wiped": func(_ *testing.T, c *processes, node int) { c.Wipe(node) },
		"corrupted": func(t *testing.T, c *processes, node int) {
			payload := rig.Numbered(0, size)
			path := c.nodes[node].segmentWith(payload)
			content := readFile(t, path)
			content[bytes.Index(content, payload)] ^= 1
			rig.Check(t, os.WriteFile(path, content, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newProcesses(t, codec.Replicated, nil)
			h := newHistory(t, c.Members)
			const whole, ruined, lagging = 0, 1, 2
			c.Stop(lagging)
			f, publisher := h.feed("missed", size), connect(t, c.Addr(whole))
			for range 10 {
				f.publish(t, publisher, 10)
			}
			c.Stop(ruined)
			c.Stop(whole)
			c.Start(lagging)
			ruin(t, c, ruined)
			c.Start(ruined)

			checkRefusesAll(t, h, connect(t, c.Addr(lagging)))
			if leader := c.Info(lagging).Partitions[0].Leader; leader != 0 {
				t.Fatalf("node %d leads with a shorter history", leader)
			}
			c.Start(whole)
			c.Settle()
			// The two must now have all that they had missed.
			c.Stop(whole)
			f.publish(t, connect(t, c.Addr(lagging)), 10)
			f.check(t, 0, h.replay(ruined, "node %d").arrivals[f])
			c.Start(whole)
			h.end()
		})
	}
}

func TestClusterGrowsShrinksAndRestartsUnderLoad(t *testing.T) {
	for _, topology := range []codec.Topology{codec.PartitionReplica, codec.Partitioned} {
		t.Run(topology.String(), func(t *testing.T) {
			t.Parallel()
			c := newProcesses(t, topology, nil)
			h := newHistory(t, c.Members).underLoad()
			c.Add()
			for _, node := range c.Running() {
				c.Settle()
				h.awaitProgress()
				c.nodes[node].stop()
				c.Restart(node)
			}
			c.Settle()
			retire(t, c.Members, 0)
			h.awaitProgress()
			if topology != codec.Partitioned { // which has no other copy of what a dead node held
				id := c.ID(1)
				c.Stop(1)
				c.Add()
				insist(t, connect(t, c.URL()).RemoveNode, id)
			}
			h.end()
		})
	}
}

// retire drains a node, removes it and stops it.
func retire(t *testing.T, c *rig.Members, node int) {
	t.Helper()
	id, admin := c.ID(node), connect(t, c.Addr(c.Others(node)[0]))
	insist(t, admin.DrainNode, id)
	insist(t, admin.RemoveNode, id)
	c.Stop(node)
}

// insist repeats a request about a node for as long as partitions are moving.
func insist(t *testing.T, request func(context.Context, uint32) error, node uint32) {
	t.Helper()
	for ctx := rig.Context(t); ; {
		if err := request(ctx, node); !errors.Is(err, client.ErrBusy) {
			rig.Check(t, err)
			return
		}
	}
}
