package codec_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func subject(text string) codec.Address { return codec.AppendSubject(nil, text) }

// framed returns a frame of the right length around any fields.
func framed(t codec.Type, fields ...byte) codec.Frame {
	return append(append(binary.LittleEndian.AppendUint16(nil, uint16(3+len(fields))), byte(t)), fields...)
}

func packet(stream uint32, offset int, data string) codec.Frame {
	return append(codec.AppendPacketHead(nil, stream, offset, len(data)), data...)
}

// message is all that a MESSAGE frame holds.
type message struct {
	codec.Envelope
	body string
}

func (m message) Append(dst []byte) []byte { return append(m.Envelope.Append(dst), m.body...) }

func parseMessage(f codec.Frame) (m message, err error) {
	body, err := m.Parse(f)
	m.body = string(body)
	for _, text := range []*[]byte{&m.Key, &m.Notify} { // either can be present and empty
		if len(*text) == 0 {
			*text = nil
		}
	}
	return m, err
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("got % X\nwant % X", got, want)
	}
}

func wantCode(t *testing.T, err error, code codec.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Errorf("got error %v, want %q", err, code)
	}
}

// wantError checks an error's text, which is "" for no error.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	got := ""
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Errorf("got error %q\nwant %q", got, want)
	}
}

// alone makes a parser of the documents that fit one frame.
func alone[T any](parse func(codec.Frame, *codec.More) (T, error)) func(codec.Frame) (T, error) {
	return func(f codec.Frame) (T, error) { return parse(f, nil) }
}
