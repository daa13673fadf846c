package engine

import (
	"errors"
	"reflect"
	"time"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// MQTT has no credit. In its place the kernel is given little to hold, and is not
// read while the broker would have to hold too much.
const (
	// unsentBytes is how much may wait in a socket before it takes no more.
	unsentBytes = 16 << 10
	// A write is of about a burst, which grows while the socket takes it whole.
	leastBurstBytes = 4 << 10
	// cloggedBytes of answers that a client has not read stop the reading of its socket. It is above one for each packet identifier.
	cloggedBytes = 512 << 10
	// longestRetryPause is the most between two tries of a full socket, if the loop has turns.
	longestRetryPause = 5 * time.Millisecond
)

// shortStream writes past gnet, which would allocate for a full socket, and would undo listen.
type shortStream struct {
	tcpStream
	conn *conn
	// backlog is what the socket has not taken, at triedAt.
	backlog    *queue.Buffer
	triedAt    queue.Time
	burstBytes int32
	// deaf says that the socket is not being read.
	deaf bool
}

func (s *shortStream) open(c *conn, socket gnet.Conn) stream {
	*s = shortStream{tcpStream: tcpStream{socket}, conn: c, burstBytes: leastBurstBytes}
	_ = unix.SetsockoptInt(socket.Fd(), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes) // if it fails, the peer has left
	return s
}

// largestBurst keeps the backlogs of all connections, which nothing can cut back, to a part of the budget.
func (l *loop) largestBurst() int {
	return min(max(l.config.BudgetBytes/8/int(max(l.broker.connections.Load(), 1)), leastBurstBytes), writeBytes)
}

// isLarge reports whether a payload is too much to be written at once.
func (s *shortStream) isLarge(bytes int) bool {
	return bytes > max(int(s.burstBytes), codec.MaxPacketBytes)
}

func (s *shortStream) write(data []byte) {
	if s.backlog == nil {
		n := s.try(data)
		if n == len(data) {
			s.burstBytes = int32(min(max(int(s.burstBytes), 2*n), s.conn.loop.largestBurst()))
			return
		}
		data, s.burstBytes = data[n:], max(s.burstBytes/4, leastBurstBytes)
	}
	s.backlog = s.conn.loop.outboxMeter.Grow(s.backlog, s.unsent()+len(data))
	s.backlog.B = append(s.backlog.B, data...)
}

// try returns how much is done with. After a failure that is all: the peer has left,
// which the loop learns once it has read all that came before.
func (s *shortStream) try(data []byte) int {
	c, now := s.conn, s.conn.loop.now
	n, err := unix.Write(s.socket.Fd(), data)
	switch s.triedAt = now; {
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
		return 0
	case err != nil:
		return len(data)
	}
	if client := c.client.Load(); client != nil {
		client.Read(0, now)
	}
	c.lastRead = now
	return n
}

// retry writes the backlog, the more seldom the longer the socket has been full.
func (s *shortStream) retry() {
	c, l := s.conn, s.conn.loop
	if s.backlog == nil || l.now-s.triedAt <= min((l.now-c.lastRead)/8, longestRetryPause) {
		return
	}
	if s.backlog.B = s.backlog.B[s.try(s.backlog.B):]; len(s.backlog.B) == 0 {
		if s.dropBacklog(); s.deaf {
			c.oweCredit()
		}
	}
}

func (s *shortStream) dropBacklog() {
	s.conn.loop.outboxMeter.Release(s.backlog)
	s.backlog = nil
}

func (s *shortStream) unsent() int { return s.backlog.Len() }

// listen has the socket read, or not. gnet has no call for that, so its poller is told directly.
func (s *shortStream) listen(on bool) {
	if s.deaf == on {
		s.deaf = !on
		_ = pollForInput(s.conn.loop.pollerFd, s.socket.Fd(), on) // which both are open
	}
}

// pollerOf returns the descriptor of the epoll or kqueue behind a loop of gnet's.
func pollerOf(l gnet.EventLoop) int {
	return int(reflect.ValueOf(l).Elem().FieldByName("poller").Elem().FieldByName("fd").Int())
}
