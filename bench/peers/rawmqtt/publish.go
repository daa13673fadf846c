package rawmqtt

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gannetmq/gannet/bench"
)

// batchBytes is written without waiting for Send.
const batchBytes = 128 << 10

// classProperties mean nothing to brokers other than Gannet, which pass them on.
var classProperties = map[bench.Class][]UserProperty{
	bench.Bulk:   {{"gannet-qos", "0"}},
	bench.Urgent: {{"gannet-priority", "15"}, {"gannet-qos", "3"}},
}

// Publisher implements [bench.Conn].
func (c *Conn) Publisher(subjects []string, class bench.Class) bench.PublishFunc {
	properties := encodeProperties(slices.Concat(c.driver.Properties, classProperties[class]))
	heads, payloadBytes := make([]head, len(subjects)), -1
	return func(subject int, payload []byte) error {
		if len(payload) != payloadBytes {
			payloadBytes = len(payload)
			for i, subject := range subjects {
				heads[i] = c.driver.publishHead(Topic(subject), properties, payloadBytes)
			}
		}
		head, start := &heads[subject], len(c.batch)
		c.batch = append(append(c.batch, head.bytes...), payload...)
		if c.driver.QoS > 0 {
			binary.BigEndian.PutUint16(c.batch[start+head.idAt:], uint16(c.sent%math.MaxUint16+1))
			c.sent++
			if err := c.awaitFewerThan(max(c.driver.InFlight, 1)); err != nil {
				return err
			}
		}
		if len(c.batch) < batchBytes {
			return nil
		}
		return c.Send()
	}
}

// Send implements [bench.Conn].
func (c *Conn) Send() (err error) {
	if len(c.batch) > 0 {
		_, err = c.stream.Write(c.batch)
		c.batch = c.batch[:0]
	}
	return err
}

// Flush returns once the broker has acknowledged every message above QoS 0.
func (c *Conn) Flush() error { return c.awaitFewerThan(1) }

func (c *Conn) awaitFewerThan(inFlight int) error {
	for c.sent >= c.finished.Load()+uint64(inFlight) {
		if err := c.Send(); err != nil {
			return err
		}
		if err := c.await(c.progress); err != nil {
			return err
		}
	}
	return nil
}
