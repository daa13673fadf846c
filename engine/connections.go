package engine

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// clients yields the connections that lists show.
func (l *loop) clients() iter.Seq[*conn] {
	return func(yield func(*conn) bool) {
		for c := range l.conns {
			if c.state == open && c.inside == nil && !yield(c) {
				return
			}
		}
	}
}

// appendCursor appends a place in a list that goes by two numbers.
func appendCursor(dst []byte, first, second uint32) []byte {
	var numbers [8]byte
	binary.BigEndian.PutUint64(numbers[:], uint64(first)<<32|uint64(second))
	return hex.AppendEncode(dst, numbers[:])
}

func (b *Broker) listConnections(from requester, request *codec.Admin) []codec.Item {
	list := listKey{match: request.Match, connection: request.Connection}
	order := b.orders.connections.After(list, request.After, from.begun, func(page *paging.Page[*conn]) {
		var cursor []byte
		survey(b, (*loop).clients, func(c *conn) {
			cursor = appendCursor(cursor[:0], math.MaxUint32-uint32(min(c.behind().Milliseconds(), math.MaxUint32)), c.id)
			if (request.Connection == 0 || c.id == request.Connection) && page.Wants(cursor) && c.isCalled(request.Match) {
				page.Add(string(cursor), c)
			}
		})
	})
	return describeOnLoops(b, paging.Size(request.Limit), order, func(c *conn) *loop { return c.loop }, func(cursor string, c *conn) *codec.Item {
		if c.state != open {
			return nil
		}
		info := c.info()
		info.Cursor = cursor
		return &codec.Item{Connection: info}
	})
}

func (c *conn) behind() time.Duration {
	if c.jam == nil {
		return 0
	}
	return c.jam.behind
}

// isCalled reports whether anything that tells who the connection is contains a text.
func (c *conn) isCalled(text string) bool {
	name, user, namespace := c.who()
	return strings.Contains(name, text) || strings.Contains(user, text) || strings.Contains(namespace.String(), text) || strings.Contains(c.socket.peer().String(), text)
}

// who gives a link's connection the namespace of the link.
func (c *conn) who() (name, user string, namespace codec.Namespace) {
	if c.uplink != nil {
		return c.uplink.hello.Name, "", route.Home(c.namespace.Name())
	}
	return c.name, c.session.Name, c.namespace.Name()
}

func (c *conn) info() *codec.ConnectionInfo {
	l := c.loop
	info := &codec.ConnectionInfo{
		ID: c.id, Peer: c.socket.peer().String(), Since: l.broker.wallTime(c.welcomedAt), Subscriptions: len(c.subscriptions),
		ReadBytes: c.readBytes, WrittenBytes: c.writtenBytes, Behind: c.behind(), OutboxLimit: l.outboxLimit, Paced: c.paced,
	}
	info.Name, info.User, info.Namespace = c.who()
	info.Protocol, info.Transport = c.speaks()
	if c.losses != nil {
		info.Dropped, info.Expired = c.losses.Dropped, c.losses.Expired
	}
	if j := c.jam; j != nil {
		for i := range info.PriorityBytes {
			info.PriorityBytes[i] = j.BytesAt(codec.MinPriority + i)
		}
		info.PersistentBytes, info.Pacing = j.PersistentBytes(), len(j.holds) > 0
		info.Stalled = j.behind >= queue.JamTime && l.now-c.lastRead >= l.config.StallLimit
	}
	return info
}

func (c *conn) speaks() (protocol, transport string) {
	protocol, plain, secure := "native", "tcp", "tls"
	switch {
	case c.uplink != nil:
		protocol = "link"
	case c.mqtt != nil && c.mqtt.web != nil:
		protocol, plain, secure = "mqtt", "ws", "wss"
	case c.mqtt != nil:
		protocol = "mqtt"
	}
	switch s, isStream := c.socket.(stream); {
	case !isStream:
		return protocol, "udp"
	case s.secured() != nil:
		return protocol, secure
	}
	return protocol, plain
}

// eject ends a connection for an administrator.
func (b *Broker) eject(from requester, id uint32) error {
	if id == from.id {
		return codec.Errorf(codec.CodeConflict, "connection %d is the one that asks", id)
	}
	err := codec.Errorf(codec.CodeNotFound, "there is no connection %d", id)
	survey(b, (*loop).clients, func(c *conn) {
		if c.id == id {
			c.fail(fmt.Errorf("%w (%q)", errEjected, from.session.Name))
			err = nil
		}
	})
	return err
}

func (b *Broker) listSubscriptions(from requester, request *codec.Admin) []codec.Item {
	all := func(l *loop) iter.Seq[*subscription] {
		return func(yield func(*subscription) bool) {
			for c := range l.clients() {
				if request.Connection != 0 && c.id != request.Connection {
					continue
				}
				for _, s := range c.subscriptions {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
	list := listKey{match: request.Match, connection: request.Connection}
	order := b.orders.subscriptions.After(list, request.After, from.begun, func(page *paging.Page[*subscription]) {
		var cursor []byte
		survey(b, all, func(s *subscription) {
			if cursor = appendCursor(cursor[:0], s.conn.id, s.id); !s.ended && page.Wants(cursor) && strings.Contains(codec.Address(s.pattern).String(), request.Match) {
				page.Add(string(cursor), s)
			}
		})
	})
	return describeOnLoops(b, paging.Size(request.Limit), order, func(s *subscription) *loop { return s.conn.loop }, describeSubscription)
}

func describeSubscription(cursor string, s *subscription) *codec.Item {
	if s.ended || s.conn.state != open {
		return nil
	}
	pattern := codec.Address(s.pattern)
	info := &codec.SubscriptionInfo{Cursor: cursor, Connection: s.conn.id, Pattern: pattern.String(), Channel: pattern.IsChannel(), Waiting: s.waiting}
	if info.Name, info.User, info.Namespace = s.conn.who(); s.durable {
		info.Durable = s.consumerIfAny().Terms().Durable
	}
	return &codec.Item{Subscription: info}
}
