package engine

import (
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// A topic may change a message as it arrives: compress it, and have it held.

// pieceBytes is how much of a split message is compressed at a time, so that none holds up its loop.
const pieceBytes = 64 << 10

func compresses(t *codec.Topic, e *codec.Envelope) bool {
	return t != nil && t.Compression != codec.Uncompressed && e.Compression == codec.Uncompressed
}

// shape applies a topic, which may be nil, to a checked message that came in one frame, and returns its new frame and body.
func (c *conn) shape(t *codec.Topic, e *codec.Envelope, m *claim, body []byte) (codec.Frame, []byte) {
	l, start, payload := c.loop, body[:e.PayloadOffset()], body[e.PayloadOffset():]
	if compresses(t, e) {
		if l.packed = t.Compression.Compress(l.packed, payload); len(l.packed) < len(payload) {
			e.Compression, e.PlainBytes, e.BodyBytes, payload = t.Compression, len(payload), len(start)+len(l.packed), l.packed
		}
	}
	if c.holdsAny(t, e, start) {
		c.hold(e, m)
	}
	l.shaped = append(append(e.Append(l.shaped[:0]), start...), payload...)
	return l.shaped, l.shaped[len(l.shaped)-e.BodyBytes:]
}

// packing is the compressed body of a split message, which grows beside the plain one.
type packing struct {
	compression codec.Compression
	body        partBody
	bytes       int
	// plain has passed readBytes of the body, whose payload starts at payloadOffset.
	plain                    queue.Cursor
	readBytes, payloadOffset int
}

var packings = sync.Pool{New: func() any { return new(packing) }}

// pack compresses what has come of a message, in whole pieces. It gives up once that cannot make it smaller.
func (l *loop) pack(u *codec.Unfinished[unfinished]) {
	kept := &u.Kept
	for p := kept.packing; p.readBytes < u.BodyBytes; {
		n := min(pieceBytes, u.BodyBytes-p.readBytes)
		if p.readBytes == 0 {
			p.plain, n = queue.NewCursor(kept.body.First), min(p.payloadOffset+pieceBytes, u.BodyBytes)
		}
		if p.readBytes+n > u.ReceivedBytes {
			return
		}
		l.shaped = p.plain.Append(l.shaped[:0], n)
		start := 0
		if p.readBytes == 0 {
			start = p.payloadOffset
		}
		l.packed = p.compression.Compress(l.packed, l.shaped[start:])
		if l.shaped = l.shaped[:start]; p.readBytes == 0 {
			l.shaped = p.compression.AppendStart(l.shaped, u.BodyBytes-start)
		}
		l.shaped = append(l.shaped, p.compression.Piece(l.packed)...)
		if p.readBytes, p.bytes = p.readBytes+n, p.bytes+len(l.shaped); p.bytes >= u.BodyBytes {
			kept.stopPacking(l)
			return
		}
		p.body.add(l, l.shaped, u.BodyBytes)
	}
}

func (u *unfinished) stopPacking(l *loop) {
	if u.packing != nil {
		l.unfinishedMeter.Release(u.packing.body.First)
		packings.Put(u.packing)
		u.packing = nil
	}
}

// shapeSplit is shape for a split message that is whole.
func (c *conn) shapeSplit(t *codec.Topic, e *codec.Envelope, u *unfinished, start []byte) {
	l, p := c.loop, u.packing
	holds := c.holdsAny(t, e, start)
	if p == nil && !holds {
		return
	}
	if p != nil {
		e.Compression, e.PlainBytes, e.BodyBytes = p.compression, e.BodyBytes-p.payloadOffset, p.bytes
		u.body, p.body = p.body, u.body
		u.stopPacking(l)
	}
	if holds {
		c.hold(e, &u.claim)
	}
	l.shaped = e.Append(l.shaped[:0])
	l.readMeter.Release(u.frame)
	u.frame = l.readMeter.Copy(l.shaped)
	_, _ = e.Parse(u.frame.B) // so that it borrows nothing of the old frame
}
