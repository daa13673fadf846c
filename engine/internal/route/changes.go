package route

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
)

const (
	stampCount = 2048
	// stampedLevels is how many leading levels a wildcard pattern is told apart by.
	stampedLevels = 4
	// everySubject is the stamp of patterns that have no literal among those levels.
	everySubject = 0
)

var seed = maphash.MakeSeed()

// changes lets a cache find out, without a lock or a search, whether a change to
// the table can have touched one of its entries.
//
// A pattern has one stamp, picked by something that every subject it matches
// must have: all of its text, or one literal level at its position. A subject
// has a stamp for each such thing. A change writes its generation into the
// pattern's stamp, and so outdates only the entries that share that stamp.
type changes struct {
	generation atomic.Uint64
	stamps     [stampCount]atomic.Uint64
}

type subjectStamps [1 + stampedLevels]uint16

// touch records a change. The caller holds the table's lock.
func (c *changes) touch(stamp uint16) {
	next := c.generation.Load() + 1
	c.stamps[stamp].Store(next) // first, so that whoever sees the generation sees the stamp
	c.generation.Store(next)
}

// untouched reports whether no change after generation can concern the subject.
func (c *changes) untouched(s *subjectStamps, generation uint64) bool {
	latest := c.stamps[everySubject].Load()
	for _, stamp := range s {
		latest = max(latest, c.stamps[stamp%stampCount].Load())
	}
	return latest <= generation
}

func stampOf(text []byte, position int) uint16 {
	return uint16((maphash.Bytes(seed, text) + uint64(position)) % stampCount)
}

func patternStamp(pattern codec.Address) uint16 {
	if pattern.IsChannel() || !bytes.ContainsAny(pattern.Subject(), "*>") {
		return stampOf(pattern, 0)
	}
	stamp := uint16(everySubject)
	for position, level := range leadingLevels(pattern) {
		if len(level) > 0 && level[0] != '*' && level[0] != '>' {
			stamp = stampOf(level, position)
		}
	}
	return stamp
}

func stampsOf(address codec.Address) (s subjectStamps) {
	s[stampedLevels] = stampOf(address, 0)
	if address.IsChannel() {
		return s
	}
	for position, level := range leadingLevels(address) {
		if len(level) > 0 {
			s[position] = stampOf(level, position)
		}
	}
	return s
}

func leadingLevels(address codec.Address) (levels [stampedLevels][]byte) {
	rest := address.Subject()
	for i := 0; i < len(levels) && len(rest) > 0; i++ {
		levels[i], rest, _ = bytes.Cut(rest, dot)
	}
	return levels
}
