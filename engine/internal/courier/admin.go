package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Administer has a request answered. Unless it is an administrator's, that is
// confined to the user's own durables, and to the queues that it may read.
func (cl *Client) Administer(request codec.Admin, admin bool) {
	cl.port.Ask(Request{Kind: ToAdminister, Client: cl, Token: request.Token, Details: &Details{Admin: &request, Privileged: admin}})
}

type reply func(refusal error, items ...codec.Item)

func (c *Courier) administer(cl *Client, request *codec.Admin, admin bool, reply reply) {
	space, done := c.state.Space(cl.space), func(refusal error) { reply(refusal) }
	switch request.Operation {
	case codec.ListDurables:
		reply(nil, c.listDurables(space, request, func(d *store.Durable) bool { return admin && !c.config.Catalog.IsRemoved(d.Owner) || c.owns(cl, d) })...)
	case codec.ListQueues:
		reply(nil, c.listQueues(space, request, func(l *store.Ledger) bool { return l.Len() > 0 && (admin || allowsQueue(cl.reads(), l)) })...)
	case codec.DescribeStore:
		reply(nil, codec.Item{Store: new(c.partition.Info())})
	case codec.PutDurable:
		err := cmp.Or(request.Durable.Check(), checkOrigin(cl, request.Durable.Name))
		if err == nil && !admin {
			err = checkFilters(cl, request.Durable.Filters)
		}
		if err != nil {
			done(err)
		} else {
			var made []codec.Item // which a cluster has to know, in case another partition refuses
			if c.config.Cluster != nil && c.durable(cl, request.Durable.Name) == nil {
				made = []codec.Item{{Count: 1}}
			}
			c.putDurable(cl, &request.Durable, admin, func(refusal error) { reply(refusal, made...) })
		}
	case codec.RemoveDurable:
		c.removeNamed(cl, request.Durable.Name, admin, done)
	case codec.Purge, codec.Resend:
		if err := codec.CheckPattern(request.Pattern); err != nil {
			done(err)
		} else {
			c.change(cl, request.Operation, codec.AppendSubject(nil, request.Pattern), reply)
		}
	default:
		done(codec.Errorf(codec.CodeUnsupported, "there is no operation %.40q", request.Operation))
	}
}

func (c *Courier) removeNamed(cl *Client, name string, admin bool, done func(error)) {
	switch d := c.durable(cl, name); {
	case d == nil:
		done(codec.Errorf(codec.CodeNotFound, "there is no durable subscription %.255q", name))
	case !admin && !c.owns(cl, d):
		done(notYours(d))
	case c.isInUse(d):
		done(codec.Errorf(codec.CodeInUse, "the durable subscription %q has a member", name))
	default:
		c.removeDurable(d, done)
	}
}

// change purges or resends.
func (c *Courier) change(cl *Client, operation codec.Operation, pattern codec.Address, reply reply) {
	subjects, dead := queuePattern(pattern)
	if !dead && operation == codec.Purge {
		s := &sweep{Search: under(cl.Namespace, pattern), removes: true}
		c.sweep(s, c.state.Since(0), func() { reply(c.outcome(), codec.Item{Count: s.count}) })
		return
	}
	var spans []codec.Span
	for ledger := range c.state.Space(cl.space).Queues(subjects, true) {
		for _, lane := range ledger.Lanes {
			spans = slices.AppendSeq(spans, lane.Owed.Spans(queue.Everything))
		}
	}
	slices.SortFunc(spans, func(a, b codec.Span) int { return cmp.Compare(a.From, b.From) })
	count, now := lenOf(spans), time.Now().UnixMilli()
	var note []byte
	switch {
	case count == 0:
	case operation == codec.Resend:
		note = store.AppendRevive(nil, cl.space, now, spans)
	default:
		note = store.AppendRemove(nil, store.Purged, now, spans)
	}
	c.whenTried(note, func() { reply(c.outcome(), codec.Item{Count: count}) })
}
