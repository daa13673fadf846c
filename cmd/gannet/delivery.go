package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// deliveryFlags is the publish options that pub and request share.
type deliveryFlags struct {
	Any      bool               `help:"Deliver to one matching subscription, not to all. A persistent message waits in a queue for it."`
	Priority int                `default:"${priority}" help:"1 to 15. In a jam, larger leaves first."`
	QoS      int                `name:"qos" default:"${qos}" help:"0 to 3. From a full outbox, smaller is dropped first."`
	TTL      time.Duration      `name:"ttl" placeholder:"DURATION" help:"The broker never sends a message that is older than this, such as 10s."`
	Cost     int64              `placeholder:"N" help:"Cross only the links whose cost is 0, or at least N."`
	Header   []header           `sep:"none" placeholder:"KEY=VALUE" help:"Add a header. May be repeated."`
	Compress client.Compression `placeholder:"s2|zstd" help:"Compress payloads on their way."`
}

func messageDefaults() kong.Vars {
	return kong.Vars{
		"priority": strconv.Itoa(codec.DefaultClass.Priority()),
		"qos":      strconv.Itoa(codec.DefaultClass.QoS()),
	}
}

func (f *deliveryFlags) check() error {
	return cmp.Or(
		codec.CheckRange("--priority", f.Priority, codec.MinPriority, codec.MaxPriority),
		codec.CheckRange("--qos", f.QoS, 0, codec.MaxQoS),
		codec.CheckRange("--ttl", f.TTL, 0, codec.MaxTTL),
		codec.CheckRange("--cost", f.Cost, 0, math.MaxUint32),
		f.checkHeaders(),
	)
}

func (f *deliveryFlags) checkHeaders() (err error) {
	var headers codec.Headers
	for _, h := range f.Header {
		if headers, err = headers.Add(h.key, h.value); err != nil {
			return fmt.Errorf("--header: %w", err)
		}
	}
	return nil
}

// options leaves out what is at its default, because a message without options
// takes the client's fastest path.
func (f *deliveryFlags) options() (options []client.PublishOption) {
	addIf(&options, f.Any, client.Any())
	addIf(&options, f.Priority != codec.DefaultClass.Priority(), client.Priority(f.Priority))
	addIf(&options, f.QoS != codec.DefaultClass.QoS(), client.QoS(f.QoS))
	addIf(&options, f.TTL != 0, client.TTL(f.TTL))
	addIf(&options, f.Cost != 0, client.Cost(f.Cost))
	addIf(&options, f.Compress != client.Uncompressed, client.Compress(f.Compress))
	for _, h := range f.Header {
		options = append(options, client.Header(h.key, h.value))
	}
	return options
}
