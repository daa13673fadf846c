package admin

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// position is how far a peek has got. It counts in each partition apart, as
// they come side by side, and in another order the next time.
type position struct {
	// start is what earlier pages have had, and seen what this peek has.
	start, seen [codec.MaxPartitions]uint64
}

// parsePosition reads what String has written, or "".
func parsePosition(text string) (*position, error) {
	p, depth := new(position), uint64(0)
	for i, field := range strings.Split(cmp.Or(text, "0"), ".") {
		count, err := strconv.ParseUint(field, 10, 31)
		if err != nil || i >= len(p.start) {
			return nil, badCursor(text)
		}
		p.start[i], depth = count, depth+count
	}
	if depth > maxPeekDepth {
		return nil, codec.Errorf(codec.CodeOutOfRange, "a page may start at most %d messages deep; give a narrower pattern", maxPeekDepth)
	}
	return p, nil
}

// advance counts a message, and reports whether it is beyond the earlier pages.
func (p *position) advance(partition int) bool {
	p.seen[partition]++
	return p.seen[partition] > p.start[partition]
}

func (p *position) String() string {
	counts := make([]string, len(p.seen))
	used := 1
	for i, seen := range p.seen {
		if counts[i] = strconv.FormatUint(max(seen, p.start[i]), 10); counts[i] != "0" {
			used = i + 1
		}
	}
	return strings.Join(counts[:used], ".")
}
