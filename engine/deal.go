package engine

import (
	"bytes"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// A run of messages for any is dealt out like cards: each subscription's are put together, and
// only then get their IDs. They so stay a run, which costs its receiver little more than one message.

// handBytes ends a round of dealing, so that the next sees who has jammed.
const handBytes = 16 << 10

// dealing is one round.
type dealing struct {
	hands []hand
	// places has each subscription's place among the hands, and order that of each message.
	places map[*subscription]int
	order  []int
	frames []byte
}

// hand is the messages of one subscription, or with nil, those that have none.
type hand struct {
	taker *subscription
	count int32
	// end is where they end among the frames so far.
	bytes, end int
}

// deal dispatches a run whose messages are each for one subscription of some buckets.
func (l *loop) deal(d *delivery, buckets []*bucket) {
	round := &l.dealing
	for rest := d.Frames; len(rest) > 0; {
		frames := round.sort(rest[:l.pickTakers(d.source, rest)])
		rest = rest[len(frames):]
		for _, h := range round.hands {
			part := *d
			part.Frames, part.Count, part.id = frames[h.end-h.bytes:h.end], h.count, l.newMessages(h.count)
			l.offerTo(h.taker, &part)
			l.showTails(&part, buckets)
			l.outboxMeter.Release(part.Buffer)
		}
		clear(round.places)
		clear(round.hands)
		round.hands, round.order = round.hands[:0], round.order[:0]
	}
}

// pickTakers makes the hands for the first of some frames, and returns the length of those.
func (l *loop) pickTakers(source *conn, frames []byte) (length int) {
	var (
		address codec.Address
		found   matches
	)
	l.routes.Lock() // to see the members of other loops' buckets
	for full := false; length < len(frames) && !full; {
		frame := codec.First(frames[length:])
		if !bytes.Equal(frame.Address(), address) {
			address = frame.Address()
			found, _ = l.routes.Lookup(source.namespace, address) // checked on arrival
		}
		length, full = length+len(frame), l.dealing.add(takeTurn(found, frame), len(frame)) >= handBytes
	}
	return length
}

// add gives a subscription the next message, and returns the size of its hand.
func (d *dealing) add(taker *subscription, bytes int) int {
	place, found := d.places[taker]
	if !found {
		place = len(d.hands)
		d.places[taker], d.hands = place, append(d.hands, hand{taker: taker})
	}
	h := &d.hands[place]
	h.count, h.bytes, d.order = h.count+1, h.bytes+bytes, append(d.order, place)
	return h.bytes
}

// sort returns the round's frames by hand.
func (d *dealing) sort(frames []byte) []byte {
	if len(d.hands) == 1 {
		d.hands[0].end = len(frames)
		return frames
	}
	start := 0
	for i := range d.hands {
		d.hands[i].end, start = start, start+d.hands[i].bytes
	}
	d.frames = slices.Grow(d.frames[:0], len(frames))[:len(frames)]
	for _, place := range d.order {
		h, frame := &d.hands[place], codec.First(frames)
		h.end, frames = h.end+copy(d.frames[h.end:], frame), frames[len(frame):]
	}
	return d.frames
}
