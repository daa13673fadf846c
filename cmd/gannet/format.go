package main

import (
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/jsonmessage"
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

func jsonFormat(isChannel bool) format {
	return func(dst []byte, m *client.Message) []byte {
		j := jsonmessage.New(m, len(m.Data))
		if isChannel {
			j.Subject, j.Channel = "", j.Subject
		}
		return appendJSON(dst, &j)
	}
}
