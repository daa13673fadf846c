package courier

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// What a link has for another broker is owed to the one durable of the link's own
// namespace. The link's connection is its member, and that broker's answers are the verdicts.

const (
	linkDurable = "link"
	// refusalPause follows a refusal by the other broker.
	refusalPause = time.Second
)

// LinkTerms is how a link's connection subscribes. Its window stays well within what the other broker remembers.
var LinkTerms = codec.Terms{Durable: linkDurable, MostPrefetch: codec.MaxUnconfirmed / 2}

// OpenLinks makes sure that some link spaces keep their messages. If they are all, any others are cleared.
func (c *Courier) OpenLinks(names []route.Name, all bool) error {
	return c.await(func(done func(error)) {
		var notes []byte
		wanted := map[route.Name]bool{}
		for _, name := range names {
			if wanted[name] = true; c.linkDurable(name) == nil {
				config := codec.Durable{Name: linkDurable, Filters: []string{">"}}
				if c.state.Space(store.KeyOf(name)) != nil { // a repair has lost the durable; the other broker knows what it has had
					config.From = 1
				}
				notes = store.AppendPutDurable(notes, store.KeyOf(name), &config, catalog.LinkUser, true, time.Now().UnixMilli())
			}
		}
		for space := range c.state.Spaces() {
			if d := space.Durables[linkDurable]; all && d != nil && route.IsLinkSpace(space.Name) && !wanted[space.Name] {
				c.removeDurable(d, func(error) {})
			}
		}
		if len(notes) == 0 {
			done(nil)
		} else {
			c.whenTried(notes, func() { done(c.outcome()) })
		}
	})
}

// CloseLink gives up what a link space keeps. The link's connection has ended.
func (c *Courier) CloseLink(name route.Name) {
	_ = c.await(func(done func(error)) { // if it fails, the next start does it
		if d := c.linkDurable(name); d != nil {
			c.removeDurable(d, done)
		} else {
			done(nil)
		}
	})
}

// LinkBacklog returns what a link space keeps, and how many messages it has ever lost.
func (c *Courier) LinkBacklog(name route.Name) (backlog codec.Backlog, lost uint64) {
	c.partition.Lock()
	defer c.partition.Unlock()
	if d := c.linkDurable(name); d != nil {
		return c.state.Backlog(&d.Ledger), d.Lost.Dropped + d.Lost.Expired
	}
	return backlog, 0
}

func (c *Courier) linkDurable(name route.Name) *store.Durable {
	return c.state.Durable(store.KeyOf(name), []byte(linkDurable))
}

// FirstNumber returns one below all that this courier gives out, and above all earlier ones.
func (c *Courier) FirstNumber() uint64 { return c.recovered }

// Refused has a link's messages come again after a pause, and no others before them.
func (con *Consumer) Refused(span codec.Span) { con.ask(Request{Kind: ToRefuse, Span: span}) }

func (c *Courier) refused(con *Consumer, span codec.Span) {
	for part := range store.Parts(&con.window.sent, span) {
		con.window.remove(part)
		for lane, owed := range c.owing(con, part) {
			f := c.feedOf(lane)
			if c.giveBackLater(f, owed, refusalPause); !lane.Owed.Contains(f.refused) || owed.From < f.refused {
				f.refused = owed.From
			}
		}
	}
	c.revoke(con)
}

// countForLink is countFor for a link. The first message that was refused goes alone, until it is taken.
func (con *Consumer) countForLink(f *feed, next uint64) int {
	switch w := &con.window; {
	case next == f.refused:
		return 1
	case f.refused != 0 && w.has(f.refused):
		return 0
	default:
		return w.prefetch.most - w.len()
	}
}
