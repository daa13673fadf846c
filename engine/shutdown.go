package engine

import "github.com/gannetmq/gannet/codec"

var (
	errShuttingDown = codec.Errorf(codec.CodeShuttingDown, "it takes no more messages")
	errShutDown     = codec.Errorf(codec.CodeShutDown, "it was told to stop")
)

// The three steps of Broker.Shutdown.

func (l *loop) refuseMessages() {
	if l.refusing {
		return
	}
	l.refusing = true
	for c := range l.conns {
		if c.state == open {
			// The credit tells a publisher how much of what it sent was taken.
			c.grant()
			c.put(codec.AppendClosing(c.reserveControl()))
		}
	}
}

func (l *loop) closeWhenDrained() {
	l.collect()
	l.openLetters()
	l.closing = true
	l.tick()
}

func (l *loop) closeAll() {
	l.openLetters()
	for c := range l.jammed {
		c.jam.Clear()
		c.report()
	}
	for c := range l.conns {
		c.fail(errShutDown)
	}
}
