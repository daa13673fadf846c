package interop

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMosquittoClients(t *testing.T) {
	t.Parallel()
	exchangeWithMosquitto(t, serve(t))
}

func TestMosquittoClientsOverTLS(t *testing.T) {
	t.Parallel()
	b := serveTLS(t)
	exchangeWithMosquitto(t, b, "--cafile", b.authority.File)
}

func exchangeWithMosquitto(t *testing.T, b *broker, flags ...string) {
	exchange(t, b, func(t *testing.T, v version) peer {
		name := strings.ReplaceAll(v.String(), ".", "")
		return &mosquitto{t: t, flags: slices.Concat(flags, []string{"-h", host, "-p", b.mqttPort, "-V", name})}
	}, v311, v5)
}

// mosquitto is a mosquitto_sub, and a mosquitto_pub for each message.
type mosquitto struct {
	t          *testing.T
	flags      []string
	subscriber process
}

func (c *mosquitto) publish(m message) {
	c.t.Helper()
	args := []string{"-t", m.Topic, "-q", fmt.Sprint(m.QoS)}
	addIf := func(present bool, more ...string) {
		if present {
			args = append(args, more...)
		}
	}
	addIf(len(m.Payload) > 0, "--stdin-file")
	addIf(len(m.Payload) == 0, "--null-message")
	addIf(m.Retain, "--retain")
	addIf(m.ContentType != "", "-D", "publish", "content-type", m.ContentType)
	addIf(m.CorrelationData != "", "-D", "publish", "correlation-data", m.CorrelationData)
	addIf(m.ResponseTopic != "", "-D", "publish", "response-topic", m.ResponseTopic)
	addIf(m.IsText, "-D", "publish", "payload-format-indicator", "1")
	addIf(m.ExpirySeconds > 0, "-D", "publish", "message-expiry-interval", fmt.Sprint(m.ExpirySeconds))
	for _, pair := range m.User {
		args = append(args, "-D", "publish", "user-property", pair[0], pair[1])
	}
	run(c.t, m.Payload, "mosquitto_pub", append(args, c.flags...)...)
}

// mosquittoFormat has the fields of a message, in their order.
const mosquittoFormat = "%t|%x|%q|%r|%C|%D|%R|%F|%E|%P"

func (c *mosquitto) subscribe(filter string, qos byte) {
	c.subscriber = start(c.t, "mosquitto_sub", append([]string{"-t", filter, "-q", fmt.Sprint(qos), "-F", mosquittoFormat}, c.flags...)...)
}

func (c *mosquitto) receive() message {
	c.t.Helper()
	line := next(c.t, c.subscriber.lines)
	fields := strings.Split(line, "|")
	if len(fields) != strings.Count(mosquittoFormat, "%") {
		c.t.Fatalf("mosquitto_sub printed %.300q", line)
	}
	number := func(field string) uint64 {
		n, err := strconv.ParseUint("0"+field, 10, 32)
		rig.Check(c.t, err)
		return n
	}
	payload, err := hex.DecodeString(fields[1])
	rig.Check(c.t, err)
	m := message{fields[0], payload, byte(number(fields[2])), fields[3] == "1", properties{
		ContentType: fields[4], CorrelationData: fields[5], ResponseTopic: fields[6], IsText: fields[7] == "1", ExpirySeconds: uint32(number(fields[8])),
	}}
	for pair := range strings.FieldsSeq(fields[9]) {
		name, value, _ := strings.Cut(pair, ":")
		m.User = append(m.User, [2]string{name, value})
	}
	return m
}
