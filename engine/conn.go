package engine

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	helloTimeout = 10 * time.Second
	// lingerTime is how long a peer has to read its last error and hang up.
	// Closing a socket that still has input resets it, and the error is lost.
	lingerTime = time.Second
)

type connState uint8

const (
	greeting connState = iota // HELLO has not come yet
	checking                  // its password is being checked
	open
	lingering // has been sent a fatal error
	closed    // its descriptor may be another client's by now
)

// conn is a client's connection. Only its loop touches it, but for the fields at
// the end. While idle it owns no buffer.
type conn struct {
	socket transport
	state  connState
	// byCertificate says that it has logged in without a password.
	byCertificate bool
	// uninformed says that it has yet to be sent its new write rules.
	uninformed bool
	// measured says that the round trip from WELCOME to the first CREDIT is known.
	measured                             bool
	owedCredit, paced, dirty, socketFull bool
	name                                 string
	// lastHeard is when input last came to an open connection, and else when its state began.
	lastHeard queue.Time
	keepalive time.Duration
	custody   *custody
	// grant is the user's, as this loop last saw it.
	grant *catalog.Grant
	// quietUntil keeps what the connection is denied from flooding the log.
	quietUntil queue.Time

	// Input.
	partial    *queue.Buffer // the start of a frame
	unfinished codec.Reassembler[unfinished]
	window     queue.Window
	welcomedAt queue.Time
	refusedAt  queue.Time

	// Output.
	subscriptions map[uint32]*subscription
	levels        int // of all their patterns
	allowance     queue.Allowance
	lastRead      queue.Time   // when it last took data, or said that it had handled some
	origin        codec.Origin // what the peer assumes of the next message
	out           *queue.Buffer
	jam           *jam

	// These are only to be shown.
	readBytes, writtenBytes uint64
	losses                  *store.Losses // nil until the first

	// Other loops and the courier read these, and welcomedAt. All but the atomic ones are set before they can know of the conn.
	id          uint32
	pressure    atomic.Int32
	loop        *loop
	namespace   *route.Namespace[*subscription]
	session     catalog.Session
	instance    codec.Instance
	packetBytes int
	pacer       *pacer    // nil until the first message
	uplink      *uplink   // nil for a client
	inside      *inside   // nil unless it serves the HTTP API
	mqtt        *mqttConn // nil for the native protocol
	// One of these is set for a hop, and for a conn that stands in for a client at its other end.
	inlet  *inlet
	outlet *outlet
	client atomic.Pointer[courier.Client]
}

func (c *conn) open(socket transport) {
	l := c.loop
	if c.socket, c.lastHeard, c.welcomedAt = socket, l.now, l.now; c.hopEnd() != nil {
		c.openHop()
		return
	}
	l.conns[c] = struct{}{}
	if count, limit := l.broker.connections.Add(1), l.config.MaxConnections; c.isOwn() {
		if l.broker.ownConnections.Add(1); c.uplink != nil {
			c.admitUplink()
		}
	} else if excess := count-l.broker.ownConnections.Load() > int64(limit); c.mqtt != nil {
		c.mqtt.excess = excess // it can be told only once its version is known
	} else if excess {
		c.fail(l.errTooManyConnections())
	}
}

// isOwn reports whether the broker has made the connection itself, so that no limit counts it.
func (c *conn) isOwn() bool { return c.uplink != nil || c.inside != nil || c.hopEnd() != nil }

func (l *loop) errTooManyConnections() error {
	return codec.Errorf(codec.CodeTooManyConnections, "the broker's limit is %d", l.config.MaxConnections)
}

// patrol looks after the connection's timeouts.
func (c *conn) patrol() {
	l := c.loop
	silence := l.now - c.lastHeard
	switch {
	case c.state == lingering:
		if c.socketFull {
			c.markDirty()
		}
		// A graceful shutdown waits for messages that are still on their way.
		receiving := l.closing && c.allowance.Consumed() < c.allowance.Sent && silence < codec.KeepalivesMissed*c.keepalive
		if silence >= lingerTime && !receiving {
			c.hangUp()
		}
	case l.closing && c.isDone():
		c.fail(errShutDown)
	case c.state == checking: // which has a limit of its own
	case c.state == greeting:
		if silence >= helloTimeout {
			c.fail(codec.Errorf(codec.CodeTimeout, "no greeting came within %v", helloTimeout))
		}
	case c.mqtt != nil:
		c.mqtt.patrol(silence)
	case silence >= codec.KeepalivesMissed*c.keepalive+idleTick:
		c.fail(codec.Errorf(codec.CodeTimeout, "the peer was silent for %d keepalive intervals of %v", codec.KeepalivesMissed, c.keepalive))
	case c.uplink != nil:
		c.keepUplinkAlive()
	default:
		if c.expireUnfinished(); c.custody != nil {
			c.watchHandlers()
		}
		// This lets a publisher that has gone quiet know that all has arrived.
		if c.window.Consumed > c.window.Granted().Consumed {
			c.oweCredit()
		}
	}
}

