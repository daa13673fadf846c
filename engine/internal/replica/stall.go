package replica

import (
	"net"
	"time"
)

const (
	// stallTime is how long either end of a transfer waits for the other. The receiver reads nothing while it fsyncs a file.
	stallTime = time.Minute
	// The verdict may take a second more for each so many bytes, which the receiver has to verify.
	verifiedBytesPerSecond = 4 << 20
)

// watchedConn gives a transfer up that makes no progress. A node whose disk hangs still has a pulse, so nothing else would.
// If a deadline cannot be set, the read or write fails too.
type watchedConn struct {
	conn      net.Conn
	sentBytes int64
}

func (w *watchedConn) Read(p []byte) (int, error) {
	_ = w.conn.SetReadDeadline(time.Now().Add(stallTime))
	return w.conn.Read(p)
}

func (w *watchedConn) Write(p []byte) (int, error) {
	_ = w.conn.SetWriteDeadline(time.Now().Add(stallTime))
	w.sentBytes += int64(len(p))
	return w.conn.Write(p)
}

// allowForVerdict sets the deadline for reading from the connection itself.
func (w *watchedConn) allowForVerdict() {
	_ = w.conn.SetReadDeadline(time.Now().Add(stallTime + time.Duration(w.sentBytes/verifiedBytesPerSecond)*time.Second))
}
