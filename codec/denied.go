package codec

// Forbidden returns the refusal of a user who may not read or write an address.
func Forbidden(user, verb string, a Address) error {
	what := ""
	if a.IsChannel() {
		what = "the channel "
	}
	return Errorf(CodeForbidden, "the user %q may not %s %s%s", user, verb, what, a)
}

// Denied tells a broker of a publish that the client has refused by its rules,
// so that the log shows it.
type Denied struct{ Address Address }

// Append appends the frame.
func (d Denied) Append(dst []byte) []byte { return begin(dst, TypeDenied).bytes(d.Address).end(dst) }

// ParseDenied parses a DENIED frame. It leaves the address unchecked.
func ParseDenied(f Frame) (Denied, error) {
	r := read(f)
	return Denied{r.address()}, r.done("DENIED")
}
