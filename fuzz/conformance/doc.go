// Package conformance holds a broker to the OASIS specifications of MQTT 3.1.1 and 5, and to
// docs/mqtt.md. It knows only what a client can see, and the broker's public API.
//
// A test names the normative statements that it checks. [MQTT-3.1.0-1] is one of MQTT 5, and
// [v3 MQTT-3.1.0-1] one of MQTT 3.1.1, which numbers its own. The client in fuzz/rig/mqtttest checks
// those about the form of the broker's packets, in each that it reads.
package conformance
