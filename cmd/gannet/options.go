package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const (
	fireAndForget = "fire-and-forget"
	nonPersistent = "non-persistent"
	persistent    = "persistent"
)

// messageFlags is the client's publish options, as flags.
type messageFlags struct {
	Mode     *string       `placeholder:"MODE" help:"non-persistent (the default), which the broker may pace; fire-and-forget, which it never does; or persistent, which it stores."`
	Delivery deliveryFlags `embed:""`
	Reply    string        `placeholder:"SUBJECT" help:"Where an answer is expected."`
	Also     []string      `sep:"none" placeholder:"SUBJECT" help:"Publish to this subject too. May be repeated."`

	Key    *string `group:"Persistent messages:" placeholder:"KEY" help:"Have the broker discard a repeat of this key. From line 2 of stdin on, the key is KEY#2, KEY#3 and so on."`
	Hold   bool    `group:"Persistent messages:" help:"Keep a message that finds no subscriber for the first one."`
	Retain bool    `group:"Persistent messages:" help:"Keep the message as its subject's retained value. An empty one removes the value."`
	Notify *string `group:"Persistent messages:" placeholder:"SUBJECT" help:"Ask for a notice on this subject if a message reaches nobody."`
}

// check refuses what Publish would, for there may never be a message to publish.
func (f *messageFlags) check() error {
	return cmp.Or(
		f.checkMode(),
		codec.CheckRange("the length of --key", len(valueOr(f.Key, "-")), 1, maxKeyBytes),
		codec.CheckRange("the number of --also subjects", len(f.Also), 0, codec.MaxAlsoSubjects),
		f.checkSubjects(),
		f.Delivery.check(),
	)
}

func (f *messageFlags) needsStore() bool {
	return f.Key != nil || f.Hold || f.Retain || f.Notify != nil
}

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
		return fmt.Errorf("--key, --hold, --retain and --notify are for persistent messages, not for --mode %s", mode)
	case f.Retain && f.Delivery.Any:
		return errors.New("a retained value is for all subscribers, so --retain does not go with --any")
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
		if err := checkDestination(subject); err != nil {
			return fmt.Errorf("--also: %w", err)
		}
	}
	return nil
}

// options leaves out the key, which differs by line.
func (f *messageFlags) options() []client.PublishOption {
	options := f.Delivery.options()
	addIf(&options, f.mode() == fireAndForget, client.FireAndForget())
	addIf(&options, f.mode() == persistent, client.Persistent())
	addIf(&options, f.Hold, client.Hold())
	addIf(&options, f.Retain, client.Retain())
	addIf(&options, f.Notify != nil, client.NotifyFailure(valueOr(f.Notify, "")))
	addIf(&options, f.Reply != "", client.ReplyTo(f.Reply))
	for _, subject := range f.Also {
		options = append(options, client.AlsoTo(subject))
	}
	return options
}
