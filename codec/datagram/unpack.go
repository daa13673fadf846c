package datagram

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// unpacker turns chunks into whole frames. While none is missing or late, they
// are the very stream that was sent.
type unpacker struct {
	// out is the caller's buffer, for the time of a call.
	out []byte
	// greeted says that the first CREDIT is out. Nothing may overtake that, nor the greeting before it.
	greeted bool
	// The start of a frame of either sort that was cut.
	orderedStart, looseStart *queue.Buffer

	// What the reader of the frames knows.
	origin          codec.Origin
	consumed, limit uint64 // of credit
	streams         streams
	// orderedOrigin is that of the next ordered message.
	orderedOrigin codec.Origin
}

func (u *unpacker) release() {
	u.orderedStart.Release()
	u.looseStart.Release()
	u.orderedStart, u.looseStart = nil, nil
}

// join puts a chunk behind the start of its frame, and calls deliver unless more must follow.
func join(start **queue.Buffer, c *chunk, deliver func(frames []byte) error) error {
	switch {
	case c.is(continued) != (*start != nil):
		return malformed("has a chunk that does not follow from the last")
	case !c.is(continued | cut):
		return deliver(c.data)
	case *start == nil:
		*start = queue.Take(codec.MaxFrameBytes)
	}
	frame := *start
	if len(frame.B)+c.length > codec.MaxFrameBytes {
		return malformed("has a piece of a frame that is too long")
	}
	if frame.B = append(frame.B, c.data...); c.is(cut) {
		return nil
	}
	*start = nil
	defer frame.Release()
	return deliver(frame.B)
}

// onlyFrame returns the one frame that data must be.
func onlyFrame(data []byte) (codec.Frame, error) {
	frame, err := codec.Next(data)
	if err == nil && len(frame) != len(data) {
		err = malformed("has a chunk that is not one frame")
	}
	return frame, err
}

// ordered delivers an ordered chunk. It is overtaken if loose ones that were sent after it are out.
func (u *unpacker) ordered(c *chunk, overtaken bool) error {
	return join(&u.orderedStart, c, func(data []byte) error {
		frame, err := onlyFrame(data)
		if err != nil {
			return err
		}
		switch t := frame.Type(); {
		case t == codec.TypeLost || t == codec.TypePatch:
			return codec.Errorf(codec.CodeProtocol, "a frame of type 0x%02x may not be sent", uint8(t))
		case t == codec.TypeOrigin:
			u.orderedOrigin, _ = codec.ParseOrigin(frame)
			u.origin = u.orderedOrigin
		case t == codec.TypeCredit:
			credit, _ := codec.ParseCredit(frame)
			u.consumed, u.limit, u.greeted = credit.Consumed, max(u.limit, credit.Limit()), true
		case t.IsMessage():
			u.beginOrdered(frame, overtaken)
		default:
			u.streams.follow(frame, ordered)
		}
		u.out = append(u.out, frame...)
		return nil
	})
}

func (u *unpacker) beginOrdered(frame codec.Frame, overtaken bool) {
	var e codec.Envelope
	if parseSplit(&e, frame) {
		if overtaken && !u.streams.admits(e.Stream) {
			u.abortLoose() // a later message has taken its place
		}
		u.streams.begin(&e, chunk{form: ordered})
	}
	u.restoreOrigin(u.orderedOrigin)
	u.origin.ID++
	u.orderedOrigin = u.origin
}

// loose delivers a loose chunk, or buries it if its message has lost an earlier part.
func (u *unpacker) loose(c *chunk) error {
	if c.is(continued) && u.looseStart == nil {
		u.bury(c, 0)
		return nil
	}
	return join(&u.looseStart, c, func(data []byte) error {
		if length, messages := looseRun(data, false); length == len(data) {
			u.putMessages(c, data, messages)
			return nil
		}
		frame, err := onlyFrame(data)
		if err == nil {
			u.putSplit(c, frame)
		}
		return err
	})
}

// putSplit delivers a frame of a split message, if the reader can place it.
func (u *unpacker) putSplit(c *chunk, frame codec.Frame) {
	var e codec.Envelope
	if _, found := u.streams.follow(frame, loose); found {
		u.out = append(u.out, frame...)
	} else if parseSplit(&e, frame) && !e.Class.Persistent() && u.streams.begin(&e, chunk{form: loose}) {
		u.putMessages(c, frame, 1)
	} else {
		u.bury(c, len(frame)-c.length)
	}
}

func (u *unpacker) putMessages(c *chunk, frames []byte, messages int) {
	if c.is(hasOrigin) {
		if c.is(announced) {
			u.out, u.origin = c.origin.Append(u.out), c.origin
		}
		u.restoreOrigin(c.origin)
		u.origin.ID += uint64(messages)
	}
	u.out = append(u.out, frames...)
}
