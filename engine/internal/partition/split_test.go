package partition

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// single fills half of a single broker's store in the directory of node 1, and returns its messages.
func (c *cluster) single() []row {
	p, err := Open(c.config(1))
	must(c.t, err)
	p.Start(nobody{})
	must(c.t, note(p, durable("owed.>")))
	for i := range 100 {
		c.sent++
		p.Propose([]Proposal{message{number: c.sent, subject: fmt.Sprint([]string{"owed.", "history."}[i%2], i), bytes: testLimit / 200}.proposal(new(answer))})
	}
	p.Flush()
	rows, err := rowsOf(p)
	must(c.t, err)
	must(c.t, p.Close())
	return rows
}

func (c *cluster) mustHave(rows []row) {
	c.t.Helper()
	for index, got := range c.agree() {
		want := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return store.Home([]byte(r.subject), c.partitions) != index })
		if len(want) == 0 || !slices.Equal(got, want) {
			c.t.Errorf("partition %d has\n%v, not\n%v", index, got, want)
		}
	}
}

// The files that partitions share would be twice the limit, if each counted them whole.
func TestASingleBrokersStoreIsSplitAndSpreads(t *testing.T) {
	c := newCluster(t, 4, limitOf(testLimit))
	rows := c.single()
	c.grow(2).mustHave(rows)
	for id, n := range c.nodes {
		c.until(fmt.Sprintf("node %d has each message once", id), func() bool { return n.Info().Bytes < testLimit*6/10 })
	}
	c.mustHave(rows)
	c.kill(1)
	if _, err := Open(c.config(1)); err == nil || !strings.Contains(err.Error(), "node of a cluster") {
		t.Fatalf("a single broker on a node's directory says: %v", err)
	}
}

func TestACrashDuringASplit(t *testing.T) {
	for _, name := range []string{splittingName, disk.PartitionsName} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2, limitOf(testLimit))
			rows, dir := c.single(), c.config(1).Dir
			whole, err := Open(c.config(1))
			must(t, err)
			must(t, whole.split(c.partitions, 1))
			must(t, whole.Close())
			if name == splittingName {
				must(t, os.Rename(filepath.Join(dir, disk.PartitionsName), filepath.Join(dir, name)))
				must(t, os.Remove(filepath.Join(dir, name, "1", "checkpoint")))
			}
			if c.grow(1).mustHave(rows); disk.HasStore(dir) {
				t.Fatal("the single broker's files are still there")
			}
		})
	}
}

func TestAStoreWithMessagesCannotJoin(t *testing.T) {
	c := newCluster(t, 2, limitOf(testLimit))
	c.single()
	if _, err := OpenNode(c.config(1), 2); err == nil || !strings.Contains(err.Error(), "100 messages") || !disk.HasStore(c.config(1).Dir) {
		t.Fatalf("joining says: %v", err)
	}
}
