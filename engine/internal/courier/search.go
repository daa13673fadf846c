package courier

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A replay and a purge look at all that is stored. They do it a slice at a time,
// and others have the partition in between.

// search returns the messages that match in the first slice of some numbers, and takes that slice from them.
func (c *Courier) search(cl *Client, pattern codec.Address, numbers *codec.Span) (spans []codec.Span) {
	slice := c.state.Slice(*numbers)
	for row := range c.state.Matching(c.state.Space(cl.space), []string{pattern.String()}, slice) {
		spans = store.Extend(spans, row.Span())
	}
	numbers.From = slice.To
	return spans
}

// searchForReplay gives the replay whose turn it is the claims of one more slice.
func (c *Courier) searchForReplay() {
	if len(c.searching) == 0 {
		return
	}
	con := c.searching[0]
	if c.searching = slices.Delete(c.searching, 0, 1); !con.stopped {
		f := con.claims[0]
		for _, span := range c.search(con.client, con.pattern, &f.unsearched) {
			f.ready.Add(span)
		}
		if !f.unsearched.Empty() {
			c.searching = append(c.searching, con)
		}
		c.offer(f)
		c.checkDrained(con)
	}
	if len(c.searching) > 0 {
		c.bell.Ring()
	}
}

// purge removes the messages that match among some numbers, a slice with each commit. It has removed count before.
func (c *Courier) purge(cl *Client, pattern codec.Address, numbers codec.Span, count int, reply reply) {
	var note []byte
	if spans := c.search(cl, pattern, &numbers); len(spans) > 0 {
		note, count = store.AppendRemove(nil, store.Purged, time.Now().UnixMilli(), spans), count+lenOf(spans)
	}
	c.whenTried(note, func() {
		if numbers.Empty() {
			reply(c.outcome(), codec.Item{Count: count})
		} else {
			c.purge(cl, pattern, numbers, count, reply)
		}
	})
}

func lenOf(spans []codec.Span) (n int) {
	for _, span := range spans {
		n += span.Len()
	}
	return n
}
