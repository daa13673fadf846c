//go:build system

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	runs  = flag.Uint64("runs", 1, "how many chaos runs each topology has, with seeds that count up")
	steps = flag.Int("steps", 6, "how many faults a chaos run has")
)

// A mishap is something that befalls one or two nodes.
type mishap string

const (
	isolation mishap = "isolate"
	stall     mishap = "stall one way"
	cut       mishap = "cut"
	reset     mishap = "reset"
	delay     mishap = "delay"
	outage    mishap = "stop"
	// These wait for the cluster to settle first, as a second loss might be one too many.
	wipe        mishap = "wipe"
	replacement mishap = "replace"
)

// ordeal is a mishap, and what follows it.
type ordeal struct {
	mishap
	// victim and other are places among the nodes that run. For a mishap at a leader, victim is a partition.
	victim, other int
	atLeader      bool
	lasts         time.Duration
	// overlaps leaves the network as it is for the next step.
	overlaps bool
}

// schedule is all that a seed decides, with the network's delays. How the threads interleave is left to chance.
func schedule(seed uint64, topology codec.Topology, count int) []ordeal {
	random := rand.New(rand.NewPCG(seed, uint64(topology)))
	mishaps := []mishap{isolation, isolation, isolation, stall, stall, cut, reset, delay, outage, outage, replacement, wipe}
	if topology == codec.Partitioned {
		mishaps = mishaps[:len(mishaps)-1]
	}
	plan := make([]ordeal, count)
	for i := range plan {
		// Some end before an election, some before a node counts as down, and some before publishers are refused.
		longest := []int{100, 1000, 1000, 4000, 7000}[random.IntN(5)]
		plan[i] = ordeal{
			mishaps[random.IntN(len(mishaps))], random.IntN(codec.MaxPartitions), random.IntN(2), random.IntN(2) == 0,
			time.Duration(longest/2+random.IntN(longest/2)) * time.Millisecond, random.IntN(3) == 0,
		}
	}
	return plan
}

// Every third seed has real processes, which are killed where embedded nodes are shut down.
func TestClusterChaos(t *testing.T) {
	t.Parallel()
	for run := range *runs {
		seed := *seed + run
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for _, topology := range []codec.Topology{codec.PartitionReplica, codec.Replicated, codec.Partitioned} {
				t.Run(topology.String(), func(t *testing.T) {
					t.Parallel()
					t.Logf("replay with: make chaos SEED=%d RUNS=1 STEPS=%d", seed, *steps)
					if plan := schedule(seed, topology, *steps); seed%3 == 0 {
						endure(t, newProcesses(t, topology, nil).Members, plan)
					} else {
						endure(t, newEmbedded(t, topology, seed), plan)
					}
				})
			}
		})
	}
}

func endure(t *testing.T, c *rig.Members, plan []ordeal) {
	h, partitions := newHistory(t, c).underLoad(), len(c.Info(0).Partitions)
	for i, s := range plan {
		victim := c.Running()[s.victim%len(c.Running())]
		if s.atLeader && (i == 0 || !plan[i-1].overlaps) { // or there may be none
			victim = c.Leader(s.victim % partitions)
		}
		other := c.Others(victim)[s.other]
		t.Logf("%s step %d: %s, node %d (and %d), for %v", time.Now().Format("15:04:05.000"), i+1, s.mishap, victim, other, s.lasts)
		s.inflict(t, c, victim, other)
		if !s.overlaps {
			c.Network.Heal()
			h.awaitProgress()
		}
	}
	c.Network.Heal()
	h.end()
}

func (s ordeal) inflict(t *testing.T, c *rig.Members, victim, other int) {
	switch s.mishap {
	case isolation:
		c.Network.Isolate(victim)
	case stall:
		c.Network.Stall(victim, other)
	case cut:
		c.Network.Cut(victim, other)
	case reset:
		for end := time.Now().Add(s.lasts); time.Now().Before(end); time.Sleep(s.lasts / 8) {
			c.Network.Reset(victim, other)
		}
		return
	case delay:
		c.Network.Delay(victim, other, s.lasts/16)
		c.Network.Delay(other, victim, s.lasts/16)
	case outage:
		c.Stop(victim)
		defer c.Start(victim)
	case wipe, replacement:
		c.Network.Heal()
		if c.Settle(); s.mishap == wipe {
			c.Stop(victim)
			c.Wipe(victim)
			c.Start(victim)
		} else {
			c.Add()
			retire(t, c, victim)
		}
		c.Settle()
		return
	}
	time.Sleep(s.lasts)
}
