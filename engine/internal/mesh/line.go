package mesh

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
)

// A message is its length as a little-endian u32, and then its bytes.
const (
	lengthBytes = 4
	// MaxMessageBytes is above the largest entry of a log.
	MaxMessageBytes = 1 << 30
	// keptBytes is the most that a buffer keeps from one use to the next.
	keptBytes = 8 << 20
	readBytes = 32 << 10
)

var errForeign = errors.New("what came is not from a Gannet node with the same TLS settings")

// Line carries messages on a connection, both ways. It ends with that.
type Line struct {
	conn *Conn
	bell chan struct{}

	mu sync.Mutex
	// waiting is yet to be written, and writingBytes is being.
	waiting      []byte
	writingBytes int
}

// NewLine starts to write. The connection is not used in any other way from then on, but to close it.
func NewLine(c *Conn) *Line {
	l := &Line{conn: c, bell: make(chan struct{}, 1)}
	go l.write()
	return l
}

// Send has one message sent, which is a copy of the parts end to end. It never blocks, so the caller bounds the Backlog.
func (l *Line) Send(parts ...[]byte) {
	if l.conn.life.Err() != nil {
		return
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	l.mu.Lock()
	l.waiting = binary.LittleEndian.AppendUint32(slices.Grow(l.waiting, lengthBytes+size), uint32(size))
	for _, part := range parts {
		l.waiting = append(l.waiting, part...)
	}
	l.mu.Unlock()
	select {
	case l.bell <- struct{}{}:
	default:
	}
}

// Backlog returns how many bytes the socket has yet to take.
func (l *Line) Backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting) + l.writingBytes
}

func (l *Line) write() {
	defer l.conn.end()
	for writing := []byte(nil); ; {
		l.mu.Lock()
		writing, l.waiting = l.waiting, emptied(writing)
		l.writingBytes = len(writing)
		l.mu.Unlock()
		if len(writing) > 0 {
			if _, err := l.conn.Write(writing); err != nil {
				return
			}
			continue
		}
		select {
		case <-l.bell:
		case <-l.conn.Done():
			return
		}
	}
}

// Receive passes on each message, which is borrowed, until the connection or handle fails. It then closes the connection.
func (l *Line) Receive(handle func(message []byte) error) (err error) {
	defer l.conn.end()
	for in, message := bufio.NewReaderSize(l.conn, readBytes), []byte(nil); err == nil; {
		if message, err = readMessage(in, emptied(message), MaxMessageBytes); err == nil {
			err = handle(message)
		}
	}
	return err
}

// readMessage appends one to an empty buffer. It takes memory as the bytes come, not as they are announced.
func readMessage(r io.Reader, message []byte, maxBytes int) ([]byte, error) {
	message = slices.Grow(message, lengthBytes)
	if _, err := io.ReadFull(r, message[:lengthBytes]); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(message[:lengthBytes]))
	if size > maxBytes {
		return nil, errForeign
	}
	for len(message) < size {
		from, to := len(message), min(size, max(4*len(message), cap(message), readBytes))
		message = slices.Grow(message, to-from)[:to]
		if _, err := io.ReadFull(r, message[from:]); err != nil {
			return nil, err
		}
	}
	return message, nil
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}
