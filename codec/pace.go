package codec

// MaxPacePatterns is the most patterns that a PACE frame lists.
const MaxPacePatterns = 8

// Pace tells a publisher which of its paceable messages to hold back.
type Pace struct {
	// Priority is the highest that is held back, or 0 for none.
	Priority uint8
	// Patterns is the addresses of the subscriptions that jam, back to back.
	// Messages that match none of them pass. If it is empty, all match.
	Patterns []byte
}

// Append appends the frame.
func (p Pace) Append(dst []byte) []byte {
	return begin(dst, TypePace).u8(p.Priority).bytes(p.Patterns).end(dst)
}

// ParsePace parses a PACE frame.
func ParsePace(f Frame) (Pace, error) {
	r := read(f)
	return readPace(&r, "PACE")
}

// readPace reads the rest of a frame.
func readPace(r *reader, frame string) (Pace, error) {
	p := Pace{r.u8(), r.addresses(MaxPacePatterns)}
	if p.Priority > MaxPriority {
		return p, Errorf(CodeMalformed, "a %s frame has the priority %d", frame, p.Priority)
	}
	return p, r.done(frame)
}

// Holds reports whether a message is held back.
func (p *Pace) Holds(class Class, address Address) bool {
	return class.Priority() <= int(p.Priority) && class.Paceable() && (len(p.Patterns) == 0 || anyMatches(p.Patterns, address))
}
