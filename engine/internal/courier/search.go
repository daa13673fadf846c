package courier

import (
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A replay and a purge look at all that is stored. They do it a slice at a time,
// and others have the partition in between.

// sweep is a search, which may remove what it finds.
type sweep struct {
	store.Search
	removes, owedOnly bool
	// count is how many it has found.
	count int
}

// under wants the subjects of a pattern, with what links have of them for other brokers.
func under(namespace route.Name, pattern codec.Address) store.Search {
	return store.Search{Space: store.KeyOf(namespace), Pattern: pattern, Wanted: func(subject *store.Subject) bool {
		name, address := subject.Local()
		return name == namespace && pattern.Matches(address)
	}}
}

func (con *Consumer) replays(subject *store.Subject) bool {
	return subject.Space.Name == con.client.Namespace && con.pattern.Matches(subject.Address)
}

// search returns what is found in the first slice of some numbers, and takes that slice from them.
func (c *Courier) search(s *sweep, numbers *codec.Span) (spans []codec.Span) {
	for row := range c.state.Next(&s.Search, numbers) {
		if !s.owedOnly || row.Owed() {
			spans, s.count = store.Extend(spans, row.Span()), s.count+1
		}
	}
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
		for _, span := range c.search(&sweep{Search: store.Search{Wanted: con.replays, Space: con.client.space, Pattern: con.pattern}}, &f.unsearched) {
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

// sweep goes through some numbers, a slice with each commit, and then calls done.
func (c *Courier) sweep(s *sweep, numbers codec.Span, done func()) {
	var note []byte
	if spans := c.search(s, &numbers); len(spans) > 0 && s.removes {
		note = store.AppendRemove(nil, store.Purged, time.Now().UnixMilli(), spans)
	}
	c.whenTried(note, func() {
		if numbers.Empty() {
			done()
		} else {
			c.sweep(s, numbers, done)
		}
	})
}

func lenOf(spans []codec.Span) (n int) {
	for _, span := range spans {
		n += span.Len()
	}
	return n
}
