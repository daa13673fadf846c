package datagram

import (
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// smallFrameBytes is the longest frame that is never cut, and so depends on one
// datagram alone. Longer ones fill what room there is.
const smallFrameBytes = 256

// packer cuts the outgoing stream into chunks. A frame that breaks the
// protocol is ordered, so the peer refuses it as it would on any transport.
type packer struct {
	// backlog is what has been written and not packed. It lies in buffer.
	backlog []byte
	buffer  *queue.Buffer
	// begun is the chunk that the backlog starts with, if its length is not 0.
	begun chunk

	// origin is that of the next message, in a stream that has had an ORIGIN frame.
	origin    codec.Origin
	hasOrigin bool
	streams   streams
	// limit is that of the CREDIT frames packed so far.
	limit uint64
}

func (p *packer) write(frames []byte) {
	if p.buffer == nil || cap(p.backlog)-len(p.backlog) < len(frames) {
		larger := queue.Take(2*len(p.backlog) + len(frames))
		p.backlog = append(larger.B, p.backlog...)
		p.buffer.Release()
		p.buffer = larger
	}
	p.backlog = append(p.backlog, frames...)
}

func (p *packer) release() {
	p.buffer.Release()
	p.buffer, p.backlog = nil, nil
}

// ready reports whether there is more to pack than the start of a frame.
func (p *packer) ready() bool {
	frame, err := codec.Next(p.backlog)
	return p.begun.length > 0 || frame != nil || err != nil
}

// fill appends chunks to dst, up to a length of end, and their remains to remains.
func (p *packer) fill(dst []byte, end int, remains []byte) (_, _ []byte) {
	for end-len(dst) > maxHeadBytes && (p.begun.length > 0 || p.begin(end-len(dst)-maxHeadBytes)) {
		c := p.take(end - len(dst) - p.begun.headBytes())
		dst = c.append(dst)
		c = c.remains()
		remains = c.append(remains)
	}
	if len(p.backlog) == 0 {
		p.release()
	}
	return dst, remains
}

// take returns the chunk that is begun, or as much of it as there is room for.
func (p *packer) take(room int) chunk {
	c := p.begun
	if c.length > room {
		c.form, c.length, c.messages = c.form&^announced|cut, room, 0
		p.begun.form |= continued
	}
	p.begun.length -= c.length
	c.data, p.backlog = p.backlog[:c.length], p.backlog[c.length:]
	return c
}

// begin makes the next chunk, unless there is no frame for it or that is
// better left to the next datagram.
func (p *packer) begin(room int) bool {
	stream, flags, origin := p.backlog, form(0), p.origin
	frame, err := codec.Next(stream)
	if err != nil { // no frame can be told from here on
		p.begun = chunk{form: ordered, length: min(len(stream), room)}
		return true
	}
	if len(frame) == codec.OriginBytes && frame.Type() == codec.TypeOrigin {
		if next, _ := codec.Next(stream[len(frame):]); p.beginsLoose(next) { // whose head stands for the ORIGIN
			origin, _ = codec.ParseOrigin(frame)
			stream, flags, frame = stream[len(frame):], announced, next
		}
	}
	if frame == nil || len(frame) > room && len(frame) <= smallFrameBytes {
		return false
	}
	p.backlog, p.origin, p.hasOrigin = stream, origin, p.hasOrigin || flags == announced

	if length, messages := looseRun(stream[:min(len(stream), max(room, len(frame)))], !p.hasOrigin); messages > 0 {
		p.begun = p.looseHead(0)
		p.begun.length, p.begun.messages = length, messages
		p.origin.ID += uint64(messages)
	} else {
		p.begun = p.headOf(frame)
		p.begun.length = len(frame)
	}
	p.begun.form |= flags
	return true
}

func (p *packer) beginsLoose(frame codec.Frame) bool {
	var e codec.Envelope
	_, messages := looseRun(frame, false)
	return messages > 0 || frame != nil && parseSplit(&e, frame) && !e.Class.Persistent() && p.streams.admits(e.Stream)
}

// looseHead returns the head of the next message's chunks. Only the broker minds a token.
func (p *packer) looseHead(token uint32) chunk {
	switch {
	case p.hasOrigin:
		return chunk{form: loose | hasOrigin, origin: p.origin}
	case token != 0:
		return chunk{form: loose | hasToken, token: token}
	}
	return chunk{form: loose}
}

// headOf takes in a frame that has a chunk to itself, and returns the head of that.
func (p *packer) headOf(frame codec.Frame) chunk {
	switch t := frame.Type(); {
	case t.IsMessage():
		head := p.headOfMessage(frame)
		p.origin.ID++
		return head
	case t == codec.TypeOrigin:
		p.origin, _ = codec.ParseOrigin(frame)
		p.hasOrigin = true
	case t == codec.TypeCredit:
		credit, _ := codec.ParseCredit(frame)
		p.limit = max(p.limit, credit.Limit())
	default:
		if head, found := p.streams.follow(frame, loose); found {
			return head
		}
	}
	return chunk{form: ordered}
}

func (p *packer) headOfMessage(frame codec.Frame) chunk {
	var e codec.Envelope
	if !frame.IsPersistent() {
		_, err := e.Parse(frame)
		switch head := p.looseHead(e.Token); {
		case err != nil:
		case !e.Split:
			head.messages = 1
			return head
		case p.streams.begin(&e, head):
			return head
		}
	}
	return chunk{form: ordered}
}
