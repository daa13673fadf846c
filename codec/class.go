package codec

// The ranges of priority and QoS.
const (
	MinPriority = 1
	MaxPriority = 15
	MaxQoS      = 3
)

// Mode is a delivery mode.
type Mode uint8

// The delivery modes.
const (
	NonPersistent Mode = iota
	FireAndForget
	Persistent
)

// Class is all that decides a message's fate in a jam, in one byte.
//
//	 7    6 5    4 3          0
//	+------+------+------------+
//	| mode | QoS  |  priority  |
//	+------+------+------------+
type Class uint8

// DefaultClass is non-persistent, QoS 3, priority 1.
const DefaultClass Class = MaxQoS<<4 | MinPriority

// NewClass packs values that are in range.
func NewClass(mode Mode, qos, priority int) Class {
	return Class(mode)<<6 | Class(qos)<<4 | Class(priority)
}

// Priority returns the priority; larger leaves first.
func (c Class) Priority() int { return int(c & 15) }

// QoS returns the QoS; smaller is dropped first.
func (c Class) QoS() int { return int(c >> 4 & 3) }

// Mode returns the delivery mode.
func (c Class) Mode() Mode { return Mode(c >> 6) }

// WithPriority returns the class with another priority.
func (c Class) WithPriority(priority int) Class { return c&^15 | Class(priority) }

// Paceable reports whether a jam may slow the publisher of such a message.
func (c Class) Paceable() bool { return c>>4 == DefaultClass>>4 }

// Persistent reports whether such a message is stored.
func (c Class) Persistent() bool { return c.Mode() == Persistent }

// Streams reports whether Check would pass, and the message is not stored.
func (c Class) Streams() bool { return c.Mode() < Persistent && c.Priority() >= MinPriority }

// Check reports a priority or mode that does not exist.
func (c Class) Check() error {
	if c.Mode() > Persistent {
		return Errorf(CodeUnsupported, "there is no delivery mode %d", c.Mode())
	}
	return CheckRange("the priority", c.Priority(), MinPriority, MaxPriority)
}
