package codec

// The frames that answer a request. They do not use the credit of data frames, so a handler that
// waits for a reply gets it however much else waits for that handler.

// ReplyHeadBytes is the length of a REPLY frame without its data.
const ReplyHeadBytes = frameHeaderBytes + 24

// Reply is a part of the message that answers a request. Together the parts are its
// frame and, if it is split, its body.
type Reply struct {
	Request uint64
	// Connection and ID are as in an Origin.
	Connection uint32
	ID         uint64
	// LeftBytes is the size of the parts that follow.
	LeftBytes int
	Data      []byte
}

// AppendHead appends the frame up to its data. The caller appends dataBytes bytes to finish it.
func (r *Reply) AppendHead(dst []byte, dataBytes int) []byte {
	return writer(dst).u16(uint16(ReplyHeadBytes + dataBytes)).u8(uint8(TypeReply)).u64(r.Request).u32(r.Connection).u64(r.ID).u32(uint32(r.LeftBytes))
}

// ParseReply parses a REPLY frame.
func ParseReply(f Frame) (Reply, error) {
	r := read(f)
	return Reply{r.u64(), r.u32(), r.u64(), int(r.u32()), r.remainder()}, r.done("REPLY")
}

// ReplyCredit is a Credit for the bytes of REPLY frames. The first part of a reply is sent without.
type ReplyCredit Credit

// Append appends the frame, which ParseCredit parses.
func (c ReplyCredit) Append(dst []byte) []byte {
	return begin(dst, TypeReplyCredit).u64(c.Consumed).u32(c.Window).end(dst)
}

// Unanswered says why a request will get no reply.
type Unanswered struct {
	Request uint64
	Failure *Error
}

// Append appends the frame.
func (u Unanswered) Append(dst []byte) []byte {
	return begin(dst, TypeUnanswered).u64(u.Request).failure(u.Failure).end(dst)
}

// ParseUnanswered parses an UNANSWERED frame.
func ParseUnanswered(f Frame) (Unanswered, error) {
	r := read(f)
	return Unanswered{r.u64(), r.failure()}, r.done("UNANSWERED")
}
