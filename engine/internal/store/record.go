package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Record is one input of the state machine. An entry of the log and a side file
// are records end to end. The length counts all of it; the CRC covers all but itself.
//
//	| CRC32C u32 | length u32 | kind u8 | fields |
type Record []byte

// RecordHeadBytes is the length of a record without its fields.
const RecordHeadBytes = 9

type kind uint8

const (
	kindPublish kind = 1 + iota
	kindPutDurable
	kindRemoveDurable
	kindMarkDurable
	kindAck
	kindFail
	kindBury
	kindRevive
	kindLease
	kindRemove
	kindRules
	kindFilter
	kindExchange
	kindWill
	// kindScattered is kindPublish with Offsets, and kindVaried the same with Terms.
	kindScattered
	kindVaried
	kindWithhold
	kinds
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCutShort = errors.New("a record is cut short")
	errChecksum = errors.New("a record fails its checksum")
)

func begin(dst []byte, k kind) writer { return append(dst, 0, 0, 0, 0, 0, 0, 0, 0, byte(k)) }

// end finishes the record that begin started after dst.
func (w writer) end(dst []byte) []byte {
	record := w[len(dst):]
	binary.LittleEndian.PutUint32(record[4:], uint32(len(record)))
	binary.LittleEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	return w
}

// RecordBytes returns the length that the record at the start of data claims, or
// 0 if data is too short to tell.
func RecordBytes(data []byte) int {
	if len(data) < RecordHeadBytes {
		return 0
	}
	return int(binary.LittleEndian.Uint32(data[4:]))
}

// NextRecord verifies and returns the record that data starts with.
func NextRecord(data []byte) (Record, error) {
	n := RecordBytes(data)
	if n < RecordHeadBytes || n > len(data) {
		return nil, errCutShort
	}
	r := Record(data[:n])
	if r.kind() == 0 || r.kind() >= kinds || binary.LittleEndian.Uint32(r) != crc32.Checksum(r[4:], castagnoli) {
		return nil, errChecksum
	}
	return r, nil
}

func (r Record) kind() kind     { return kind(r[RecordHeadBytes-1]) }
func (r Record) fields() reader { return reader{rest: r[RecordHeadBytes:]} }

// IsPublish reports whether the record holds messages.
func (r Record) IsPublish() bool {
	return r.kind() == kindPublish || r.kind() == kindScattered || r.kind() == kindVaried
}

// Publish is the record that holds messages: some of one connection, in order.
type Publish struct {
	// Number and ID are the first message's, and those of the others count up. A
	// message has one ID, and a number for each of its subjects.
	Number, ID uint64
	// Sender is the publisher's connection.
	Sender uint32
	// TTL is for the messages that have none.
	TTL, KeyWindow time.Duration

	Space    SpaceKey
	User     []byte
	Instance codec.Instance
	codec.Sequence
	Offsets Offsets
	// Heard says that the messages had a subscriber when they arrived.
	Heard bool
	Terms TermsList
	// Notices is how many of the failure notices that were due these messages are.
	Notices int
	// CopyOf, unless 0, says that links have made these messages of those from this ID on, which are
	// in the last record without one. The copy of a message that was not stored is not stored either.
	CopyOf uint64
	// Alias, unless 0, says that it is one message, which another partition has under this ID. Receivers see that one.
	Alias uint64

	// Messages is message frames, each split one followed by its body.
	Messages []byte
}

// Packer compresses and encrypts the messages of a record.
type Packer interface {
	Pack(dst, plain []byte) []byte
}

// Append appends the record.
func (p *Publish) Append(dst []byte, packer Packer) []byte {
	aliasAndHeard := p.Alias << 1
	if p.Heard {
		aliasAndHeard++
	}
	var w writer
	switch {
	case len(p.Offsets) > 0:
		w = begin(dst, kindScattered).blob(p.Offsets)
	case len(p.Terms) > 0:
		w = begin(dst, kindVaried).blob(p.Terms)
	default:
		w = begin(dst, kindPublish)
	}
	w = w.number(p.Number).number(p.ID).number(uint64(p.Sender)).duration(p.TTL).duration(p.KeyWindow).
		blob(p.Space).blob(p.User).blob(p.Instance[:]).number(p.Next).number(p.Floor).number(aliasAndHeard).count(p.Notices).number(p.CopyOf)
	return writer(packer.Pack(w, p.Messages)).end(dst)
}

// Parse reads a publish record into p, which borrows from it. The caller unpacks
// what it returns into p.Messages.
func (p *Publish) Parse(record Record) (packed []byte, err error) {
	const lastFirst = codec.MaxPersistentID - 1<<32 // so that counting up cannot overflow
	r, offsets, terms := record.fields(), Offsets(nil), TermsList(nil)
	if record.kind() == kindScattered {
		offsets = r.blob()
	} else if record.kind() == kindVaried {
		terms = r.blob()
	}
	*p = Publish{
		Number: r.atMost(lastFirst), ID: r.atMost(lastFirst), Sender: uint32(r.number()), TTL: r.duration(), KeyWindow: r.duration(),
		Space: r.blob(), User: r.blob(), Offsets: offsets, Terms: terms,
	}
	copy(p.Instance[:], r.blob())
	p.Next, p.Floor, p.Alias, p.Notices, p.CopyOf = r.number(), r.number(), r.number(), int(r.int()), r.atMost(lastFirst)
	p.Alias, p.Heard = p.Alias>>1, p.Alias&1 == 1
	if !r.require(record.IsPublish()) {
		return nil, errMalformed
	}
	return r.rest, nil
}
