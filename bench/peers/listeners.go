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
	// These are for Mosquitto. shortQueue leaves it its default, at which it drops
	// messages, and noDelay turns Nagle's algorithm off.
	shortQueue, noDelay bool
}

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
	return []string{"serve", "--listen", anyPort, "--data", s.dataDir(), listener, s.address}, ""
}

// natsForMQTT needs JetStream, which keeps its sessions.
func natsForMQTT(s *server) (arguments []string, config string) {
	const natsAnyPort = "-1"
	address := s.address
	if s.mqtt.client.WebSocket {
		config = fmt.Sprintf("websocket { listen: %q, no_tls: true }\n", s.address)
		address = loopback + ":" + natsAnyPort
	}
	config += fmt.Sprintf("mqtt { listen: %q, max_ack_pending: 16384, consumer_memory_storage: true }\n", address)
	return []string{"--addr", loopback, "--port=" + natsAnyPort, "--jetstream", "--store_dir", s.dataDir()}, config
}

// mosquittoForMQTT keeps everything in memory, as it does by default.
func mosquittoForMQTT(s *server) (arguments []string, config string) {
	config = fmt.Sprintf("allow_anonymous true\nconnection_messages false\nset_tcp_nodelay %t\n", s.mqtt.noDelay)
	if !s.mqtt.shortQueue {
		config += "max_queued_messages 0\nmax_inflight_messages 0\n"
	}
	config += fmt.Sprintf("listener %s %s\n", s.port, loopback)
	if s.mqtt.client.WebSocket {
		// Mosquitto 2.0 does not start without a plain listener.
		config += fmt.Sprintf("protocol websockets\nsocket_domain ipv4\nlistener %s 127.0.0.2\n", s.port)
	}
	return nil, config
}
