// Package interop has the MQTT clients that people use exchange messages with a
// native client, through the gannet binary: mosquitto_pub and mosquitto_sub,
// Eclipse Paho for Python and its two clients for Go, and MQTT.js in Chromium.
// It also runs the snippets of docs/mqtt.md.
//
//	make interop
//
// That builds bin/gannet, which the tests run, and installs the clients. A
// client that is missing fails its test.
//
// It is a module of its own, so that Gannet does not depend on the clients.
package interop
