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

const (
	fireAndForget = "fire-and-forget"
	nonPersistent = "non-persistent"
	persistent    = "persistent"
)

var compressions = map[string]client.Compression{"none": client.Uncompressed, "s2": client.S2, "zstd": client.Zstd}

// messageFlags is the client's publish options, as flags.
type messageFlags struct {
	Mode     *string       `placeholder:"MODE" help:"non-persistent (the default), which the broker may pace; fire-and-forget, which it never does; or persistent, which it stores."`
	Any      bool          `help:"Deliver to one matching subscription, not to all. A persistent message waits in a queue for it."`
	Priority int           `default:"${priority}" help:"1 to 15. In a jam, larger leaves first."`
	QoS      int           `name:"qos" default:"${qos}" help:"0 to 3. From a full outbox, smaller is dropped first."`
	TTL      time.Duration `name:"ttl" placeholder:"DURATION" help:"Never deliver a message that is older than this, such as 10s."`
	Cost     int64         `placeholder:"N" help:"A cost, which the broker passes on."`
	Header   []header      `sep:"none" placeholder:"KEY=VALUE" help:"Add a header. May be repeated."`
	Reply    string        `placeholder:"SUBJECT" help:"Where an answer is expected."`
	Also     []string      `sep:"none" placeholder:"SUBJECT" help:"Publish to this subject too. May be repeated."`
	Compress string        `enum:"none,s2,zstd" default:"none" placeholder:"s2|zstd" help:"Compress payloads on their way."`

	Key    *string `group:"Persistent messages:" placeholder:"KEY" help:"Have the broker discard a repeat of this key. From line 2 of stdin on, the key is KEY#2, KEY#3 and so on."`
	Hold   bool    `group:"Persistent messages:" help:"Keep a message that finds no subscriber for the first one."`
	Notify *string `group:"Persistent messages:" placeholder:"SUBJECT" help:"Ask for a notice on this subject if a message reaches nobody."`
}

func messageDefaults() kong.Vars {
	return kong.Vars{
		"priority": strconv.Itoa(codec.DefaultClass.Priority()),
		"qos":      strconv.Itoa(codec.DefaultClass.QoS()),
	}
}

// check refuses what Publish would, for there may never be a message to publish.
func (f *messageFlags) check() error {
	return cmp.Or(
		f.checkMode(),
		codec.CheckRange("the length of --key", len(valueOr(f.Key, "-")), 1, maxKeyBytes),
		codec.CheckRange("--priority", f.Priority, codec.MinPriority, codec.MaxPriority),
		codec.CheckRange("--qos", f.QoS, 0, codec.MaxQoS),
		codec.CheckRange("--ttl", f.TTL, 0, codec.MaxTTL),
		codec.CheckRange("--cost", f.Cost, 0, math.MaxUint32),
		codec.CheckRange("the number of --also subjects", len(f.Also), 0, codec.MaxAlsoSubjects),
		f.checkSubjects(),
		f.checkHeaders(),
	)
}

func (f *messageFlags) needsStore() bool { return f.Key != nil || f.Hold || f.Notify != nil }

func (f *messageFlags) mode() string {
	if f.needsStore() {
		return valueOr(f.Mode, persistent)
	}
	return valueOr(f.Mode, nonPersistent)
}

func (f *messageFlags) checkMode() error {
	switch mode := f.mode(); {
	case mode != nonPersistent && mode != fireAndForget && mode != persistent:
		return fmt.Errorf("there is no mode %q: the modes are %s, %s and %s", mode, nonPersistent, fireAndForget, persistent)
	case mode != persistent && f.needsStore():
		return fmt.Errorf("--key, --hold and --notify are for persistent messages, not for --mode %s", mode)
	}
	return nil
}

func (f *messageFlags) checkSubjects() error {
	if err := codec.CheckSubject(f.Reply); err != nil && f.Reply != "" {
		return fmt.Errorf("--reply: %w", err)
	}
	if f.Notify != nil {
		if err := codec.CheckSubject(*f.Notify); err != nil {
			return fmt.Errorf("--notify: %w", err)
		}
	}
	for _, subject := range f.Also {
		if err := codec.CheckSubject(subject); err != nil {
			return fmt.Errorf("--also: %w", err)
		}
	}
	return nil
}

func (f *messageFlags) checkHeaders() (err error) {
	var headers codec.Headers
	for _, h := range f.Header {
		if headers, err = headers.Add(h.key, h.value); err != nil {
			return fmt.Errorf("--header: %w", err)
		}
	}
	return nil
}

// options leaves out what is at its default, because a message without options
// takes the client's fastest path. It leaves out the key, which differs by line.
func (f *messageFlags) options() (options []client.PublishOption) {
	addIf := func(given bool, option client.PublishOption) {
		if given {
			options = append(options, option)
		}
	}
	addIf(f.mode() == fireAndForget, client.FireAndForget())
	addIf(f.mode() == persistent, client.Persistent())
	addIf(f.Hold, client.Hold())
	addIf(f.Notify != nil, client.NotifyFailure(valueOr(f.Notify, "")))
	addIf(f.Any, client.Any())
	addIf(f.Priority != codec.DefaultClass.Priority(), client.Priority(f.Priority))
	addIf(f.QoS != codec.DefaultClass.QoS(), client.QoS(f.QoS))
	addIf(f.TTL != 0, client.TTL(f.TTL))
	addIf(f.Cost != 0, client.Cost(f.Cost))
	addIf(f.Reply != "", client.ReplyTo(f.Reply))
	addIf(compressions[f.Compress] != client.Uncompressed, client.Compress(compressions[f.Compress]))
	for _, h := range f.Header {
		options = append(options, client.Header(h.key, h.value))
	}
	for _, subject := range f.Also {
		options = append(options, client.AlsoTo(subject))
	}
	return options
}
