// Package jsonmessage is a message as the command line and the HTTP API show it.
package jsonmessage

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/gannetmq/gannet/client"
)

// Message has bytes as text if a JSON string can hold them unaltered, and else in the field's base64 twin.
type Message struct {
	Subject         string `json:"subject,omitzero"`
	Channel         string `json:"channel,omitzero"`
	OriginalSubject string `json:"original_subject,omitzero"`
	// ID is a string because many readers of JSON round numbers above 2^53.
	ID       uint64 `json:"id,string"`
	Sender   uint32 `json:"sender"`
	Priority int    `json:"priority"`
	QoS      int    `json:"qos"`
	stored
	ReplyTo    string   `json:"reply_to,omitzero"`
	Headers    []Header `json:"headers,omitzero"`
	Data       *string  `json:"data,omitzero"`
	DataBase64 []byte   `json:"data_base64,omitzero"`
	// FullSize is the payload's bytes, if the data is only its start.
	FullSize int `json:"full_size,omitzero"`
}

// stored is what only a persistent message has.
type stored struct {
	Persistent bool      `json:"persistent,omitzero"`
	Time       time.Time `json:"time,omitzero"`
	Deliveries int       `json:"deliveries,omitzero"`
	Queued     bool      `json:"queued,omitzero"`
	DeadLetter bool      `json:"dead_letter,omitzero"`
	Retained   bool      `json:"retained,omitzero"`
	Key        *string   `json:"key,omitzero"`
	KeyBase64  []byte    `json:"key_base64,omitzero"`
}

// Header is one of a Message's.
type Header struct {
	Key         *string `json:"key,omitzero"`
	KeyBase64   []byte  `json:"key_base64,omitzero"`
	Value       *string `json:"value,omitzero"`
	ValueBase64 []byte  `json:"value_base64,omitzero"`
}

// New copies a message, with at most so much of its payload.
func New(m *client.Message, shownBytes int) Message {
	j := Message{Subject: m.Subject(), OriginalSubject: m.OriginalSubject(), ID: m.ID(), Sender: m.Sender(), Priority: m.Priority(), QoS: m.QoS(), ReplyTo: m.ReplyTo()}
	if m.Persistent() {
		j.stored = stored{Persistent: true, Time: m.Time().UTC(), Deliveries: m.Deliveries(), Queued: m.Queued(), DeadLetter: m.DeadLetter(), Retained: m.Retained()}
		if key := m.Key(); key != "" {
			j.Key, j.KeyBase64 = textOrBinary(key)
		}
	}
	for key, value := range m.Headers() {
		var h Header
		h.Key, h.KeyBase64 = textOrBinary(key)
		h.Value, h.ValueBase64 = textOrBinary(value)
		j.Headers = append(j.Headers, h)
	}
	if len(m.Data) > shownBytes {
		j.FullSize = len(m.Data)
	}
	j.Data, j.DataBase64 = spell(m.Data, min(shownBytes, len(m.Data)))
	return j
}

func textOrBinary(s string) (text *string, binary []byte) {
	if utf8.ValidString(s) {
		return &s, nil
	}
	return nil, []byte(s)
}

// spell returns a payload's first n bytes: as text if they are that, less a character that would be cut in two.
func spell(payload []byte, n int) (text *string, binary []byte) {
	end := n
	for end < len(payload) && end > max(n-utf8.UTFMax+1, 0) && !utf8.RuneStart(payload[end]) {
		end--
	}
	if _, width := utf8.DecodeRune(payload[end:]); end+width <= n { // it is none
		end = n
	}
	if utf8.Valid(payload[:end]) {
		return new(string(payload[:end])), nil
	}
	return nil, bytes.Clone(payload[:n])
}

// Bytes is about how much its data and headers take in JSON.
func (m *Message) Bytes() int {
	size := length(m.Data, m.DataBase64)
	for _, h := range m.Headers {
		size += length(h.Key, h.KeyBase64) + length(h.Value, h.ValueBase64) + len(`{"key":"","value":""}`)
	}
	return size
}

func length(text *string, binary []byte) int {
	if text != nil {
		return len(*text)
	}
	return (len(binary) + 2) / 3 * 4
}
