package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/gannetmq/gannet/engine"
)

// mqttFlags is the engine's MQTTConfig, as flags.
type mqttFlags struct {
	Listen       string         `name:"mqtt" placeholder:"ADDR" help:"Take MQTT 3.1.1 and 5 clients on this address, such as 127.0.0.1:1883."`
	WebSocket    string         `name:"mqtt-ws" placeholder:"ADDR" help:"Take them over WebSocket on this one, such as 127.0.0.1:8083."`
	Origins      []string       `name:"mqtt-ws-origin" sep:"none" placeholder:"ORIGIN" help:"Let the web pages of this origin connect, such as https://app.example.com, or with '*' all. Repeat it for more."`
	MaxKeepalive *time.Duration `name:"mqtt-max-keepalive" placeholder:"DURATION" help:"The longest keepalive of an MQTT 5 client, in whole seconds. Default: no limit."`
}

func (f *mqttFlags) check() error {
	switch {
	case len(f.Origins) > 0 && f.WebSocket == "":
		return errors.New("there is no port for web pages; give mqtt-ws too")
	case valueOr(f.MaxKeepalive, 1) <= 0:
		return errNotPositive
	}
	return cmp.Or(checkListen(f.Listen, "1883"), checkListen(f.WebSocket, "8083"))
}

func (f *mqttFlags) config() engine.MQTTConfig {
	return engine.MQTTConfig{Listen: f.Listen, WebSocket: f.WebSocket, Origins: f.Origins, MaxKeepalive: valueOr(f.MaxKeepalive, 0)}
}
