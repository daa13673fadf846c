package admin

import (
	"encoding/base64"
	"time"
	"unicode/utf8"

	"github.com/gannetmq/gannet/client"
)

// message is one as the API shows it.
type message struct {
	ID              uint64    `json:"id,string"`
	Subject         string    `json:"subject"`
	OriginalSubject string    `json:"original_subject,omitempty"`
	ReplyTo         string    `json:"reply_to,omitempty"`
	Key             string    `json:"key,omitempty"`
	Time            time.Time `json:"time,omitzero"`
	Priority        int       `json:"priority"`
	QoS             int       `json:"qos"`
	Persistent      bool      `json:"persistent"`
	Deliveries      int       `json:"deliveries"`
	Headers         []field   `json:"headers"`
	Size            int       `json:"size"`
	Payload         string    `json:"payload"`
	Encoding        string    `json:"encoding"`
	Truncated       bool      `json:"truncated"`
}

type field struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// show copies a message, with at most so much of its payload.
func show(m *client.Message, shownBytes int) message {
	shown := message{
		ID: m.ID(), Subject: m.Subject(), OriginalSubject: m.OriginalSubject(), ReplyTo: m.ReplyTo(), Key: m.Key(), Time: m.Time(),
		Priority: m.Priority(), QoS: m.QoS(), Persistent: m.Persistent(), Deliveries: m.Deliveries(),
		Size: len(m.Data), Truncated: len(m.Data) > shownBytes,
	}
	for key, value := range m.Headers() {
		shown.Headers = append(shown.Headers, field{key, value})
	}
	shown.Payload, shown.Encoding = spell(m.Data, min(shownBytes, len(m.Data)))
	return shown
}

// spell returns a payload's first n bytes: as text if they are that, less a character that would be cut in two.
func spell(payload []byte, n int) (text, encoding string) {
	end := n
	for end < len(payload) && end > max(n-utf8.UTFMax+1, 0) && !utf8.RuneStart(payload[end]) {
		end--
	}
	if _, width := utf8.DecodeRune(payload[end:]); end+width <= n { // it is none
		end = n
	}
	if utf8.Valid(payload[:end]) {
		return string(payload[:end]), "utf-8"
	}
	return base64.StdEncoding.EncodeToString(payload[:n]), "base64"
}

func (m *message) bytes() int {
	size := len(m.Payload)
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value) + len(`{"key":"","value":""}`)
	}
	return size
}
