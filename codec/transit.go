package codec

// The frames that tell of messages lost on the way, which only UDP does.

// Missed tells a publisher how many more of its messages without a token never
// reached the broker.
type Missed struct{ Count uint32 }

// Append appends the frame.
func (m Missed) Append(dst []byte) []byte { return begin(dst, TypeMissed).u32(m.Count).end(dst) }

// ParseMissed parses a MISSED frame.
func ParseMissed(f Frame) (Missed, error) {
	r := read(f)
	return Missed{r.u32()}, r.done("MISSED")
}

// Lost stands for non-persistent messages that were sent and will not arrive.
type Lost struct {
	Count uint32
	// Subscription is that of deliveries, and Token that of a publish that has one.
	Subscription, Token uint32
}

// Append appends the frame.
func (l Lost) Append(dst []byte) []byte {
	return begin(dst, TypeLost).u32(l.Count).u32(l.Subscription).u32(l.Token).end(dst)
}

// ParseLost parses a LOST frame.
func ParseLost(f Frame) (Lost, error) {
	r := read(f)
	return Lost{r.u32(), r.u32(), r.u32()}, r.done("LOST")
}

// Patch mends the data frames around a loss, so that they make sense and both
// ends still count the same bytes.
type Patch struct {
	// Bytes is what credit counts in place of the PATCH frame's own length.
	Bytes uint32
	// Frame is empty, or an ORIGIN or ABORT that the peer did not send.
	Frame Frame
}

// Append appends the frame.
func (p Patch) Append(dst []byte) []byte {
	return begin(dst, TypePatch).u32(p.Bytes).bytes(p.Frame).end(dst)
}

// ParsePatch parses a PATCH frame.
func ParsePatch(f Frame) (Patch, error) {
	r := read(f)
	p := Patch{r.u32(), r.remainder()}
	if inner, _ := Next(p.Frame); len(inner) != len(p.Frame) {
		return Patch{}, misfit("PATCH")
	}
	return p, r.done("PATCH")
}
