package codec

// Sequence numbers the persistent messages that follow it, counting up. With the
// client's Instance, a number tells a resend from a new message.
type Sequence struct {
	Next uint64
	// Floor is the lowest number that the client may ever send again.
	Floor uint64
}

// Append appends the frame.
func (s Sequence) Append(dst []byte) []byte {
	return begin(dst, TypeSequence).u64(s.Next).u64(s.Floor).end(dst)
}

// ParseSequence parses a SEQUENCE frame.
func ParseSequence(f Frame) (Sequence, error) {
	r := read(f)
	return Sequence{r.u64(), r.u64()}, r.done("SEQUENCE")
}

// Confirm says that consecutive persistent messages are stored, under IDs that count up.
type Confirm struct {
	Sequence uint64
	Count    uint32
	ID       uint64
	// Duplicate says that the message's key was known, and ID is the earlier message's.
	Duplicate bool
	// Transient says that the broker stores in memory only.
	Transient bool
}

// Append appends the frame.
func (c Confirm) Append(dst []byte) []byte {
	return begin(dst, TypeConfirm).u64(c.Sequence).u32(c.Count).u64(c.ID).u8(flags(c.Duplicate, c.Transient)).end(dst)
}

// ParseConfirm parses a CONFIRM frame.
func ParseConfirm(f Frame) (Confirm, error) {
	r := read(f)
	c := Confirm{Sequence: r.u64(), Count: r.u32(), ID: r.u64()}
	r.flags(&c.Duplicate, &c.Transient)
	return c, r.done("CONFIRM")
}

// Refuse says why consecutive persistent messages are not confirmed.
type Refuse struct {
	Sequence uint64
	Count    uint32
	Failure  *Error
}

// Append appends the frame.
func (r Refuse) Append(dst []byte) []byte {
	return begin(dst, TypeRefuse).u64(r.Sequence).u32(r.Count).failure(r.Failure).end(dst)
}

// ParseRefuse parses a REFUSE frame.
func ParseRefuse(f Frame) (Refuse, error) {
	r := read(f)
	return Refuse{r.u64(), r.u32(), r.failure()}, r.done("REFUSE")
}
