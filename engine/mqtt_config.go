package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/websocket"
)

// MQTTConfig opens ports for MQTT 3.1.1 and 5, which need a Store. TLS applies to them as it does to Listen.
type MQTTConfig struct {
	// Listen is the address for MQTT over TCP, and WebSocket that for MQTT over WebSocket. Either may be "".
	Listen, WebSocket string
	// Origins is the web pages that may connect beside those on loopback and on the broker's own host,
	// each as in "https://app.example.com", or "*" for all.
	Origins []string
	// MaxKeepalive, unless 0, is given to the MQTT 5 clients that ask for a longer one, or for none. It is in whole seconds.
	MaxKeepalive time.Duration
}

func (c *MQTTConfig) check(store *StoreConfig) error {
	switch {
	case c.Listen+c.WebSocket != "" && store.Dir == "" && !store.Transient:
		return codec.Errorf(codec.CodeUnsupported, "MQTT needs a store: a data directory, or a transient one")
	case c.MaxKeepalive%time.Second != 0:
		return codec.Errorf(codec.CodeOutOfRange, "the longest MQTT keepalive is %v, and must be whole seconds", c.MaxKeepalive)
	}
	err := codec.CheckRange("the longest MQTT keepalive", c.MaxKeepalive, 0, math.MaxUint16*time.Second)
	for _, origin := range c.Origins {
		err = cmp.Or(err, websocket.CheckOrigin(origin))
	}
	return err
}
