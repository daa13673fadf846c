package rawmqtt

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/gorilla/websocket"
)

// A webSocket makes one frame of each write.
type webSocket struct {
	*websocket.Conn
	message io.Reader // that is being read, if any
	writing sync.Mutex
}

func dialWebSocket(ctx context.Context, through *net.Dialer, address string) (stream, error) {
	dialer := websocket.Dialer{
		NetDialContext: through.DialContext, Subprotocols: []string{"mqtt"},
		ReadBufferSize: mostReadBytes, WriteBufferSize: 2 * batchBytes,
	}
	conn, _, err := dialer.DialContext(ctx, "ws://"+address+"/mqtt", nil) // NATS needs this path
	if err != nil {
		return nil, err
	}
	return &webSocket{Conn: conn}, nil
}

func (w *webSocket) Read(into []byte) (n int, err error) {
	if w.message == nil {
		if _, w.message, err = w.NextReader(); err != nil {
			return 0, err
		}
	}
	if n, err = w.message.Read(into); errors.Is(err, io.EOF) {
		w.message, err = nil, nil
	}
	return n, err
}

func (w *webSocket) Write(data []byte) (int, error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	if err := w.WriteMessage(websocket.BinaryMessage, data); err != nil {
		return 0, err
	}
	return len(data), nil
}
