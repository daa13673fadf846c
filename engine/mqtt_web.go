package engine

import (
	"io"

	"github.com/gannetmq/gannet/engine/internal/websocket"
)

// webStream is WebSocket on a loop, once the upgrade is done.
type webStream struct {
	stream
	loop    *loop
	decoder websocket.Decoder
	// ended is why no more frames may be sent, and io.EOF if that is in good order.
	ended error
}

// upgrade answers a client's request, and returns what has come after it.
func (b *Broker) upgrade(socket io.ReadWriter, secured bool) ([]byte, error) {
	return websocket.Policy{Origins: b.config.MQTT.Origins, NamesAreSafe: secured || b.accounts.catalog.HasUsers()}.Upgrade(socket)
}

// unwrap returns the payload among the bytes of a read.
func (s *webStream) unwrap(c *conn, data []byte) (payload []byte) {
	if s.ended != nil {
		return nil
	}
	scratch := &s.loop.mqtt
	if payload, scratch.framed, s.ended = s.decoder.Decode(data, scratch.framed[:0]); len(scratch.framed) > 0 {
		s.stream.write(scratch.framed)
		c.checkUnsent()
	}
	return payload
}

func (s *webStream) write(data []byte) {
	if scratch := &s.loop.mqtt; s.ended == nil {
		scratch.framed = websocket.AppendFrame(scratch.framed[:0], data)
		s.stream.write(scratch.framed)
	}
}

func (s *webStream) closeWrite() {
	if s.ended == nil {
		s.ended = io.EOF
		s.stream.write(websocket.AppendClose(nil))
	}
	s.stream.closeWrite()
}
