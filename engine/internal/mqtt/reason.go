package mqtt

import "fmt"

// Reason is a reason code of MQTT 5.
type Reason uint8

// The reasons that a broker gives or acts on. From Unspecified on they are failures.
const (
	Success                Reason = 0x00
	NoSubscription         Reason = 0x11
	Unspecified            Reason = 0x80
	Malformed              Reason = 0x81
	ProtocolError          Reason = 0x82
	ImplementationSpecific Reason = 0x83
	UnsupportedVersion     Reason = 0x84
	BadClientID            Reason = 0x85
	BadLogin               Reason = 0x86
	NotAuthorized          Reason = 0x87
	Unavailable            Reason = 0x88
	Busy                   Reason = 0x89
	ShuttingDown           Reason = 0x8B
	BadAuthentication      Reason = 0x8C
	KeepaliveTimeout       Reason = 0x8D
	TakenOver              Reason = 0x8E
	BadFilter              Reason = 0x8F
	BadTopic               Reason = 0x90
	UnknownPacketID        Reason = 0x92
	ReceiveMaximumExceeded Reason = 0x93
	BadAlias               Reason = 0x94
	PacketTooLarge         Reason = 0x95
	QuotaExceeded          Reason = 0x97
	Administrative         Reason = 0x98
)

// Error is a failure with its cause.
type Error struct {
	Reason Reason
	Cause  string
}

// Errorf makes an Error whose cause is formatted as by fmt.Sprintf.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (0x%02X)", e.Cause, uint8(e.Reason)) }

// inAnswer returns what the answer to one packet can say of a reason. Those that speak of the server or the connection are not for it.
func (r Reason) inAnswer() Reason {
	if r >= Unavailable && r <= TakenOver {
		return Unspecified
	}
	return r
}
