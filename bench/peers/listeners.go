package main

import (
	"fmt"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/bench/peers/rawmqtt"
	"github.com/gannetmq/gannet/engine"
)

// An mqttSetup makes a server's address an MQTT listener. Its own protocol gets any free port.
type mqttSetup struct {
	client rawmqtt.Driver // but for its address
	// mosquitto is the lines of configuration with which it does best under this load.
	mosquitto string
}

const (
	// noDrops lifts Mosquitto's limit of 1,000 waiting messages, which is less than the load's lead.
	noDrops = "max_queued_messages 0\n"
	// noNagle costs it a third of its rate for small messages, and saves it waiting for TCP's acknowledgements.
	noNagle = "set_tcp_nodelay true\n"
	// moreInFlight doubles its rate at QoS 2. At QoS 1 it is fastest with its default of 20.
	moreInFlight = "max_inflight_messages 500\n"
)

const anyPort = loopback + ":0"

// driver gives persistent sessions to subscribers above QoS 0.
func (m mqttSetup) driver(address string) bench.Driver {
	publishers := m.client
	publishers.Address = address
	subscribers := publishers
	subscribers.Persistent = subscribers.QoS > 0
	return bench.Linked{Driver: publishers, Far: subscribers}
}

func (m mqttSetup) engineConfig(address string) engine.MQTTConfig {
	if m.client.WebSocket {
		return engine.MQTTConfig{WebSocket: address}
	}
	return engine.MQTTConfig{Listen: address}
}

func gannetForMQTT(s *server) (arguments []string, config string) {
	listener := "--mqtt"
	if s.mqtt.client.WebSocket {
		listener = "--mqtt-ws"
	}
	return []string{"serve", "--listen", anyPort, "--http", "off", "--data", s.dataDir(), listener, s.address}, ""
}

// natsForMQTT needs JetStream, which keeps its sessions.
func natsForMQTT(s *server) (arguments []string, config string) {
	const natsAnyPort = "-1"
	address := s.address
	if s.mqtt.client.WebSocket {
		config = fmt.Sprintf("websocket { listen: %q, no_tls: true }\n", s.address)
		address = loopback + ":" + natsAnyPort
	}
	config += fmt.Sprintf("mqtt { listen: %q, max_ack_pending: 16384 }\n", address)
	return []string{"--addr", loopback, "--port=" + natsAnyPort, "--name", "peer", "--jetstream", "--store_dir", s.dataDir()}, config
}

// mosquittoForMQTT keeps everything in memory, as it does by default.
func mosquittoForMQTT(s *server) (arguments []string, config string) {
	config = s.mqtt.mosquitto + fmt.Sprintf("allow_anonymous true\nconnection_messages false\nlistener %s %s\n", s.port, loopback)
	if s.mqtt.client.WebSocket {
		// Mosquitto 2.0 does not start without a plain listener.
		config += fmt.Sprintf("protocol websockets\nsocket_domain ipv4\nlistener %s 127.0.0.2\n", s.port)
	}
	return nil, config
}
