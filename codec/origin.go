package codec

// OriginBytes is the length of an ORIGIN frame.
const OriginBytes = frameHeaderBytes + 16

// Origin holds what the broker adds to a message. It travels apart, so that
// every receiver gets the very frame that the publisher sent, and only when it
// is news: it stays in force for the messages that follow, whose IDs count up.
type Origin struct {
	Subscription uint32
	Connection   uint32
	ID           uint64
}

// Append appends the frame.
func (o Origin) Append(dst []byte) []byte {
	return begin(dst, TypeOrigin).u32(o.Subscription).u32(o.Connection).u64(o.ID).end(dst)
}

// ParseOrigin parses an ORIGIN frame.
func ParseOrigin(f Frame) (Origin, error) {
	r := read(f)
	return Origin{r.u32(), r.u32(), r.u64()}, r.done("ORIGIN")
}
