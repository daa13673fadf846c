package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/panjf2000/gnet/v2"
)

// readBytes is the most that one turn reads from a connection. With the write
// buffer that it is copied to, it fits a core's second-level cache.
const readBytes = 256 << 10

// events turns gnet's callbacks into turns of a loop.
type events struct {
	gnet.BuiltinEventEngine
	loop *loop
}

// start gives the loop a gnet engine of its own, with one goroutine and no listener.
func (l *loop) start() (err error) {
	l.poller, err = gnet.NewClient(&events{loop: l},
		gnet.WithNumEventLoop(1), gnet.WithReadBufferCap(readBytes), gnet.WithLogger(gnetLog{l.config.Logger}))
	if err != nil {
		return err
	}
	if err := l.poller.Start(); err != nil {
		return err
	}
	l.timer = time.AfterFunc(idleTick, l.doorbell.ring)
	l.timer.Stop() // until the first turn sets it
	if l.socketLoop, err = l.doorbell.open(l.poller); err != nil {
		return errors.Join(err, l.stop())
	}
	l.pollerFd = pollerOf(l.socketLoop)
	return nil
}

func (l *loop) stop() error {
	err := l.poller.Stop()
	l.timer.Stop()
	return err
}

// call runs f as a turn of the loop, and waits for it. It allocates, so it is
// not for the path of messages.
func (l *loop) call(f func(*loop)) {
	done := make(chan struct{})
	err := l.socketLoop.Execute(context.Background(), gnet.RunnableFunc(func(context.Context) error {
		defer close(done)
		l.beginTurn()
		f(l)
		l.endTurn()
		return nil
	}))
	if err == nil {
		<-done
	}
}

func (e *events) OnOpen(socket gnet.Conn) ([]byte, gnet.Action) {
	if a, ok := socket.Context().(*arrival); ok {
		socket.SetContext(a.conn)
		e.loop.beginTurn()
		a.open(socket)
		e.loop.endTurn()
	}
	return nil, gnet.None
}

func (e *events) OnTraffic(socket gnet.Conn) gnet.Action {
	// All is taken each time, so gnet buffers nothing, and Next neither copies nor fails.
	data, _ := socket.Next(-1)
	l := e.loop
	c, isClient := socket.Context().(*conn)
	if !isClient {
		l.answerDoorbell()
		return gnet.None
	}
	l.beginTurn()
	if c.socket.(stream).read(c, data); len(data) < smallTurnBytes {
		l.endSmallTurn()
	} else {
		l.endTurn()
	}
	return gnet.None
}

// answerDoorbell is the turn that takes in what other goroutines have left for the loop.
func (l *loop) answerDoorbell() {
	l.doorbell.answer() // before the clock is read, or a timer that rang in between would be lost
	l.beginTurn()
	l.collect()
	l.openLetters()
	l.wakeHops()
	if l.station != nil {
		l.station.Collect(l.now)
		defer l.station.Report(l.now)
	}
	l.endTurn()
}

// OnClose is also called from inside a Write that fails, in the middle of a turn.
func (e *events) OnClose(socket gnet.Conn, _ error) gnet.Action {
	c, ok := socket.Context().(*conn)
	if !ok {
		return gnet.None
	}
	if !e.loop.inTurn {
		e.loop.beginTurn()
		defer e.loop.endTurn()
	}
	c.closed()
	return gnet.None
}

// gnetLog passes on gnet's warnings, which it would otherwise print to stdout.
type gnetLog struct{ *slog.Logger }

// Warnf leaves out the event of a socket that a failed write has closed since the poll, which is no fault.
func (g gnetLog) Warnf(format string, args ...any) {
	if !strings.Contains(format, "of a stale connection") {
		g.Warn(fmt.Sprintf(format, args...))
	}
}

func (gnetLog) Debugf(string, ...any)               {}
func (gnetLog) Infof(string, ...any)                {}
func (g gnetLog) Errorf(format string, args ...any) { g.Error(fmt.Sprintf(format, args...)) }
func (g gnetLog) Fatalf(format string, args ...any) { g.Errorf(format, args...) }
