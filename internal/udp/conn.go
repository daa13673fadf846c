package udp

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
)

const (
	// maxUnreadBytes is how much may wait for Read before the socket is left to fill.
	maxUnreadBytes = 4 << 20
	// doubtTime is how long the broker has to answer once the system has reported
	// a failure. Such a report overtakes the broker's last datagrams, and anyone can forge one.
	doubtTime = 250 * time.Millisecond
	// farewells is how often a CLOSE is sent, as nothing tells whether it arrives.
	farewells = 2
)

// conn is a client's end of a session. Its goroutine reads the socket whether or
// not anyone calls Read, because a Write needs the broker's reports.
type conn struct {
	socket *socket
	secret datagram.Secret
	size   int
	epoch  time.Time

	mu      sync.Mutex
	changed sync.Cond
	session *datagram.Session
	route   route
	batch   datagram.Batch
	// unreported counts the datagrams that have come since the last send.
	unreported int
	// timer calls send at alarm, unless that is 0.
	timer *time.Timer
	alarm time.Duration

	// frames is the incoming stream, of which Read has had readBytes.
	frames    []byte
	readBytes int

	readDeadline, writeDeadline time.Time
	// doubt is the failure that the system has reported since the broker was last heard.
	doubt error
	ended error
}

func newConn(s *socket, secret datagram.Secret, size int) *conn {
	c := &conn{socket: s, secret: secret, size: size, epoch: time.Now(), session: datagram.NewSession(secret, size)}
	c.changed.L = &c.mu
	c.session.SetWindow(s.capacity(size))
	c.route = s.newRoute(func(datagrams, control []byte) error {
		_, _, err := s.WriteMsgUDP(datagrams, control, nil)
		return err
	}, nil)
	c.timer = time.AfterFunc(time.Hour, c.ring)
	go c.listen()
	return c
}

// listen is the connection's goroutine.
func (c *conn) listen() {
	for ended := false; !ended; {
		b, err := c.socket.read()
		c.mu.Lock()
		switch {
		case c.ended != nil:
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.end(c.doubt)
		case err != nil:
			c.suspect(err)
		default:
			c.receive(b)
		}
		for len(c.frames)-c.readBytes > maxUnreadBytes && c.ended == nil {
			c.changed.Wait()
		}
		ended = c.ended != nil
		c.mu.Unlock()
	}
}

func (c *conn) receive(b batch) {
	if _, secret := datagram.Label(b.data); secret == c.secret && c.doubt != nil {
		c.doubt = nil
		_ = c.socket.SetReadDeadline(time.Time{})
	}
	if 2*c.readBytes >= len(c.frames) {
		c.frames, c.readBytes = append(c.frames[:0], c.frames[c.readBytes:]...), 0
	}
	now := time.Since(c.epoch)
	for d := range slices.Chunk(b.data, b.size) {
		var err error
		if c.frames, err = c.session.Receive(c.frames, d, now); err != nil {
			c.end(err)
			return
		}
		c.unreported++
	}
	if c.unreported < datagram.FirstWindow && c.socket.hasMore() { // one report does for those too
		c.changed.Broadcast()
	} else {
		c.send()
	}
}

// send sends all that is due, and wakes whoever waits.
func (c *conn) send() {
	now := time.Since(c.epoch)
	c.unreported = 0
	for datagrams := c.session.Send(&c.batch, now); len(datagrams) > 0; datagrams = c.session.Send(&c.batch, now) {
		if err := c.route.send(datagrams, c.size); err != nil {
			c.suspect(err)
		}
	}
	if deadline := c.session.Deadline(); deadline != 0 && (c.alarm == 0 || deadline < c.alarm) {
		c.alarm = deadline
		c.timer.Reset(deadline - now)
	}
	c.changed.Broadcast()
}

func (c *conn) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alarm = 0; c.ended == nil {
		c.send()
	}
}

// suspect takes in a failure of the socket. It counts only while the broker owes an answer.
func (c *conn) suspect(err error) {
	if c.doubt == nil && c.session.Deadline() != 0 {
		c.doubt = cause(err)
		_ = c.socket.SetReadDeadline(time.Now().Add(doubtTime))
	}
}

// end tells the broker, and gives up all but what Read has yet to return.
func (c *conn) end(reason error) {
	if c.ended != nil {
		return
	}
	c.ended = reason
	for range farewells {
		_ = c.route.send(datagram.AppendClose(nil, c.secret), c.size)
	}
	_ = c.socket.Close()
	c.timer.Stop()
	c.session.Release()
	c.changed.Broadcast()
}
