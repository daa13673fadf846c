package main

import "github.com/gannetmq/gannet/client"

type retainedCommand struct {
	Peek peekArguments `embed:""`
}

func (*retainedCommand) Help() string {
	return `A subject's retained value is the last message that was published to it with --retain, or with MQTT's RETAIN flag.

Examples:

	gannet pub rooms.kitchen.temp 21.5 --retain
	gannet retained 'rooms.>'
	gannet pub rooms.kitchen.temp '' --retain`
}

func (c *retainedCommand) Run() error {
	return c.Peek.show(peekTarget{(*client.Conn).PeekRetained, string(c.Peek.Pattern), "retained values"})
}
