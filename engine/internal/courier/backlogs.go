package courier

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/store"
)

var everySubject = codec.AppendSubject(nil, ">")

// appendPlace appends what a backlog is sorted by in the list that a request asks for.
func appendPlace[T string | []byte](dst []byte, request *codec.Admin, name T, depth int) []byte {
	if request.Deepest {
		dst = binary.BigEndian.AppendUint64(dst, ^uint64(depth))
	}
	return append(dst, name...)
}

func (c *Courier) listDurables(space *store.Space, request *codec.Admin, shown func(*store.Durable) bool) (items []codec.Item) {
	if space == nil {
		return nil
	}
	page, place := paging.New[*store.Durable](request.After, request.Limit), []byte(nil)
	for d := range space.DurablesAfter(request.After) {
		if place = appendPlace(place[:0], request, d.Name, d.Len()); !page.Wants(place) && !request.Deepest {
			break
		}
		if page.Wants(place) && strings.Contains(d.Name, request.Match) && shown(d) {
			page.Add(string(place), d)
		}
	}
	for _, d := range page.Items() {
		config := d.Config
		if d.Session != nil {
			config.Filters = d.Session.Patterns(codec.MaxFilters)
		}
		items = append(items, codec.Item{Durable: &codec.DurableInfo{
			Durable: config, Backlog: c.state.Backlog(&d.Ledger), Owner: c.config.Catalog.OwnerName(d.Owner), Members: c.membersOf(d), Expired: d.Lost.Expired, Dropped: d.Lost.Dropped,
			Failures: d.Failures,
		}})
	}
	return items
}

// listQueues has one item for a subject, which has a queue for each original address. The deepest of those earns it its place.
func (c *Courier) listQueues(space *store.Space, request *codec.Admin, shown func(*store.Ledger) bool) (items []codec.Item) {
	if space == nil {
		return nil
	}
	page, place, match := paging.New[[]byte](request.After, request.Limit), []byte(nil), []byte(request.Match)
	for s := range space.QueuedAfter(request.After) {
		subject := s.Address.Subject()
		if place = appendPlace(place[:0], request, subject, s.Queue.Len()+s.Dead.Len()); !page.Wants(place) && !request.Deepest {
			break
		}
		if page.Wants(place) && bytes.Contains(subject, match) && everySubject.Matches(s.Address) && (shown(s.Queue) || shown(s.Dead)) {
			page.Add(string(place), subject)
		}
	}
	subjects := page.Items()
	slices.SortFunc(subjects, bytes.Compare)
	for _, subject := range slices.CompactFunc(subjects, bytes.Equal) {
		items = append(items, codec.Item{Queue: c.sumUpQueues(space, string(subject), shown)})
	}
	if request.Deepest {
		slices.SortStableFunc(items, func(a, b codec.Item) int {
			return cmp.Compare(b.Queue.Owed+b.Queue.DeadLetters, a.Queue.Owed+a.Queue.DeadLetters)
		})
	}
	return items
}

func (c *Courier) sumUpQueues(space *store.Space, subject string, shown func(*store.Ledger) bool) *codec.QueueInfo {
	info, address := &codec.QueueInfo{Subject: subject}, codec.AppendSubject(nil, subject)
	for ledger := range space.Queues(address, false) {
		if backlog := c.state.Backlog(ledger); shown(ledger) {
			if info.Owed += backlog.Owed; info.Oldest.IsZero() || backlog.Oldest.Before(info.Oldest) {
				info.Oldest = backlog.Oldest
			}
		}
	}
	for ledger := range space.Queues(address, true) {
		if shown(ledger) {
			info.DeadLetters += ledger.Len()
		}
	}
	return info
}
