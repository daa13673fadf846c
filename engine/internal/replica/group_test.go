package replica_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/wal"
)

func TestAnIsolatedLeaderConfirmsNothing(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.commit(0)
	a, _, _ := c.roles()
	c.Isolate(a)
	if err := c.try(a, 0); !errors.Is(err, codec.CodeNoMajority) {
		t.Fatalf("its commit returned %v", err)
	}
	lost := fmt.Sprint("c", c.tried)
	c.commit(0)
	c.Isolate()
	c.settle()
	if slices.Contains(c.nodes[a].all(), lost) {
		t.Fatal("it has applied the entry that only it had")
	}
	c.kill(a) // its log has been cut, and must still be whole
	c.start(a)
	c.settle()
}

func TestARestartAppliesOnlyWhatIsCommitted(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.commit(0)
	a, _, _ := c.roles()
	c.Isolate(a)
	_ = c.try(a, 0)
	before := c.nodes[a].all()
	c.kill(a)
	c.start(a)
	if after := c.nodes[a].all(); !slices.Equal(after, before) {
		t.Fatalf("it had %v, and has %v", before, after)
	}
}

func TestACopyThatLagsGetsTheLogAcrossCheckpoints(t *testing.T) {
	c := newCluster(t, 1, 3)
	a, _, away := c.roles()
	c.kill(away)
	transfers := c.Transfers()
	first, err := os.ReadFile(filepath.Join(c.dir(a), "checkpoint"))
	must(t, err)
	c.until("there is a new checkpoint", func() bool {
		c.commit(replica.SlackBytes / 3)
		now, _ := os.ReadFile(filepath.Join(c.dir(a), "checkpoint"))
		return !slices.Equal(first, now)
	})
	c.commit(0)
	c.start(away)
	c.settle()
	if c.Transfers() != transfers && c.leader() == a {
		t.Fatal("it needed a transfer")
	}
}

func TestAVoterThatIsBehindTheLogGetsATransfer(t *testing.T) {
	c := newCluster(t, 1, 3)
	a, b, away := c.roles()
	c.kill(away)
	for range 8 {
		c.commit(replica.SlackBytes / 2)
	}
	for _, id := range []mesh.ID{a, b} { // which forget the log before their checkpoints
		c.kill(id)
		c.start(id)
	}
	transfers := c.Transfers()
	c.start(away)
	c.settle()
	if c.Transfers() == transfers {
		t.Fatal("there was no transfer")
	}
	c.kill(away)
	c.start(away)
	c.kill(a)
	c.commit(0)
}

func TestALeaderThatCannotCommitStillSendsATransfer(t *testing.T) {
	c := newCluster(t, 1, 3)
	a, b, away := c.roles()
	c.kill(away)
	for range 8 {
		c.commit(replica.SlackBytes / 2)
	}
	c.kill(a)
	c.kill(b)
	c.start(a)
	c.start(away)
	c.commit(0)
}

func TestMembersFollowTheWish(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.start(4)
	c.start(5)
	for _, wish := range []struct{ voters, learners []mesh.ID }{
		{[]mesh.ID{3, 4, 5}, []mesh.ID{1}},
		{[]mesh.ID{1}, []mesh.ID{4}},
		{[]mesh.ID{2}, nil},
	} {
		c.want(wish.voters, wish.learners...)
		c.commit(0)
		c.settle()
		var voters, learners []mesh.ID
		for _, m := range c.nodes[c.leader()].Status().Members {
			if m.Voter {
				voters = append(voters, m.Node)
			} else {
				learners = append(learners, m.Node)
			}
		}
		if !slices.Equal(voters, wish.voters) || !slices.Equal(learners, wish.learners) {
			t.Fatalf("the members are %v and %v, not %v", voters, learners, wish)
		}
	}
	must(t, c.nodes[1].Delete())
	if replica.Exists(c.dir(1)) {
		t.Fatal("a copy that was deleted is still there")
	}
}

func TestHandOver(t *testing.T) {
	c := newCluster(t, 1, 3)
	_, b, _ := c.roles()
	c.until("the heir leads", func() bool {
		c.nodes[c.leader()].HandOver(b)
		return c.leader() == b
	})
	c.commit(0)
	c.settle()
}

