package main

import (
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// target is what the SUBJECT argument names: a subject or pattern, or a channel.
type target struct {
	subject   string
	channel   client.Channel
	isChannel bool
}

func parseTarget(text string, isChannel bool, checkSubject func(string) error) (target, error) {
	if isChannel {
		channel, err := client.ParseChannel(text)
		return target{channel: channel, isChannel: true}, err
	}
	return target{subject: text}, checkSubject(text)
}

func (t target) address() codec.Address {
	if t.isChannel {
		return codec.AppendChannel(nil, t.channel)
	}
	return codec.AppendSubject(nil, t.subject)
}
