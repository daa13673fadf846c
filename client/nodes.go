package client

import (
	"errors"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
)

// longestSeekPause bounds the pause between the logins by which a better node is looked for.
const longestSeekPause = time.Minute

var errCutOff = errors.New("the node is cut off from most of its cluster, and another is not")

// toldOfNodes takes in a NODES frame.
func (c *Conn) toldOfNodes(l *link, frame codec.Frame) error {
	nodes, err := codec.ParseNodes(frame)
	if err == nil {
		c.noteNodes(l, nodes)
	}
	return err
}

func (c *Conn) noteNodes(l *link, nodes codec.Nodes) {
	if l.nodes = nodes; nodes.Partitions == 0 {
		return
	}
	if c.servers.inCluster = true; l.partitions != nodes.Partitions { // which the dispatcher reads
		l.partitions = nodes.Partitions
	}
	if !c.settings.noDiscovery && c.settings.dialer == nil {
		c.servers.learn(l, nodes.Addresses)
	}
	if nodes.IsCutOff() && !l.seeking && !c.settings.noReconnect {
		all, _ := c.servers.inOrder()
		others := slices.DeleteFunc(all, func(s dial.Server) bool { return s.Address == l.server.Address })
		if l.seeking = len(others) > 0; l.seeking {
			c.sockets.Go(func() { c.seekBetter(l, others) })
		}
	}
}

// seekBetter ends the link to a node that stays cut off, once one of some others is not. Until then it still streams.
func (c *Conn) seekBetter(l *link, others []dial.Server) {
	for turn, pause := 0, min(c.settings.keepalive, longestSeekPause); dial.Pause(c.life, pause) && c.seeksOn(l, false); turn++ {
		if other, err := c.dial(c.life, others[turn%len(others)]); err == nil {
			if _ = other.socket.Close(); !c.seeksOn(l, !other.nodes.IsCutOff()) {
				return
			}
		}
		if turn%len(others) == len(others)-1 {
			pause = min(2*pause, longestSeekPause)
		}
	}
}

// seeksOn reports whether the link is still in need of a better one. If that is found, it ends the link.
func (c *Conn) seeksOn(l *link, found bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found && l.nodes.IsCutOff() {
		l.close(errCutOff)
	}
	l.seeking = l.broken == nil && l.nodes.IsCutOff()
	return l.seeking
}
