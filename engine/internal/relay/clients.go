package relay

import (
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/queue"
)

// client is what a front knows of a connection.
type client struct {
	*courier.Client
	id      uint64
	members map[*member]struct{}
	judging
	// tasks is what it has asked for, oldest first, from the first that is not done.
	tasks []*task
	// changes counts those to its subscriptions, of which all nodes are known to have had so many.
	changes, spread uint64
	// readAt is as the backs were last told.
	readAt queue.Time
	// errands counts those under way. It stays until they are done, even if it is forgotten.
	errands   int
	forgotten bool
}

// task is something that later barriers wait for, or else such a barrier.
type task struct {
	done    bool
	barrier func()
}

func (f *front) clientOf(cl *courier.Client) *client {
	c := f.clients[cl]
	if c == nil {
		c = &client{Client: cl, id: f.newID(), members: map[*member]struct{}{}}
		f.clients[cl], f.clientsByID[c.id] = c, c
		for _, o := range f.outlets {
			c.introduce(o)
		}
	}
	return c
}

func (c *client) introduce(o *outlet) {
	(&identity{Identity: c.Identity, user: c.Session.StoredName()}).code(o.begin(meetOrder, 0, c.id))
}

// forget ends a client, which may be nil.
func (f *front) forget(c *client) {
	if c == nil {
		return
	}
	c.forgotten = true
	for m := range c.members { // as that of a session which is not stored
		f.leave(m, leaving{})
	}
	f.dropIfDone(c)
}

func (f *front) dropIfDone(c *client) {
	if !c.forgotten || len(c.members)+len(c.verdicts)+len(c.tasks)+c.errands > 0 || f.clients[c.Client] != c {
		return
	}
	delete(f.clients, c.Client)
	delete(f.clientsByID, c.id)
	delete(f.readers, c)
	for _, o := range f.outlets {
		o.begin(forgetOrder, 0, c.id)
	}
}

func (c *client) begin() *task {
	c.tasks = append(c.tasks, new(task))
	return c.tasks[len(c.tasks)-1]
}

func (f *front) finish(c *client, t *task) {
	for t.done = true; len(c.tasks) > 0 && c.tasks[0].done; {
		first := c.tasks[0]
		if c.tasks = c.tasks[1:]; first.barrier != nil {
			first.barrier()
		}
	}
	f.dropIfDone(c)
}

// await answers a token once all that a client has asked before has taken effect, on all nodes and
// partitions that can be reached. The others learn of it before they serve it.
func (f *front) await(c *client, token uint32) {
	t := c.begin()
	t.barrier = func() {
		e := &errand{client: c, request: courier.Request{Kind: courier.ToAwait}, left: f.scopeOf(c)}
		e.done = func(*errand) { c.Tell(func(p courier.Peer) { p.Answer(token, nil, nil) }) }
		if changes := c.changes; c.spread < changes {
			e.syncing = true
			f.relay.config.Sync(func() {
				f.post(mail{call: func() {
					c.spread, e.syncing = max(c.spread, changes), false
					f.pursue(e)
				}})
			})
		}
		f.start(e)
	}
	f.finish(c, t)
}

func (f *front) scopeOf(c *client) set {
	if c.Only != nil {
		return only(*c.Only)
	}
	return f.all
}

// reportProgress tells the backs which clients are reading, as their ack timeouts go by that.
func (f *front) reportProgress() {
	for c := range f.readers {
		consumed, at := c.Progress()
		if at == c.readAt {
			if !c.isOwing() {
				delete(f.readers, c)
			}
			continue
		}
		c.readAt = at
		for _, o := range f.outlets {
			o.begin(progressOrder, 0, c.id).number(&consumed)
		}
	}
}

// isOwing reports whether it has messages that await its verdict.
func (c *client) isOwing() bool {
	for m := range c.members {
		if m.unjudged.Len() > 0 {
			return true
		}
	}
	return false
}

func (f *front) Busy(cl *courier.Client) bool {
	c := f.clients[cl]
	return c != nil && (c.errands > 0 || c.isOwing())
}

// windDown lets the plain subscriptions have what waits for them, and gives all else to other nodes' clients.
func (f *front) windDown() {
	for _, m := range f.members {
		if m.join == nil && !m.observing && !m.paused && m.draining == nil {
			f.drain(m, func() {})
		} else if m.draining == nil {
			f.pause(m)
		}
	}
}
