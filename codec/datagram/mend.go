package datagram

import (
	"math"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

// The frames that an unpacker adds to the stream, once a datagram has been missed.

// bury tells of a loose chunk that is not delivered, nor are earlierBytes of its frame.
func (u *unpacker) bury(c *chunk, earlierBytes int) {
	u.out = codec.Patch{Bytes: uint32(earlierBytes + c.creditBytes())}.Append(u.out)
	if c.messages > 0 {
		u.out = codec.Lost{Count: uint32(c.messages), Subscription: c.origin.Subscription, Token: c.token}.Append(u.out)
	}
}

// interrupt gives up the loose messages that are under way, as any of them may
// have had a part in what is missing. Their last chunks will count them.
func (u *unpacker) interrupt() {
	if start := u.looseStart; start != nil {
		u.out, u.looseStart = codec.Patch{Bytes: uint32(len(start.B))}.Append(u.out), nil
		start.Release()
	}
	u.abortLoose()
}

func (u *unpacker) abortLoose() {
	u.streams = slices.DeleteFunc(u.streams, func(s stream) bool {
		if s.head.sort() != loose {
			return false
		}
		var frame [codec.PacketHeadBytes]byte
		u.out = codec.Patch{Frame: codec.Abort{Stream: s.id}.Append(frame[:0])}.Append(u.out)
		return true
	})
}

// restoreOrigin tells the reader the origin of the next message, if it would assume another.
func (u *unpacker) restoreOrigin(origin codec.Origin) {
	if origin != u.origin {
		var frame [codec.OriginBytes]byte
		u.out, u.origin = codec.Patch{Frame: origin.Append(frame[:0])}.Append(u.out), origin
	}
}

// raiseLimit passes on the limit of a CREDIT frame that is lost or held up. What
// that frame calls consumed must wait for it, lest it overtake news of a loss.
func (u *unpacker) raiseLimit(limit uint64) {
	if u.greeted && limit > u.limit {
		u.limit = limit
		u.out = codec.Credit{Consumed: u.consumed, Window: uint32(min(limit-u.consumed, math.MaxUint32))}.Append(u.out)
	}
}
