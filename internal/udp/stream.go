package udp

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// A conn as a net.Conn.

// Read returns what has arrived, and after that why the session has ended.
func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.readBytes == len(c.frames) {
		if err := c.wait(c.readDeadline); err != nil {
			return 0, err
		}
	}
	if len(c.frames)-c.readBytes > maxUnreadBytes {
		c.changed.Broadcast()
	}
	n := copy(p, c.frames[c.readBytes:])
	c.readBytes += n
	return n, nil
}

// Write returns once all whole frames have left. It leaves the news of the broker's
// CLOSE to Read, for as long as that has frames to return.
func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.ended, io.EOF) && c.readBytes < len(c.frames) {
		return len(p), nil
	} else if c.ended != nil {
		return 0, c.ended
	}
	c.session.Write(p)
	for c.send(); c.session.Unsent() > 0; {
		if err := c.wait(c.writeDeadline); err != nil {
			return len(p), err // which still leave, if the session lasts
		}
	}
	return len(p), nil
}

// wait waits for a change, or says why it will not.
func (c *conn) wait(deadline time.Time) error {
	if c.ended != nil {
		return c.ended
	}
	if !deadline.IsZero() {
		if time.Until(deadline) <= 0 {
			return os.ErrDeadlineExceeded
		}
		defer time.AfterFunc(time.Until(deadline), func() { _ = c.change(func() {}) }).Stop()
	}
	c.changed.Wait()
	return nil
}

// change calls f under the lock, and wakes whoever waits.
func (c *conn) change(f func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	c.changed.Broadcast()
	return nil
}

// Close ends the session at once. What has not arrived by then is not sent again.
func (c *conn) Close() error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(doubtTime)) // a write that waits for the socket holds the lock
	return c.change(func() { c.end(net.ErrClosed) })
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.change(func() { c.readDeadline, c.writeDeadline = t, t })
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.change(func() { c.readDeadline = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.change(func() { c.writeDeadline = t }) }
func (c *conn) LocalAddr() net.Addr                { return c.socket.LocalAddr() }
func (c *conn) RemoteAddr() net.Addr               { return c.socket.RemoteAddr() }
