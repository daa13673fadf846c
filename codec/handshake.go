package codec

import (
	"cmp"
	"time"
)

// The keepalive interval that a client may ask for, and how many silent
// intervals end a connection.
const (
	MinKeepalive     = 50 * time.Millisecond
	MaxKeepalive     = time.Hour
	KeepalivesMissed = 3
)

const magic = "GNET"

// Hello is a client's first frame.
type Hello struct {
	PacketBytes int
	Keepalive   time.Duration
	// Group and Product select the namespace.
	Group, Product string
	User, Password string
	// Name labels the connection in the broker's log.
	Name string
	// Instance is the same on all of a client's connections.
	Instance Instance
}

// Instance is a random number by which a broker knows a client that reconnects.
type Instance [16]byte

// Check reports the first field that is out of range.
func (h Hello) Check() error {
	return cmp.Or(
		CheckRange("the packet size", h.PacketBytes, 1, MaxPacketBytes),
		CheckRange("the keepalive", h.Keepalive, MinKeepalive, MaxKeepalive),
		CheckRange("the group's length", len(h.Group), 0, MaxNameBytes),
		CheckRange("the product's length", len(h.Product), 0, MaxNameBytes),
		CheckRange("the user's length", len(h.User), 0, MaxNameBytes),
		CheckRange("the password's length", len(h.Password), 0, MaxNameBytes),
		CheckRange("the name's length", len(h.Name), 0, MaxNameBytes),
	)
}

// Append appends the frame. The fields must have passed Check.
func (h Hello) Append(dst []byte) []byte {
	return begin(dst, TypeHello).bytes([]byte(magic)).u16(Version).
		u16(uint16(h.PacketBytes)).u32(uint32(h.Keepalive.Milliseconds())).
		text(h.Group).text(h.Product).text(h.User).text(h.Password).text(h.Name).bytes(h.Instance[:]).end(dst)
}

// ParseHello parses and checks a HELLO frame.
func ParseHello(f Frame) (Hello, error) {
	r := read(f)
	if err := r.greeting(f, TypeHello); err != nil {
		return Hello{}, err
	}
	h := Hello{
		int(r.u16()), time.Duration(r.u32()) * time.Millisecond,
		string(r.text()), string(r.text()), string(r.text()), string(r.text()), string(r.text()),
		Instance(r.take(len(Instance{}))),
	}
	return h, cmp.Or(r.done("HELLO"), h.Check())
}

// Welcome is the broker's answer to Hello.
type Welcome struct {
	Connection      uint32
	MaxPayloadBytes int
}

// Append appends the frame.
func (w Welcome) Append(dst []byte) []byte {
	return begin(dst, TypeWelcome).bytes([]byte(magic)).u16(Version).
		u32(w.Connection).u32(uint32(w.MaxPayloadBytes)).end(dst)
}

// ParseWelcome parses a WELCOME frame.
func ParseWelcome(f Frame) (Welcome, error) {
	r := read(f)
	if err := r.greeting(f, TypeWelcome); err != nil {
		return Welcome{}, err
	}
	return Welcome{r.u32(), int(r.u32())}, r.done("WELCOME")
}

// greeting takes the part of HELLO and WELCOME that every version shares.
func (r *reader) greeting(f Frame, want Type) error {
	if f.Type() != want || string(r.take(len(magic))) != magic {
		return Errorf(CodeProtocol, "the first frame is not Gannet's greeting")
	}
	if version := r.u16(); version != Version {
		return Errorf(CodeVersion, "version %d was offered, and only %d is spoken here", version, Version)
	}
	return nil
}
