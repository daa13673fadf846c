package partition

import (
	"errors"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

const (
	testLimit = 2 << 20
	testBytes = 14 << 10
)

// fill publishes up to some bytes, and returns how many were taken before a refusal.
func (c *cluster) fill(index int, subject string, bytes int) (taken int, err error) {
	for ; taken < bytes; taken += testBytes {
		if _, err := c.publish(index, message{subject: subject, bytes: testBytes}); err != nil {
			return taken, err
		}
	}
	return taken, nil
}

func TestOnePartitionMayTakeMostOfTheLimitFromAnothersHistory(t *testing.T) {
	c := newCluster(t, 2, limitOf(testLimit)).grow(2)
	c.handOver(0, 1)
	c.handOver(1, 2)
	_, err := c.fill(1, "history", testLimit*7/10)
	must(t, err)
	c.note(0, durable("owed"))
	taken, err := c.fill(0, "owed", testLimit)
	if !errors.Is(err, codec.CodeStoreFull) || taken < testLimit*3/4 {
		t.Fatalf("it has taken %d bytes of %d, and then said: %v", taken, testLimit, err)
	}
	c.note(1, durable("owed"))
	if taken, err := c.fill(1, "owed", testLimit/4); !errors.Is(err, codec.CodeStoreFull) {
		t.Fatalf("the other partition has taken %d bytes more, and then said: %v", taken, err)
	}
}

func TestAPartitionEvictsForAnother(t *testing.T) {
	c := newCluster(t, 2, func(_ mesh.ID, config *Config) { config.LimitBytes, config.Evict = testLimit, true }).grow(1)
	for index, bytes := range []int{testLimit, testLimit / 4} {
		c.note(index, durable("owed"))
		_, err := c.fill(index, "owed", bytes)
		must(t, err)
	}
	if bytes := c.nodes[1].Info().Bytes; bytes > testLimit {
		t.Fatalf("the node has %d bytes", bytes)
	}
}

func TestALeaderWithRoomHeedsFollowersWithout(t *testing.T) {
	c := newCluster(t, 1, func(id mesh.ID, config *Config) {
		if id != 1 {
			config.LimitBytes = MinLimitBytes
		}
	}).grow(3)
	c.handOver(0, 1)
	_, err := c.fill(0, "history", MinLimitBytes)
	must(t, err)
	c.until("it has cleaned up for them", func() bool { return c.nodes[2].Info().Bytes < MinLimitBytes/100*markPercent })
	c.note(0, durable("owed"))
	_, err = c.fill(0, "owed", MinLimitBytes*3/4)
	must(t, err)
	c.until("it refuses for them", func() bool {
		_, err := c.fill(0, "owed", 1)
		return errors.Is(err, codec.CodeStoreFull)
	})
}