// isDone reports whether a shutdown has nothing to wait for on this connection.
func (c *conn) isDone() bool {
	client := c.client.Load()
	return c.hasSentAll() && !c.awaitsStore() && !c.awaitsCatalog() && (client == nil || !client.Busy())
}

// fail tells the peer why the connection ends, and ends it.
func (c *conn) fail(err error) {
	if c.state >= lingering {
		return
	}
	switch {
	case c.uplink != nil:
		c.uplink.cause = err
	case c.mqtt != nil:
		err = forMQTT(err)
		c.mqtt.sendFailure(err)
	case codec.Coded(err).Code.Fatal():
		c.sendError(codec.Coded(err), 0)
	default:
		c.sendError(&codec.Error{Code: codec.CodeProtocol, Cause: err.Error()}, 0)
	}
	if c.uplink == nil && c.inside == nil && !errors.Is(err, codec.CodeShutDown) && !errors.Is(err, codec.CodeLoginBusy) {
		c.log().Warn("closing a connection", "error", err)
	}
	c.linger()
}

// linger ends the connection, and leaves it to the peer to hang up.
func (c *conn) linger() {
	if c.state >= lingering {
		return
	}
	c.end(lingering)
	c.lastHeard = c.loop.now
	c.write()
	// An outlet leaves its side open, or a proxy might close both and drop its last messages.
	if c.state == lingering && !c.socketFull && c.outlet == nil {
		c.socket.closeWrite()
	}
}

// hangUp closes the socket. closed is called before it returns.
func (c *conn) hangUp() { c.socket.close() }

func (c *conn) closed() {
	c.end(closed)
	if c.socket = nil; c.mqtt != nil {
		c.mqtt.stream.dropBacklog()
	}
	delete(c.loop.telling.told, c)
	if delete(c.loop.conns, c); c.isOwn() {
		c.loop.broker.ownConnections.Add(-1)
	}
	if b := c.loop.broker; b.connections.Add(-1) == 0 {
		b.lastLeft.Ring()
	}
}

// end stops all traffic. The state is given up when the turn ends, since the
// caller may be in the middle of using it.
func (c *conn) end(state connState) {
	if c.state < lingering {
		c.pressure.Store(gonePressure)
		c.loop.ended = append(c.loop.ended, c)
	}
	c.state = state
}

func (c *conn) release() {
	l := c.loop
	for _, s := range c.subscriptions {
		s.remove(c.uplink != nil) // what a link sends again has not failed
	}
	if c.custody != nil && c.custody.asker != nil {
		c.custody.asker.unroute()
	}
	if c.custody != nil && c.custody.backup != nil {
		c.custody.backup.end(errBackupDeserted)
	}
	if c.jam != nil {
		c.clearJam()
		c.endJam()
	}
	for _, u := range c.unfinished.All() {
		u.Kept.release(l)
	}
	if c.setPaced(false); c.mqtt != nil {
		c.mqtt.release()
	} else {
		c.forget()
	}
	if c.namespace != nil {
		l.unlockRoutes()
		l.broker.table.Close(c.namespace)
	}
	if end := c.hopEnd(); end != nil {
		end.release()
	} else if c.uplink != nil {
		close(c.uplink.ended)
	} else if c.namespace != nil && c.inside == nil {
		l.broker.accounts.catalog.Leave(c.session)
	}
	l.readMeter.Release(c.partial)
	c.partial, c.subscriptions, c.unfinished = nil, nil, codec.Reassembler[unfinished]{}
}

func (c *conn) log() *slog.Logger {
	log := c.loop.config.Logger.With("connection", c.id)
	if c.socket != nil {
		log = log.With("peer", c.socket.peer().String())
	}
	if c.session.Account != nil {
		log = log.With("user", c.session.Name)
	}
	if c.name != "" {
		log = log.With("name", c.name)
	}
	return log
}
