package main

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// testLab runs brokers on the first core that the test may use.
func testLab(t *testing.T, programs map[brokerName]string) *lab {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	l := &lab{programs: programs, rounds: 1, shrink: 1000, data: t.TempDir(), duration: 300 * time.Millisecond}
	for !allowed.IsSet(l.brokerCore) {
		l.brokerCore++
	}
	return l
}

func TestPeersCarryWildcardsAndChurn(t *testing.T) {
	mixed := load(2, 3, 16)
	mixed.Subjects, mixed.Churn, mixed.Ahead, mixed.Warmup = 1000, 500, 256, 0
	for name, program := range map[brokerName]string{natsName: "nats-server", redisName: "redis-server", mosquittoName: "mosquitto"} {
		t.Run(string(name), func(t *testing.T) {
			program, err := findProgram(program)
			if err != nil {
				t.Skip(err)
			}
			l := testLab(t, map[brokerName]string{name: program})
			if _, err := l.try(t.Context(), scenario{trial: stream(mixed)}, name); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestABrokerThatFailsDoesNotStopTheRun(t *testing.T) {
	l := testLab(t, map[brokerName]string{natsName: "false"})
	l.brokers = []brokerName{natsName}
	outcomes, err := l.compare(t.Context(), scenarios()[:2])
	if err != nil || len(outcomes) != 2 {
		t.Fatalf("got %d outcomes and %v", len(outcomes), err)
	}
	for _, o := range outcomes {
		if o.failures[natsName] == nil {
			t.Errorf("%s: no failure was recorded", o.scenario.name)
		}
	}
}
