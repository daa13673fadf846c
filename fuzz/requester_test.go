package fuzz

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// FuzzRequester is FuzzClient for a client that has a retry count and waits for a
// reply. What Request returns must be what the input's REPLY frames hold.
func FuzzRequester(f *testing.F) {
	for _, seed := range brokerSeeds() {
		f.Add(seed)
	}
	listener := listen(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		input = input[:min(len(input), maxInputBytes)]
		withMock(t, listener, input, true, func(ctx context.Context, c *client.Conn) {
			_, _ = c.Subscribe(ctx, ">", func(m *client.Message) error {
				inspect(m)
				return judge(m)
			}, client.RetryCount(1), client.Ordered())
			reply, err := c.Request(ctx, "a", nil)
			want, whole, alone := replyIn(slices.Concat(input, poison))
			switch {
			case err != nil && whole && alone:
				t.Errorf("the reply is %q, and Request returns %v", want, err)
			case err == nil && (!whole || !bytes.Equal(reply.Data, want)):
				t.Errorf("Request returns %q, want %q", reply.Data, want)
			case err == nil:
				inspect(reply)
			}
		})
	})
}

// renumbered returns a stream in which the answers to firstRequest are those to a message, if that is a request.
func renumbered(stream []byte, message codec.Frame) []byte {
	var e codec.Envelope
	_, _ = e.Parse(message) // which the library has made
	_, request, isRequest := codec.ParsePrivate(e.Reply)
	stream = slices.Clone(stream)
	first := binary.LittleEndian.AppendUint64(nil, firstRequest)
	for frame := range frames(stream) {
		if t := frame.Type(); isRequest && (t == codec.TypeReply || t == codec.TypeUnanswered) && bytes.HasPrefix(frame[3:], first) {
			binary.LittleEndian.PutUint64(frame[3:], request)
		}
	}
	return stream
}

// replyIn returns the payload of the first request's reply, if the stream has a whole
// one. Alone says that only well-formed REPLY frames come before its end.
func replyIn(stream []byte) (payload []byte, whole, alone bool) {
	var joined []byte
	alone = true
	for frame := range frames(stream) {
		part, err := codec.ParseReply(frame)
		isPart := frame.Type() == codec.TypeReply && err == nil
		alone = alone && isPart && len(joined)+part.LeftBytes <= codec.MaxMessageBytes
		if !isPart || part.Request != firstRequest {
			continue
		}
		if joined = append(joined, part.Data...); part.LeftBytes == 0 {
			payload, whole = payloadOf(joined)
			break
		}
	}
	return payload, whole, alone
}

func payloadOf(joined []byte) ([]byte, bool) {
	e, body, err := parseReply(joined)
	if err != nil {
		return nil, false
	}
	if e.Compression == codec.Uncompressed {
		return body[e.PayloadOffset():], true
	}
	plain := make([]byte, e.PlainBytes)
	return plain, e.Compression.Decompress(plain, body[e.PayloadOffset():]) == nil
}
