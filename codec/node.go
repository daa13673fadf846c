package codec

import "time"

// The control frames and data frames that only the nodes of a cluster send each other.
const (
	TypeInterest Type = 0x30 + iota
	TypeWithdraw
	TypePressure
	TypeHold
	TypeStanding
	TypeSetback

	TypePublisher Type = 0x50
	TypeVia       Type = 0x51
)

// Interest tells another node of a subscription.
type Interest struct {
	// ID is not 0, and tells it from all others of its node.
	ID, Connection uint32
	// Since is when the connection was made.
	Since time.Time
	// Guarded says that it is MQTT's, whose leading wildcards leave out system subjects.
	Guarded, Durable, Ordered, Tail bool
	// Key, unless zero, is that of its private address.
	Key PrivateKey
	// Pattern is nil if it takes the connection's replies.
	Pattern   Address
	User      string
	Namespace Namespace
	// Team names the shared durable subscription at which it takes turns, if any.
	Team string
}

// Append appends the frame.
func (i Interest) Append(dst []byte) []byte {
	return begin(dst, TypeInterest).u32(i.ID).u32(i.Connection).u64(uint64(i.Since.UnixNano())).
		u8(flags(len(i.Pattern) > 0, i.Guarded, i.Durable, i.Ordered, i.Tail)).bytes(i.Key[:]).bytes(i.Pattern).
		text(i.User).namespace(i.Namespace).bytes([]byte(i.Team)).end(dst)
}

// ParseInterest parses an INTEREST frame, and checks its pattern.
func ParseInterest(f Frame) (Interest, error) {
	var hasPattern bool
	r := read(f)
	i := Interest{ID: r.u32(), Connection: r.u32(), Since: time.Unix(0, int64(r.u64()))}
	r.flags(&hasPattern, &i.Guarded, &i.Durable, &i.Ordered, &i.Tail)
	if i.Key = PrivateKey(r.take(len(i.Key))); hasPattern {
		i.Pattern = r.address()
	}
	i.User, i.Namespace, i.Team = string(r.text()), r.namespace(), string(r.remainder())
	switch err := r.done("INTEREST"); {
	case err != nil:
		return i, err
	case i.ID == 0 || !hasPattern && (i.Tail || i.Ordered) || hasPattern && i.Pattern.CheckPattern() != nil:
		return i, Errorf(CodeMalformed, "an INTEREST frame has no ID, or no valid pattern")
	}
	return i, nil
}

func (w writer) namespace(n Namespace) writer { return w.text(n.Group).text(n.Product) }

func (r *reader) namespace() Namespace { return Namespace{string(r.text()), string(r.text())} }

// Withdraw ends an Interest.
type Withdraw struct{ Interest uint32 }

// Append appends the frame.
func (w Withdraw) Append(dst []byte) []byte { return begin(dst, TypeWithdraw).u32(w.Interest).end(dst) }

// ParseWithdraw parses a WITHDRAW frame.
func ParseWithdraw(f Frame) (Withdraw, error) {
	r := read(f)
	return Withdraw{r.u32()}, r.done("WITHDRAW")
}

// Pressure tells another node how jammed a receiver is. The Level of one that keeps up is 0.
type Pressure struct {
	Connection uint32
	Level      uint8
}

// Append appends the frame.
func (p Pressure) Append(dst []byte) []byte {
	return begin(dst, TypePressure).u32(p.Connection).u8(p.Level).end(dst)
}

// ParsePressure parses a PRESSURE frame.
func ParsePressure(f Frame) (Pressure, error) {
	r := read(f)
	return Pressure{r.u32(), r.u8()}, r.done("PRESSURE")
}

// Hold is the Pace that a node's receivers ask of a publisher at another.
type Hold struct {
	Connection uint32
	// Address is that of the last message for which it was held back.
	Address Address
	Pace
}

// Append appends the frame.
func (h Hold) Append(dst []byte) []byte {
	return begin(dst, TypeHold).u32(h.Connection).bytes(h.Address).u8(h.Priority).bytes(h.Patterns).end(dst)
}

// ParseHold parses a HOLD frame.
func ParseHold(f Frame) (Hold, error) {
	r := read(f)
	connection, address := r.u32(), r.address()
	pace, err := readPace(&r, "HOLD")
	return Hold{connection, address, pace}, err
}

// Publisher introduces a connection to another node, before the first ORIGIN that names it.
type Publisher struct {
	Connection uint32
	Namespace  Namespace
}

// Append appends the frame.
func (p Publisher) Append(dst []byte) []byte {
	return begin(dst, TypePublisher).u32(p.Connection).namespace(p.Namespace).end(dst)
}

// ParsePublisher parses a PUBLISHER frame.
func ParsePublisher(f Frame) (Publisher, error) {
	r := read(f)
	return Publisher{r.u32(), r.namespace()}, r.done("PUBLISHER")
}

// Standing is news of a Publisher.
type Standing struct {
	Connection uint32
	// Healthy says that it has a receiver which keeps up, at another node than the one that is told.
	Healthy, Gone bool
}

// Append appends the frame.
func (s Standing) Append(dst []byte) []byte {
	return begin(dst, TypeStanding).u32(s.Connection).u8(flags(s.Healthy, s.Gone)).end(dst)
}

// ParseStanding parses a STANDING frame.
func ParseStanding(f Frame) (Standing, error) {
	r := read(f)
	s := Standing{Connection: r.u32()}
	r.flags(&s.Healthy, &s.Gone)
	return s, r.done("STANDING")
}

// Via says which link has made the copies among the messages that follow.
type Via struct {
	// Source is the pattern that the link starts at, or empty for none.
	Source Address
}

// Append appends the frame.
func (v Via) Append(dst []byte) []byte { return begin(dst, TypeVia).bytes(v.Source).end(dst) }

// ParseVia parses a VIA frame.
func ParseVia(f Frame) (v Via, err error) {
	r := read(f)
	if len(r.rest) > 0 {
		v.Source = r.address()
	}
	return v, r.done("VIA")
}

// Setback tells a node what follows from a loss on the way to one of its subscriptions.
type Setback struct {
	Interest uint32
	// Request is the one whose reply was lost. If it is 0, a topic's policy is to disconnect the receiver.
	Request uint64
	Expired bool
}

// Append appends the frame.
func (s Setback) Append(dst []byte) []byte {
	return begin(dst, TypeSetback).u32(s.Interest).u64(s.Request).u8(flags(s.Expired)).end(dst)
}

// ParseSetback parses a SETBACK frame.
func ParseSetback(f Frame) (Setback, error) {
	r := read(f)
	s := Setback{Interest: r.u32(), Request: r.u64()}
	r.flags(&s.Expired)
	return s, r.done("SETBACK")
}
