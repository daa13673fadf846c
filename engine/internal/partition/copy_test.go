package partition

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// The store is so small that all copies clean up, compact and checkpoint throughout.
func TestCopiesEndTheSameThroughRandomFaults(t *testing.T) {
	c, random := newCluster(t, 2, limitOf(MinLimitBytes)).grow(3), rand.New(rand.NewPCG(1, 1))
	for index := range c.partitions {
		c.note(index, durable("owed"))
	}
	want := make([][]row, c.partitions)
	c.Disturb(30)
	for range 12 {
		switch id := mesh.ID(1 + random.IntN(3)); random.IntN(4) {
		case 0:
			c.Isolate(c.leader(0))
		case 1:
			c.Isolate(id)
		case 2:
			c.kill(id)
			c.start(id, 1, 2, 3)
		case 3:
			c.kill(id)
			must(t, os.RemoveAll(c.config(id).Dir))
			c.start(id, 1, 2, 3)
			c.agree() // as it has no vote until then
		}
		for i := range 20 {
			index, m := random.IntN(c.partitions), message{subject: "history", bytes: 12 << 10}
			if i%4 == 0 {
				m = message{subject: "owed", bytes: 100}
			}
			id, err := c.publish(index, m)
			if must(t, err); id>>codec.IDCounterBits&0xff != uint64(index) {
				t.Fatalf("partition %d has given the ID %x", index, id)
			}
			if m.subject == "owed" {
				want[index] = append(want[index], row{id: id, subject: m.subject, payload: fmt.Sprintf("<%d>", c.sent), owed: true})
			}
		}
		c.Isolate()
	}
	for index, rows := range c.agree() {
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.subject == "history" })
		if !slices.EqualFunc(rows, want[index], func(got, want row) bool { got.number = 0; return got == want }) {
			t.Errorf("partition %d has\n%v, not\n%v", index, rows, want[index])
		}
	}
}

func TestAnExpiryThatWasNeverCommittedIsNotedAgain(t *testing.T) {
	c := newCluster(t, 1, limitOf(0)).grow(1)
	_, err := c.publish(0, message{subject: "a", ttl: time.Second})
	must(t, err)
	_, _ = c.atLeader(0, func(p *Partition) error {
		p.Lock()
		p.State.Expiring(time.Now().Add(time.Hour).UnixMilli())
		p.Unlock()
		p.Resign()
		p.Start(nobody{})
		return nil
	})
	c.until("it has expired", func() bool { return c.nodes[1].Info().Messages == 0 })
}

func TestResignDropsWhatWaits(t *testing.T) {
	p, err := Open(Config{LimitBytes: MinLimitBytes, TTL: time.Hour})
	must(t, err)
	defer func() { must(t, p.Close()) }()
	unanswered := new(answer)
	p.Lock()
	p.Note(durable("a"))
	p.Unlock()
	p.Propose([]Proposal{message{number: 1, subject: "a"}.proposal(unanswered)})
	p.Resign()
	p.Start(nobody{})
	_, err = message{number: 2, subject: "a"}.publish(p)
	must(t, err)
	rows, err := rowsOf(p)
	if must(t, err); len(rows) != 1 || rows[0].payload != "<2>" || rows[0].owed || *unanswered != (answer{}) || p.PendingBytes() != 0 {
		t.Fatalf("it has %v, has answered %v, and has %d bytes pending", rows, unanswered, p.PendingBytes())
	}
}

