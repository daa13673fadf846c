package codec

import "encoding/json"

// A document is the JSON of an ADMIN, ITEM or RULES frame. One that is too long
// for a frame is sent in parts: all but the last in MORE frames, directly before it.

const (
	// MaxDocumentBytes holds a user with the most and longest rules.
	MaxDocumentBytes = 4 << 20

	partBytes = MaxFrameBytes - frameHeaderBytes - 4
)

type document interface{ Admin | Item | Rules }

// More gathers the parts that come before a document's frame.
type More []byte

// Add takes in a MORE frame.
func (m *More) Add(f Frame) error {
	if len(*m)+len(f) > MaxDocumentBytes {
		return Errorf(CodeProtocol, "MORE frames hold more than %d bytes", MaxDocumentBytes)
	}
	*m = append(*m, f[frameHeaderBytes:]...)
	return nil
}

func appendDocument[T document](dst []byte, t Type, token uint32, content T) []byte {
	text, _ := json.Marshal(content) // which has nothing that JSON lacks
	for ; len(text) > partBytes; text = text[partBytes:] {
		dst = begin(dst, TypeMore).bytes(text[:partBytes]).end(dst)
	}
	return begin(dst, t).u32(token).bytes(text).end(dst)
}

// parseDocument uses up more, which may be nil.
func parseDocument[T document](f Frame, more *More, name string, content *T) (token uint32, err error) {
	r := read(f)
	token, text := r.u32(), r.remainder()
	if more != nil && len(*more) > 0 {
		text, *more = append(*more, text...), nil
	}
	if json.Unmarshal(text, content) != nil { // whose error may quote a password
		return 0, Errorf(CodeMalformed, "an %s frame does not hold the JSON that it should", name)
	}
	return token, nil
}

// DocumentToken returns the token of a document's frame, without reading the rest.
func DocumentToken(f Frame) uint32 {
	r := read(f)
	return r.u32()
}

// Append appends the frames that tell a client what it may publish.
func (r Rules) Append(dst []byte) []byte { return appendDocument(dst, TypeRules, 0, r) }

// ParseRules parses a RULES frame, and compiles them.
func ParseRules(f Frame, more *More) (*Filter, error) {
	var rules Rules
	if _, err := parseDocument(f, more, "RULES", &rules); err != nil {
		return nil, err
	}
	return rules.Compile()
}
