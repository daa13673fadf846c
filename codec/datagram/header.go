// Package datagram carries Gannet's stream of frames over a path that loses,
// repeats and reorders datagrams. Both ends use it. It does no I/O and reads no
// clock; time comes in as an argument. docs/udp.md is the specification.
//
// Non-persistent messages are loose: they are delivered at once or never. All
// other frames are ordered: they are sent until they arrive, and delivered in
// order. A frame takes this path through a Session, a file for each step:
//
//	pack.go     cut the stream into chunks, and fill datagrams with them
//	send.go     number the datagrams, and send again what is left of a lost one
//	receive.go  accept each number once, and hold ordered chunks behind a gap
//	unpack.go   turn chunks into a stream again, and mend it where some are missing
//
// Before that, login.go proves the client's address and agrees on a secret.
package datagram

import (
	"encoding/binary"

	"github.com/gannetmq/gannet/codec"
)

// The sizes of a datagram, without its UDP and IP headers.
const (
	MinBytes     = 512
	DefaultBytes = 1200
	MaxBytes     = 8952
)

// CheckSize reports a datagram size that is out of range.
func CheckSize(bytes int) error {
	return codec.CheckRange("the datagram size", bytes, MinBytes, MaxBytes)
}

// Kind says what a datagram is.
type Kind uint8

// The four steps of a login, and the datagrams of a session.
const (
	KindKnock Kind = 0xD1 + iota
	KindCookie
	KindJoin
	KindAccept
	KindData
	KindReceipt
	KindClose
)

// Secret is the random number by which the two ends know each other's datagrams.
// During the login it is the client's choice, and then the broker's.
type Secret uint64

const (
	labelBytes      = 1 + 8
	reportBytes     = 4 + 4 + 2 + 8
	dataHeaderBytes = labelBytes + reportBytes + 4 + 4
)

var le = binary.LittleEndian

// Label returns what every datagram starts with, or 0 for one that is too short.
//
//	+---------+------------+
//	| kind u8 | secret u64 |
//	+---------+------------+
func Label(datagram []byte) (Kind, Secret) {
	if len(datagram) < labelBytes {
		return 0, 0
	}
	return Kind(datagram[0]), Secret(le.Uint64(datagram[1:]))
}

func appendLabel(dst []byte, kind Kind, secret Secret) []byte {
	return le.AppendUint64(append(dst, byte(kind)), uint64(secret))
}

// AppendClose appends the datagram that ends a session. No datagram is shorter.
func AppendClose(dst []byte, secret Secret) []byte { return appendLabel(dst, KindClose, secret) }

// count is a counter that wraps round.
type count uint32

// since returns how far c is ahead of other.
func (c count) since(other count) int { return int(int32(c - other)) }

// report is what each datagram of a session says of the other direction.
//
//	         +-------+----------+------------+------------+-----------+
//	         | label | next u32 | latest u32 | window u16 | limit u64 |
//	         +-------+----------+------------+------------+-----------+
//	DATA     | number u32 | serial u32 | chunks ...                   |
//	RECEIPT  | a bit for each number after next, set if it has come   |
//	         +--------------------------------------------------------+
type report struct {
	// next is the first number that has not arrived.
	next count
	// latest is a serial that has arrived. What was sent before it, and is not
	// reported here as having arrived, is lost.
	latest count
	// window is how many datagrams may be on their way.
	window int
	// limit repeats that of the last CREDIT frame, which a gap thus cannot hold up.
	limit uint64
}

func (r report) append(dst []byte) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(r.next)), uint32(r.latest))
	return le.AppendUint64(le.AppendUint16(dst, uint16(r.window)), r.limit)
}

func parseReport(b []byte) report {
	return report{count(le.Uint32(b)), count(le.Uint32(b[4:])), int(le.Uint16(b[8:])), le.Uint64(b[10:])}
}

func malformed(what string) error { return codec.Errorf(codec.CodeMalformed, "a datagram %s", what) }