func TestALeaderThatReadsDamageLosesNoMessage(t *testing.T) {
	c := newCluster(t, 1, limitOf(0)).grow(3)
	c.note(0, durable("a"))
	_, err := c.publish(0, message{subject: "a"})
	must(t, err)
	want := c.agree()
	once := false
	_, err = c.atLeader(0, func(p *Partition) error {
		if once {
			return nil
		}
		once = true
		p.Lock()
		first := slices.Collect(p.State.Rows(queue.Everything))[0]
		at, span := Locate(first), first.Span()
		p.Unlock()
		data, err := p.volume.Read(at.File)
		must(t, err)
		file, err := os.OpenFile(p.volume.Path(at.File), os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt([]byte("?"), int64(bytes.Index(data, []byte("<1>"))))
		must(t, errors.Join(err, file.Close()))
		if _, err := p.NewReader().Find(at, span.From); err == nil {
			t.Fatal("it has read a damaged message")
		}
		return note(p, store.AppendRemove(nil, store.Damaged, 0, []codec.Span{span})) // as a courier does
	})
	must(t, err)
	if got := c.agree(); !slices.Equal(got[0], want[0]) {
		t.Fatalf("the copies have %v, not %v", got, want)
	}
}

func TestTheOnlyCopyRefusesForItsDiskAndGoesOn(t *testing.T) {
	c := newCluster(t, 1, limitOf(0)).grow(1)
	c.nodes[1].drive.Fail(syscall.EIO)
	if _, err := c.publish(0, message{subject: "a"}); !errors.Is(err, codec.CodeDiskFailed) {
		t.Fatalf("the answer is %v", err)
	}
	c.nodes[1].drive.Fail(nil)
	_, err := c.publish(0, message{subject: "a"})
	if must(t, err); len(c.agree()[0]) != 1 {
		t.Fatal("it has stored what it refused")
	}
}

func TestAFullDiskUnderTheLeaderStopsNothing(t *testing.T) {
	c := newCluster(t, 1, limitOf(0)).grow(3)
	c.note(0, durable("a"))
	full := c.nodes[c.leader(0)]
	full.drive.Fail(syscall.ENOSPC)
	for range 3 {
		_, err := c.publish(0, message{subject: "a"})
		must(t, err)
	}
	full.drive.Fail(nil)
	if rows := c.agree()[0]; len(rows) != 3 {
		t.Fatalf("the copies have %v", rows)
	}
}

func withKeys(t *testing.T, keys map[mesh.ID]string) func(mesh.ID, *Config) {
	dir := t.TempDir()
	return func(id mesh.ID, config *Config) {
		var text string
		for _, digit := range keys[id] {
			text += strings.Repeat(string(digit), 64) + "\n"
		}
		config.KeyFile = filepath.Join(dir, fmt.Sprint(id))
		must(t, os.WriteFile(config.KeyFile, []byte(text), 0o600))
	}
}

func TestKeysAreChangedOneNodeAtATime(t *testing.T) {
	keys := map[mesh.ID]string{1: "ab", 2: "ab", 3: "a"}
	c := newCluster(t, 1, withKeys(t, keys)).grow(3)
	restart := func(id mesh.ID, with string) {
		keys[id] = with
		c.kill(id)
		c.start(id)
	}
	restart(1, "ba")
	c.handOver(0, 1)
	_, err := c.publish(0, message{subject: "a"})
	must(t, err)
	c.until("the node that lacks the key says so", func() bool {
		err := c.nodes[3].groups[0].Status().Failure
		return err != nil && strings.Contains(err.Error(), "which the key file")
	})
	restart(3, "ab")
	if rows := c.agree()[0]; len(rows) != 1 {
		t.Fatalf("the copies have %v", rows)
	}

	restart(3, "ba")
	p := c.nodes[3].tenants[0].Load()
	c.until("the old key is of no more use", func() bool {
		p.tidying.Lock()
		defer p.tidying.Unlock()
		return p.toldOfKeys.Load()
	})
	restart(3, "b")
	c.agree()
}

func TestIDsHaveTheirPartition(t *testing.T) {
	const millisecond, counters = 1 << codec.IDTimeShift, 1 << codec.IDCounterBits
	for _, test := range []struct {
		least     uint64
		partition int
		want      uint64
	}{
		{millisecond, 0, millisecond},
		{millisecond, 3, millisecond + 3*counters},
		{millisecond + 3*counters + 7, 3, millisecond + 3*counters + 7},
		{millisecond + 4*counters - 10, 3, 2*millisecond + 3*counters},
		{millisecond + 9*counters, 3, 2*millisecond + 3*counters},
	} {
		if got := nextID(test.least, test.partition, 10); got != test.want {
			t.Errorf("from %x, partition %d goes on with %x, not %x", test.least, test.partition, got, test.want)
		}
	}
	if first := firstNumberAt(time.Unix(1<<40, 0)); 2*first > codec.InPartition(1, 0) {
		t.Errorf("a clock that is far ahead has numbers start at %x", first)
	}
}
