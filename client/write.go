package client

import "runtime"

const (
	// writeBytes is the size of a write under load.
	writeBytes = 128 << 10
	// maxOutBytes is how much may gather during one write, credit allowing.
	maxOutBytes = 1 << 20
)

// write is the writer goroutine. It writes at once when it is idle, and what is
// published during one write goes out together in the next.
func (c *Conn) write(l *link) {
	var batch []byte
	for {
		c.mu.Lock()
		if l == c.link {
			c.sendAcks()
		}
		c.backlog.pump(l)
		batch, l.out = l.out, batch[:0]
		broken := l.broken != nil
		l.writerIdle = len(batch) == 0 && !broken
		c.waiters.wake()
		c.mu.Unlock()

		switch {
		case broken:
			return
		case len(batch) == 0:
			<-l.wakeWriter
			if c.roused.Load() > 0 { // they are about to publish again, and can share this write and its fsync
				runtime.Gosched()
			}
		default:
			if _, err := l.socket.Write(batch); err != nil {
				// The reader ends the link, once it has read what the broker still sent.
				return
			}
		}
	}
}