func TestACopyThatHasLostEntriesElectsNoShorterHistory(t *testing.T) {
	for name, harm := range map[string]func(c *cluster, b mesh.ID, before string){
		"wiped":    func(c *cluster, b mesh.ID, _ string) { c.wipe(b) },
		"log gone": func(c *cluster, b mesh.ID, _ string) { must(c.t, os.RemoveAll(filepath.Join(c.dir(b), "log"))) },
		"only its vote left": func(c *cluster, b mesh.ID, _ string) {
			must(c.t, errors.Join(os.RemoveAll(filepath.Join(c.dir(b), "log")), os.Remove(filepath.Join(c.dir(b), "checkpoint"))))
		},
		"vote gone": func(c *cluster, b mesh.ID, _ string) { must(c.t, os.Remove(filepath.Join(c.dir(b), "member"))) },
		"damaged":   func(c *cluster, b mesh.ID, _ string) { c.spoil(b, c.last()) },
		"damaged as if torn": func(c *cluster, b mesh.ID, before string) { // as after a kill, before it had heard of the commit
			for _, name := range []string{"member", filepath.Join("log", wal.SealName)} {
				must(c.t, os.Rename(filepath.Join(before, name), filepath.Join(c.dir(b), name)))
			}
			c.spoil(b, c.last())
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, 3)
			a, b, lagging := c.roles()
			c.kill(b)
			before := filepath.Join(c.root, "before")
			must(t, os.CopyFS(before, os.DirFS(c.dir(b))))
			c.start(b)
			c.settle()
			c.kill(lagging)
			c.commit(1)
			c.kill(a)
			c.kill(b)
			harm(c, b, before)

			c.start(b)
			c.start(lagging)
			starting := c.Host(a, slog.New(slog.DiscardHandler)) // which has yet to open its copy
			c.staysLeaderless()
			starting.Close()
			c.start(a)
			c.settle()
			c.kill(a)
			c.commit(0)
		})
	}
}

func TestALeaderRefillsAFollowerThatHasForgottenWhatItConfirmed(t *testing.T) {
	c := newCluster(t, 1, 3)
	_, b, _ := c.roles()
	c.kill(b)
	before := filepath.Join(c.root, "before")
	must(t, os.CopyFS(before, os.DirFS(c.dir(b))))
	c.start(b)
	c.commit(0)
	c.settle()
	c.kill(b)
	c.wipe(b)
	must(t, os.Rename(before, c.dir(b)))
	c.start(b)
	c.settle()
}

func TestACondemnedLeaderCommitsNothingAndIsRebuilt(t *testing.T) {
	for size := 2; size <= 3; size++ {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := newCluster(t, 1, size)
			c.commit(0)
			a, transfers := c.leader(), c.Transfers()
			c.nodes[a].Condemn(errors.New("a bit has flipped"))
			if err := c.try(a, 0); !errors.Is(err, codec.CodeNoMajority) {
				t.Fatalf("its commit returned %v", err)
			}
			c.settle()
			if c.Transfers() == transfers {
				t.Fatal("it has kept its files")
			}
		})
	}
}

func TestTheOnlyVoterIsNeverSetAside(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.commit(1)
	c.kill(1)
	c.spoil(1, c.last())
	if _, damaged := errors.AsType[*wal.DamageError](c.open(1)); !damaged || !replica.Exists(c.dir(1)) {
		t.Fatal("its damage was not reported")
	}
}

func TestASurvivorWithoutItsRecordStartsWithAllOfItsLog(t *testing.T) {
	c := newCluster(t, 1, 2)
	c.commit(0)
	c.settle()
	c.kill(1)
	c.kill(2)
	must(t, os.Remove(filepath.Join(c.dir(1), "member")))
	survivor, err := replica.FindSurvivor(c.dir(1), 1)
	must(t, err)
	must(t, survivor.MakeAlone())
	c.start(1)
	if got := c.nodes[1].all(); !slices.Contains(got, c.last()) {
		t.Fatalf("it starts with %v", got)
	}
	c.wipe(2)
	c.start(2)
	c.commit(0)
	c.settle()
}

func TestACopyIsRefusedOnAnotherNode(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.kill(1)
	must(t, os.Rename(c.dir(1), c.dir(2)))
	if c.open(2) == nil {
		t.Fatal("node 2 has opened the copy of node 1")
	}
}

