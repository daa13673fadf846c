package codec

// Ping asks for an OK once everything sent before it has been handled.
type Ping struct{ Token uint32 }

// Append appends the frame.
func (p Ping) Append(dst []byte) []byte { return begin(dst, TypePing).u32(p.Token).end(dst) }

// ParsePing parses a PING frame.
func ParsePing(f Frame) (Ping, error) {
	r := read(f)
	return Ping{r.u32()}, r.done("PING")
}

// OK says that the request or message with this token succeeded.
type OK struct{ Token uint32 }

// Append appends the frame.
func (o OK) Append(dst []byte) []byte { return begin(dst, TypeOK).u32(o.Token).end(dst) }

// ParseOK parses an OK frame.
func ParseOK(f Frame) (OK, error) {
	r := read(f)
	return OK{r.u32()}, r.done("OK")
}

// Credit lets the peer send data frames. Its counts run from the start of the
// connection, so a repeated or lost CREDIT frame does no harm.
type Credit struct {
	Consumed uint64 // bytes of data frames handled so far
	Window   uint32 // how many more may be on their way
}

// Limit returns the count of bytes sent at which the peer must stop.
func (c Credit) Limit() uint64 { return c.Consumed + uint64(c.Window) }

// Append appends the frame.
func (c Credit) Append(dst []byte) []byte {
	return begin(dst, TypeCredit).u64(c.Consumed).u32(c.Window).end(dst)
}

// ParseCredit parses a CREDIT frame.
func ParseCredit(f Frame) (Credit, error) {
	r := read(f)
	return Credit{r.u64(), r.u32()}, r.done("CREDIT")
}

// Loss tells a receiver how many more messages a subscription has lost.
type Loss struct {
	Subscription     uint32
	Dropped, Expired uint64
}

// Append appends the frame.
func (l Loss) Append(dst []byte) []byte {
	return begin(dst, TypeLoss).u32(l.Subscription).u64(l.Dropped).u64(l.Expired).end(dst)
}

// ParseLoss parses a LOSS frame.
func ParseLoss(f Frame) (Loss, error) {
	r := read(f)
	return Loss{r.u32(), r.u64(), r.u64()}, r.done("LOSS")
}

// AppendClosing appends the frame by which a broker says that it is shutting
// down and takes no more messages.
func AppendClosing(dst []byte) []byte { return begin(dst, TypeClosing).end(dst) }
