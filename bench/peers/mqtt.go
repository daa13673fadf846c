package main

import (
	"context"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/bench/peers/rawmqtt"
	"golang.org/x/sys/unix"
)

const (
	mqttSection      section = "MQTT"
	mqttOtherSection section = "MQTT: other shapes of load"
)

var (
	withMQTT = []brokerName{gannetName, natsName, mosquittoName}
	// withMQTT5 leaves out NATS, which speaks only MQTT 3.1.1.
	withMQTT5 = []brokerName{gannetName, mosquittoName}
)

func mqttScenarios() []scenario {
	var (
		plain      = mqttSetup{mosquitto: noDrops}
		acked      = mqttSetup{client: rawmqtt.Driver{QoS: 1, InFlight: 20}, mosquitto: noDrops}
		exact      = mqttSetup{client: rawmqtt.Driver{QoS: 2, InFlight: 20}, mosquitto: noDrops + moreInFlight}
		web        = mqttSetup{client: rawmqtt.Driver{WebSocket: true}, mosquitto: noDrops}
		prompt     = mqttSetup{mosquitto: noDrops + noNagle}
		properties = mqttSetup{mosquitto: noDrops, client: rawmqtt.Driver{Version5: true, Properties: []rawmqtt.UserProperty{
			{Name: "trace", Value: "5c1e09b7a4d2f368"}, {Name: "site", Value: "north-3"}, {Name: "unit", Value: "celsius"},
		}}}
	)
	topics, oneInFlight := load(1, 1, 128), load(1, 1, 128)
	topics.Subjects, oneInFlight.OneInFlight = 1000, true
	fastest := show(deliveries, atLeast(20).times(mosquittoName), atLeast(2).times(natsName))

	targets := []scenario{
		plain.counted("mqtt-1to1", "QoS 0, 1→1, 128 B", oneToOneLoad(), fastest, noAllocations),
		plain.counted("mqtt-1to100", "QoS 0, 1→100, 128 B", load(1, 100, 128), fastest, noAllocations),
		acked.streaming("mqtt-qos1", "QoS 1, 100→1, 128 B", load(100, 1, 128), show(deliveries, atLeast(3).times(mosquittoName))),
		mqttJam("mqtt-jam", "Jam, MQTT 5, default socket", 0),
		mqttJam("mqtt-jam-short", "Jam, MQTT 5, `SO_RCVBUF` of 16 KiB", 16<<10),
		{
			name: "mqtt-idle", title: "10,000 idle subscribers", brokers: withMQTT, mqtt: &plain, once: true, trial: idleWithHeap(10_000),
			rows: []row{show(heapEach, atMost(2.5)), show(residentEach)},
		},
	}
	for i := range targets {
		targets[i].section = mqttSection
	}
	return append(targets,
		properties.counted("mqtt-properties", "MQTT 5, 3 user properties, 1,000 topics", topics, show(deliveries)),
		plain.streaming("mqtt-16KiB", "QoS 0, 1→1, 16 KiB", load(1, 1, 16<<10), show(megabytes)),
		exact.streaming("mqtt-qos2", "QoS 2, 100→1, 128 B", load(100, 1, 128), show(deliveries)),
		web.counted("mqtt-websocket", "WebSocket, QoS 0, 1→1, 128 B", oneToOneLoad(), show(deliveries)),
		scenario{
			name: "mqtt-round-trip", title: "QoS 0, one message in flight", section: mqttOtherSection, brokers: withMQTT, mqtt: &prompt,
			trial: mqttStream(oneInFlight), rows: []row{show(latencyP50), show(latencyP99)},
		},
		scenario{
			name: "mqtt-retained", title: "10,000 retained values to a new subscriber", section: mqttOtherSection, brokers: withMQTT, mqtt: &prompt,
			trial: retained(10_000, 128), rows: []row{show(firstRetainedTime), show(retainedTime)},
		},
		twoLoops(plain.counted("mqtt-loops-1to1", "QoS 0, 1→1", oneToOneLoad(), show(deliveries))),
		twoLoops(acked.streaming("mqtt-loops-qos1", "QoS 1, 100→1", load(100, 1, 128), show(deliveries))),
	)
}

func (m mqttSetup) streaming(name, title string, load bench.Scenario, rate row) scenario {
	s := scenario{
		name: name, title: title, section: mqttOtherSection, brokers: withMQTT, mqtt: &m, trial: mqttStream(load),
		rows: []row{rate, show(deliveriesPerCPU), show(brokerBusy), show(loadBusy), show(lostDeliveries, atMost(0))},
	}
	if m.client.Version5 {
		s.brokers = withMQTT5
	}
	return s
}

// counted is streaming, with Gannet's allocations.
func (m mqttSetup) counted(name, title string, load bench.Scenario, rate row, mostAllocations ...target) scenario {
	s := m.streaming(name, title, load, rate)
	s.rows = append(s.rows, show(allocations, mostAllocations...))
	s.trial = func(ctx context.Context, l *lab, s *server) (figures, error) {
		scored, err := mqttStream(load)(ctx, l, s)
		if err != nil || s.name != gannetName {
			return scored, err
		}
		return l.addAllocationsOnce(ctx, setup{s, s.driver(), load}, scored)
	}
	return s
}

// twoLoops has the publisher on one loop and the subscriber on the other, or half of many publishers on each.
func twoLoops(s scenario) scenario {
	s.title, s.loops, s.brokers = s.title+", 2 loops on one core", 2, []brokerName{gannetName}
	return s
}

// mqttJam has a reader that takes little more than a packet at a time, as MQTT clients do.
// Mosquitto keeps its short queue, with which it drops urgent messages but delays the others least.
func mqttJam(name, title string, socketBytes int) scenario {
	load := bench.JamScenario()
	load.SilentLoss = true
	client := rawmqtt.Driver{Version5: true, LossReports: true, ReadBytes: 2 * load.Size, SocketBytes: socketBytes}
	return scenario{
		name: name, title: title, brokers: withMQTT5, mqtt: &mqttSetup{client: client}, trial: jam(load),
		rows: []row{
			show(urgentLost, atMost(0)), show(urgentP50), show(urgentP99, atMost(1.0/50).times(mosquittoName)),
			show(readerRate), show(dropped), show(unreported, atMost(0)), show(disconnections, atMost(0)),
		},
	}
}

// mqttStream times the load's process as well as the broker's, to show which is the limit.
func mqttStream(load bench.Scenario) trial {
	load.SilentLoss = true
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		var own []time.Duration
		result, cpu, err := watch(ctx, l, s.driver(), load, func() (time.Duration, error) {
			used, err := readClock(unix.CLOCK_PROCESS_CPUTIME_ID)
			if own = append(own, used); err != nil {
				return 0, err
			}
			return s.cpuTime()
		})
		if err != nil {
			return nil, err
		}
		scored, err := score(result, cpu)
		if err != nil {
			return nil, err
		}
		scored[brokerBusy] = 100 * cpu.Seconds() / result.Seconds
		scored[loadBusy] = 100 * (own[1] - own[0]).Seconds() / result.Seconds
		scored[lostDeliveries] = float64(result.Lost + result.Unreported())
		return scored, nil
	}
}
