package codec

// MaxOrderedPatterns is the most patterns that an ORDERED frame lists.
const MaxOrderedPatterns = 32

// Ordered tells a publisher which of its messages may reach an ordered
// subscription, and so must not overtake each other.
type Ordered struct {
	// All stands in for more patterns than can be listed.
	All bool
	// Patterns is addresses, back to back.
	Patterns []byte
}

// Append appends the frame.
func (o Ordered) Append(dst []byte) []byte {
	return begin(dst, TypeOrdered).u8(flags(o.All)).bytes(o.Patterns).end(dst)
}

// ParseOrdered parses an ORDERED frame.
func ParseOrdered(f Frame) (o Ordered, err error) {
	r := read(f)
	r.flags(&o.All)
	o.Patterns = r.addresses(MaxOrderedPatterns)
	return o, r.done("ORDERED")
}

// Empty reports whether it covers nothing.
func (o *Ordered) Empty() bool { return !o.All && len(o.Patterns) == 0 }

// Covers reports whether the messages to an address are to keep their order.
// A private one does not show whose it is, unless it is for a reply.
func (o *Ordered) Covers(address Address) bool {
	if address.IsPrivate() {
		_, request, _ := ParsePrivate(address.Subject())
		return request == 0 && !o.Empty()
	}
	return o.All || anyMatches(o.Patterns, address)
}
