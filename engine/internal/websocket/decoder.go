package websocket

import (
	"errors"
	"fmt"
	"io"

	"github.com/gobwas/ws"
)

var (
	errText       = errors.New("MQTT goes in binary frames, and this is a text frame")
	errHalfStatus = errors.New("a close frame has one byte of a status code")
)

// A Decoder takes the frames off what a client sends. Its zero value is ready.
type Decoder struct {
	// ended is what Decode has returned for a close frame or a violation.
	ended error

	// These are of the frame whose payload is awaited, unless left is 0.
	left       int64
	opcode     ws.OpCode
	mask       [4]byte
	maskOffset uint8
	// fragmented says that a message waits for its final frame.
	fragmented bool

	// held is the start of a header or, behind that, of a control frame's payload.
	held      [ws.MaxControlFramePayloadSize]byte
	heldBytes uint8
}

// Decode takes the next bytes of the stream, wherever they end, and returns the payload
// among them, which it has unmasked and moved together inside data. It appends to answers
// the frames that the client is owed, which may be sent between any two others.
//
// The error is io.EOF for a close frame, and else names a violation. With either, payload
// is what came before, and the answers end with a close frame, which no other may follow.
// Later calls return that error and nothing else.
func (d *Decoder) Decode(data, answers []byte) (payload, answersOut []byte, err error) {
	for len(data) > 0 && d.ended == nil {
		if d.left == 0 {
			var header []byte
			if header, data = d.takeHeader(data); header == nil {
				break
			}
			if err := d.begin(header); err != nil {
				return payload, d.fail(answers, err), d.ended
			}
		}
		var part []byte
		switch part, data = d.unmask(data); {
		case d.opcode.IsControl():
			if d.hold(part); d.left == 0 {
				answers = d.answer(answers, d.release())
			}
		case len(payload) == 0: // the first part stays where it is
			payload = part
		default:
			payload = append(payload, part...)
		}
	}
	return payload, answers, d.ended
}

func (d *Decoder) hold(part []byte) { d.heldBytes += uint8(copy(d.held[d.heldBytes:], part)) }

func (d *Decoder) release() (held []byte) {
	held, d.heldBytes = d.held[:d.heldBytes], 0
	return held
}

// takeHeader returns no header if data ends before that does.
func (d *Decoder) takeHeader(data []byte) (header, rest []byte) {
	if size := headerBytes(data); d.heldBytes == 0 && size <= len(data) {
		return data[:size], data[size:]
	}
	for n := range data {
		if d.hold(data[n : n+1]); headerBytes(d.held[:d.heldBytes]) == int(d.heldBytes) {
			return d.release(), data[n+1:]
		}
	}
	return nil, nil
}

func (d *Decoder) begin(header []byte) error {
	h, err := parseHeader(header)
	if err != nil {
		return err
	}
	state := ws.StateServerSide
	if d.fragmented {
		state |= ws.StateFragmented
	}
	if err := ws.CheckHeader(h, state); err != nil {
		return err
	}
	if h.OpCode == ws.OpText {
		return errText
	}
	if h.OpCode.IsData() {
		d.fragmented = !h.Fin
	}
	d.left, d.opcode, d.mask, d.maskOffset = h.Length, h.OpCode, h.Mask, 0
	return nil
}

// unmask takes as much of the frame's payload as data has.
func (d *Decoder) unmask(data []byte) (part, rest []byte) {
	n := min(d.left, int64(len(data)))
	ws.Cipher(data[:n], d.mask, int(d.maskOffset))
	d.left -= n
	d.maskOffset += uint8(n) // it counts modulo 4, so it may wrap
	return data[:n], data[n:]
}

// answer handles a whole control frame.
func (d *Decoder) answer(answers, payload []byte) []byte {
	switch d.opcode {
	case ws.OpPing:
		return appendFrame(answers, ws.OpPong, payload)
	case ws.OpClose:
		if err := checkClose(payload); err != nil {
			return d.fail(answers, err)
		}
		d.ended = io.EOF
		return appendFrame(answers, ws.OpClose, payload[:min(len(payload), 2)]) // the client's own status, if it gave one
	}
	return answers
}

func checkClose(payload []byte) error {
	switch len(payload) {
	case 0:
		return nil
	case 1:
		return errHalfStatus
	}
	return ws.CheckCloseFrameData(ws.ParseCloseFrameDataUnsafe(payload))
}

func (d *Decoder) fail(answers []byte, cause error) []byte {
	d.ended = fmt.Errorf("WebSocket: %w", cause)
	switch {
	case errors.Is(cause, errText):
		return appendClose(answers, ws.StatusUnsupportedData)
	case errors.Is(cause, ws.ErrProtocolInvalidUTF8):
		return appendClose(answers, ws.StatusInvalidFramePayloadData)
	}
	return appendClose(answers, ws.StatusProtocolError)
}
