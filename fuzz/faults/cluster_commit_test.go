//go:build system

package faults

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// A moment is how far a message has come. The network keeps it from getting further.
type moment string

const (
	withLeaderOnly moment = "only the leader has it"
	withAll        moment = "all have it, and the leader has not heard"
	committed      moment = "it is committed, and the client has not heard"
)

func TestClusterStoresOnceWhatWasOnItsWayWhenTheLeaderDied(t *testing.T) {
	t.Parallel()
	c := newProcesses(t, codec.Replicated, nil)
	h := newHistory(t, c.Members)
	// A client of the leader must send it again, and for a client of a follower that node must.
	for i, round := range []struct {
		moment
		atLeader bool
	}{{withLeaderOnly, true}, {withLeaderOnly, false}, {withAll, true}, {committed, true}, {committed, false}} {
		// On a busy machine an election may come first.
		for try := 0; !killLeaderWhen(t, c, round.moment, round.atLeader, h.feed(fmt.Sprintf("%d.%d", i, try), 100+10*i+try)); try++ {
			if try == 9 {
				t.Fatalf("the moment never comes when %s", round.moment)
			}
		}
	}
	h.end()
}

// killLeaderWhen reports whether it has met the moment. The feed's size must be its own.
func killLeaderWhen(t *testing.T, c *processes, when moment, atLeader bool, f *feed) (met bool) {
	c.Settle()
	leader := c.Leader(0)
	near, far := c.Others(leader)[0], c.Others(leader)[1]
	line, url := rig.NewProxy(t, c.Addr(leader)), c.Addr(far)
	if atLeader {
		url = line.Addr() + "," + url
	}
	publisher, inbox := rig.Connect(t, url, client.NoDiscovery()), rig.Subscribe(t, connect(t, c.Addr(leader)), f.subject)
	f.publish(t, publisher, 3)
	inbox.Await(3)

	term := c.Info(leader).Partitions[0].Term
	payload := rig.Numbered(len(f.answers), f.size)
	reached := func() bool { return c.nodes[leader].segmentWith(payload) != "" }
	switch when {
	case withLeaderOnly:
		c.Network.Stall(leader, near)
		c.Network.Stall(leader, far)
	case withAll:
		c.Network.Stall(near, leader)
		c.Network.Stall(far, leader)
		reached = func() bool {
			return c.nodes[near].segmentWith(payload) != "" && c.nodes[far].segmentWith(payload) != ""
		}
	case committed:
		line.Deafen()
		c.Network.Stall(leader, far)
		reached = func() bool { return inbox.Len() > 3 }
	}
	ctx, answer := rig.Context(t), make(chan error, 1)
	go func() { answer <- f.try(ctx, publisher, 1) }()
	rig.Until(t, string(when), func() bool { return reached() || c.Info(near).Partitions[0].Term > term })
	if met = reached(); when == withLeaderOnly {
		time.Sleep(250 * time.Millisecond) // for a leader that would confirm it all the same
	}

	c.Stop(leader)
	line.Cut()
	c.Network.Reset(leader, near)
	c.Network.Reset(leader, far)
	c.Network.Heal()
	rig.Check(t, <-answer)
	f.publish(t, publisher, 3)
	c.Start(leader)
	return met
}

// segmentWith returns the path of a segment of the node's that has some bytes, or "".
func (n *node) segmentWith(part []byte) (found string) {
	_ = filepath.WalkDir(n.dir, func(path string, _ fs.DirEntry, _ error) error {
		if !segmentPath.MatchString(path) {
			return nil
		}
		if content, _ := os.ReadFile(path); bytes.Contains(content, part) { // it may have gone meanwhile
			found = path
		}
		return nil
	})
	return found
}
