package main

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/bench"
)

func TestAClusterCarriesALoadAndLosesItsLeader(t *testing.T) {
	stored := onManySubjects(storedLoad(1, 128))
	stored.Warmup, stored.Duration, stored.Ahead = 0, 100*time.Millisecond, 1024
	trial := clustered(copies, func(ctx context.Context, _ *lab, c *cluster) (figures, error) {
		if _, err := bench.Run(ctx, c.crossing(), stored, nil); err != nil { // which purges its messages
			return nil, err
		}
		_, err := c.timeFailover(ctx, syscall.SIGKILL)
		return nil, err
	})
	l := testLab(t, map[brokerName]string{gannetName: buildGannet(t)})
	if _, err := l.try(t.Context(), scenario{trial: trial}, gannetName); err != nil {
		t.Fatal(err)
	}
}
