package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gannetmq/gannet/bench"
)

// briefLoad runs until it has published something, however busy the machine is.
func briefLoad(ctx context.Context, _ *lab, s *server) (figures, error) {
	brief := load(2, 2, 128)
	brief.Subjects, brief.Ahead, brief.Warmup, brief.Duration = 10, 128, 0, 50*time.Millisecond
	for {
		if result, err := bench.Run(ctx, s.driver(), brief, nil); err != nil || result.Published > 0 {
			return nil, err
		}
	}
}

func buildGannet(t *testing.T) (program string) {
	program = filepath.Join(t.TempDir(), "gannet")
	if output, err := exec.CommandContext(t.Context(), "go", "-C", "../..", "build", "-o", program, "./cmd/gannet").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}

func TestBrokersCarryEachKindOfMQTTLoad(t *testing.T) {
	trials := map[string]trial{
		"mqtt-1to1": briefLoad, "mqtt-qos1": briefLoad, "mqtt-qos2": briefLoad, "mqtt-jam-short": briefLoad,
		"mqtt-properties": briefLoad, "mqtt-websocket": briefLoad, "mqtt-loops-qos1": briefLoad, "mqtt-retained": retained(100, 16),
	}
	programs := map[brokerName]string{gannetName: buildGannet(t), natsName: "nats-server", mosquittoName: "mosquitto"}
	for _, s := range mqttScenarios() {
		if s.trial = trials[s.name]; s.trial == nil {
			continue
		}
		delete(trials, s.name)
		for name, program := range programs {
			if !s.admits(name) {
				continue
			}
			t.Run(fmt.Sprint(s.name, "/", name), func(t *testing.T) {
				program, err := findProgram(program)
				if err != nil {
					t.Skip(err)
				}
				if s.name == "mqtt-qos2" && name == natsName && isOldNATS(program) {
					t.Skip("this NATS has no QoS 2")
				}
				if _, err := testLab(t, map[brokerName]string{name: program}).try(t.Context(), s, name); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
	for name := range trials {
		t.Errorf("there is no scenario %s", name)
	}
}
