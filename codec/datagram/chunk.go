package datagram

import "github.com/gannetmq/gannet/codec"

// form is a chunk's first byte: its sort in the two lowest bits, and flags.
type form uint8

const (
	padding   form = iota // fills the rest of the datagram
	ordered               // one frame, or a piece of one
	loose                 // a run of whole messages, or else one frame or a piece of one
	tombstone             // a loose chunk without its data

	sortBits form = 3
)

const (
	continued form = 4 << iota // its frame began in an earlier chunk
	cut                        // its frame goes on in the next
	hasOrigin
	announced // the stream had an ORIGIN frame before its frame
	hasToken

	knownBits = hasToken<<1 - 1
)

const (
	orderedHeadBytes = 1 + 2
	originBytes      = 4 + 4 + 8
	// maxHeadBytes allows for an origin, which a chunk with a token lacks.
	maxHeadBytes = orderedHeadBytes + 2 + originBytes
)

// chunk is a part of the stream. The head of a loose one says all that the
// receiver must know if the data never comes.
//
//	+---------+------------+ - - - - - - - + - - - - + - - - - - + - - - +
//	| form u8 | length u16 | messages u16  | origin  | token u32 | data  |
//	+---------+------------+ - - - - - - - + - - - - + - - - - - + - - - +
//	                       |<----- unless it is ordered -------->|
type chunk struct {
	form   form
	length int
	// messages counts those that end in this chunk. So a message is counted once,
	// however many pieces it loses, and not at all if its sender aborts it.
	messages int
	origin   codec.Origin
	token    uint32
	data     []byte
}

func (c *chunk) sort() form        { return c.form & sortBits }
func (c *chunk) is(flag form) bool { return c.form&flag != 0 }

func (c *chunk) headBytes() int {
	if c.sort() == ordered {
		return orderedHeadBytes
	}
	n := orderedHeadBytes + 2
	if c.is(hasOrigin) {
		n += originBytes
	}
	if c.is(hasToken) {
		n += 4
	}
	return n
}

// creditBytes returns what the sender has counted against its credit.
func (c *chunk) creditBytes() int {
	if c.is(announced) {
		return codec.OriginBytes + c.length
	}
	return c.length
}

func (c *chunk) append(dst []byte) []byte {
	dst = le.AppendUint16(append(dst, byte(c.form)), uint16(c.length))
	if c.sort() != ordered {
		dst = le.AppendUint16(dst, uint16(c.messages))
		if o := c.origin; c.is(hasOrigin) {
			dst = le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, o.Subscription), o.Connection), o.ID)
		}
		if c.is(hasToken) {
			dst = le.AppendUint32(dst, c.token)
		}
	}
	return append(dst, c.data...)
}

// remains returns what is sent again if the chunk is lost, which is never longer.
func (c chunk) remains() chunk {
	if c.sort() == loose {
		c.form, c.data = c.form|tombstone, nil
	}
	return c
}

// hasChunk reports whether the rest of a datagram is more than padding.
func hasChunk(rest []byte) bool { return len(rest) > 0 && form(rest[0]) != padding }

// parse reads the chunk that chunks starts with, and returns the rest.
func (c *chunk) parse(chunks []byte) (rest []byte, err error) {
	*c = chunk{form: form(chunks[0])}
	if c.sort() == padding || c.form > knownBits || len(chunks) < c.headBytes() {
		return nil, malformed("has a chunk whose head is unknown or cut short")
	}
	head, rest := chunks[:c.headBytes()], chunks[c.headBytes():]
	c.length = int(le.Uint16(head[1:]))
	if c.sort() != ordered {
		c.messages = int(le.Uint16(head[orderedHeadBytes:]))
		if o := head[orderedHeadBytes+2:]; c.is(hasOrigin) {
			c.origin = codec.Origin{Subscription: le.Uint32(o), Connection: le.Uint32(o[4:]), ID: le.Uint64(o[8:])}
		}
		if c.is(hasToken) {
			c.token = le.Uint32(head[len(head)-4:])
		}
	}
	if c.sort() == tombstone {
		return rest, nil
	}
	if c.length == 0 || c.length > len(rest) {
		return nil, malformed("has a chunk that is empty or runs past its end")
	}
	c.data = rest[:c.length]
	return rest[c.length:], nil
}

// looseRun measures the frames at the start of stream that are whole
// non-persistent messages, and can share a chunk.
func looseRun(stream []byte, mindTokens bool) (length, messages int) {
	for ; ; messages++ {
		frame, _ := codec.Next(stream[length:])
		if frame == nil || !frame.Type().IsMessage() || frame.IsPersistent() {
			return length, messages
		}
		if frame.Bare() == 0 {
			var e codec.Envelope
			if _, err := e.Parse(frame); err != nil || e.Split || mindTokens && e.Token != 0 {
				return length, messages
			}
		}
		length += len(frame)
	}
}
