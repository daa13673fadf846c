package partition

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// Eviction takes all that has one priority before any of the next. A file may have
// several, so it is looked at row by row, and what it has is remembered.

// ranks is what the files that have been looked at still hold. The partition's lock guards it.
type ranks map[*store.File]fileRank

type fileRank struct {
	// lowest is the lowest eviction priority among the messages below end.
	lowest codec.Eviction
	end    uint64
}

// ReviewEviction follows a change to what the Audience says of eviction. The caller holds the lock.
func (p *Partition) ReviewEviction() { p.ranks = nil }

// evictees returns the oldest messages from a number on that have at most some priority, enough
// to free some bytes, and the number to go on from. The caller holds the lock.
func (p *Partition) evictees(m measure, from uint64, bytes int64) (spans []codec.Span, next uint64) {
	if p.ranks == nil || len(p.ranks) > 2*len(p.State.Files()) {
		p.ranks = ranks{}
	}
	files, priorities := 0, map[*store.Subject]codec.Eviction{}
	for _, f := range p.State.Files() {
		if known := p.ranks[f]; f.Live == 0 || f.Span().To <= from || known.end == f.Span().To && known.lowest > m.upTo {
			continue
		}
		var (
			left         = fileRank{codec.EvictionHigh, f.Span().To}
			all, staying int64
			subject      *store.Subject
			priority     codec.Eviction
		)
		for row := range p.State.Rows(f.Span()) {
			if next := p.State.Subject(row); next != subject {
				var known bool
				if priority, known = priorities[next]; !known {
					priority = p.audience.Eviction(next)
					priorities[next] = priority
				}
				subject = next
			}
			if all, left.lowest = all+int64(row.Size()), min(left.lowest, priority); priority > m.upTo {
				staying += int64(row.Size())
			} else {
				spans = store.Extend(spans, row.Span())
			}
		}
		p.ranks[f], from, files = left, left.end, files+1
		// A file of which too much stays frees nothing, as it is not rewritten.
		if size, stays := p.volume.Size(f.Name), int64(float64(f.LiveBytes())*float64(staying)/float64(all)); staying < all && stays*100 < size*m.percent {
			bytes -= size - stays
		}
		if files == stepFiles || bytes <= 0 {
			break
		}
	}
	return spans, from
}
