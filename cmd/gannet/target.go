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

// checkDestination refuses a subject that the broker would take no message for.
func checkDestination(subject string) error {
	if _, _, ok := codec.ParsePrivate([]byte(subject)); !ok && codec.IsPrivate([]byte(subject)) {
		return codec.Errorf(codec.CodeInvalidSubject, "%q starts like a private address, and is none", subject)
	}
	return codec.CheckSubject(subject)
}

// checkPattern refuses a pattern that the broker would take no subscription to.
func checkPattern(pattern string) error {
	if err := codec.CheckPattern(pattern); err != nil {
		return err
	}
	return codec.Subscribe{Pattern: codec.AppendSubject(nil, pattern)}.Check()
}

func (t target) address() codec.Address {
	if t.isChannel {
		return codec.AppendChannel(nil, t.channel)
	}
	return codec.AppendSubject(nil, t.subject)
}