func TestFailingDisks(t *testing.T) {
	c := newCluster(t, 1, 3)
	a, b, _ := c.roles()
	c.nodes[a].drive.Fail(syscall.EIO)
	if err := c.try(a, 0); !errors.Is(err, codec.CodeNoMajority) {
		t.Fatalf("a leader that cannot write returned %v", err)
	}
	c.commit(0)
	if err := c.nodes[a].Status().Failure; !errors.Is(err, syscall.EIO) {
		t.Fatalf("its failure is %v", err)
	}

	c.nodes[b].drive.Fail(syscall.ENOSPC)
	for id := range c.nodes {
		if c.try(id, 0) == nil {
			t.Fatalf("node %d has confirmed what only one disk has", id)
		}
	}
	c.nodes[a].drive.Fail(nil)
	c.commit(0)
	c.nodes[b].drive.Fail(nil)
	c.settle()
}

func TestALeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	c := newCluster(t, 1, 3)
	c.settle()
	a := c.leader()
	release := c.nodes[a].drive.Hang()
	if err := c.try(a, 0); !errors.Is(err, codec.CodeNoMajority) {
		t.Errorf("a leader that has not written returned %v", err)
	}
	c.commit(0)
	release()
	c.settle()
}

func TestTheOnlyVoterRefusesAsASingleBrokerDoes(t *testing.T) {
	c := newCluster(t, 1, 1)
	term := c.nodes[1].Status().Term
	c.nodes[1].drive.Fail(syscall.ENOSPC)
	if err := c.try(1, 0); !errors.Is(err, codec.CodeDiskFailed) {
		t.Fatalf("its commit returned %v", err)
	}
	c.nodes[1].drive.Fail(nil)
	must(t, c.try(1, 0))
	if now := c.nodes[1].Status().Term; now != term {
		t.Fatalf("it has gone from term %d to %d", term, now)
	}
	c.kill(1)
	c.start(1)
	if c.leader(); !slices.Equal(c.nodes[1].all(), c.committed) {
		t.Fatalf("it has %v, not %v", c.nodes[1].all(), c.committed)
	}
}

// Each case is the directories as a crash leaves them, and which of two states must be there afterwards.
func TestACrashWhileATransferIsInstalled(t *testing.T) {
	for name, step := range map[string]struct {
		dirs map[string]string
		want string
	}{
		"before the record":       {map[string]string{"": "old", ".incoming": "staged"}, "old"},
		"after the record":        {map[string]string{"": "old", ".incoming": "new"}, "new"},
		"between the two renames": {map[string]string{".old": "old", ".incoming": "new"}, "new"},
		"before the removal":      {map[string]string{".old": "old", "": "new"}, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, 1)
			c.kill(1)
			c.wipe(1)
			for suffix, state := range step.dirs {
				made := filepath.Join(c.root, state)
				must(t, replica.FoundValue(made, 1, []byte(state)))
				if state == "staged" {
					must(t, os.Remove(filepath.Join(made, "member")))
				}
				must(t, os.Rename(made, c.dir(1)+suffix))
			}
			c.start(1)
			left, err := filepath.Glob(c.dir(1) + ".*")
			if got := c.nodes[1].all(); err != nil || len(left) > 0 || !slices.Equal(got, []string{step.want}) {
				t.Fatalf("it has %v, and has left %v", got, left)
			}
		})
	}
}

func TestNothingConfirmedIsLostThroughRandomFaults(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c, random := newCluster(t, seed, 3), rand.New(rand.NewPCG(seed, 1))
			all := []mesh.ID{1, 2, 3, 4}
			c.start(4)
			c.Disturb(20)
			for range 16 {
				id := all[random.IntN(len(all))]
				switch random.IntN(7) {
				case 0:
					c.Isolate(id)
				case 1:
					c.Isolate(c.leading(), id)
				case 2:
					c.kill(id)
					c.start(id)
				case 3:
					c.want(slices.DeleteFunc(slices.Clone(all), func(other mesh.ID) bool { return other == id }))
				case 4:
					c.nodes[id].drive.Fail(syscall.EIO)
				case 5:
					c.nodes[c.leader()].HandOver(0)
				case 6:
					c.settle() // so that one copy is lost at a time
					c.kill(id)
					c.wipe(id)
					c.start(id)
				}
				for range 5 {
					for _, id := range all {
						_ = c.try(id, random.IntN(replica.SlackBytes/4))
					}
				}
				c.Isolate()
				c.nodes[id].drive.Fail(nil)
				c.commit(0)
			}
			c.settle()
		})
	}
}
