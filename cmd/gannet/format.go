package main

import (
	"time"
	"unicode/utf8"

	"github.com/gannetmq/gannet/client"
)

// format appends a message to dst as sub prints it.
type format func(dst []byte, m *client.Message) []byte

type formatFlags struct {
	JSON bool `name:"json" xor:"format" help:"Print each message, with its fields, as a line of JSON."`
	Raw  bool `xor:"format" help:"Print the payloads with nothing between them."`
}

func (f formatFlags) format(isChannel bool) format {
	switch {
	case f.JSON:
		return jsonFormat(isChannel)
	case f.Raw:
		return appendRaw
	default:
		return appendLine
	}
}

func appendRaw(dst []byte, m *client.Message) []byte { return append(dst, m.Data...) }

func appendLine(dst []byte, m *client.Message) []byte { return append(append(dst, m.Data...), '\n') }

type jsonMessage struct {
	Subject         string `json:"subject,omitempty"`
	Channel         string `json:"channel,omitempty"`
	OriginalSubject string `json:"original_subject,omitempty"`
	// ID is a string because many readers of JSON round numbers above 2^53.
	ID       uint64 `json:"id,string"`
	Sender   uint32 `json:"sender"`
	Priority int    `json:"priority"`
	QoS      int    `json:"qos"`
	jsonStored
	Reply      string       `json:"reply,omitempty"`
	Headers    []jsonHeader `json:"headers,omitempty"`
	Data       *string      `json:"data,omitempty"`
	DataBase64 []byte       `json:"data_base64,omitempty"`
}

// jsonStored is what only a persistent message has.
type jsonStored struct {
	Persistent bool      `json:"persistent,omitempty"`
	Time       time.Time `json:"time,omitzero"`
	Deliveries int       `json:"deliveries,omitempty"`
	Queued     bool      `json:"queued,omitempty"`
	DeadLetter bool      `json:"dead_letter,omitempty"`
	Retained   bool      `json:"retained,omitempty"`
	Key        *string   `json:"key,omitempty"`
	KeyBase64  []byte    `json:"key_base64,omitempty"`
}

type jsonHeader struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func jsonFormat(isChannel bool) format {
	return func(dst []byte, m *client.Message) []byte { return appendJSON(dst, newJSONMessage(m, isChannel)) }
}

func newJSONMessage(m *client.Message, isChannel bool) *jsonMessage {
	j := &jsonMessage{OriginalSubject: m.OriginalSubject(), ID: m.ID(), Sender: m.Sender(), Priority: m.Priority(), QoS: m.QoS(), Reply: m.ReplyTo()}
	if isChannel {
		j.Channel = m.Subject()
	} else {
		j.Subject = m.Subject()
	}
	if m.Persistent() {
		j.jsonStored = jsonStored{Persistent: true, Time: m.Time().UTC(), Deliveries: m.Deliveries(), Queued: m.Queued(), DeadLetter: m.DeadLetter(), Retained: m.Retained()}
		if key := m.Key(); key != "" {
			j.Key, j.KeyBase64 = textOrBinary(key)
		}
	}
	for key, value := range m.Headers() {
		var h jsonHeader
		h.Key, h.KeyBase64 = textOrBinary(key)
		h.Value, h.ValueBase64 = textOrBinary(value)
		j.Headers = append(j.Headers, h)
	}
	j.Data, j.DataBase64 = textOrBinary(string(m.Data))
	return j
}

// textOrBinary returns s as text only if a JSON string can hold it unaltered.
func textOrBinary(s string) (text *string, binary []byte) {
	if utf8.ValidString(s) {
		return &s, nil
	}
	return nil, []byte(s)
}
