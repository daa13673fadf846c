package client

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
	"github.com/gannetmq/gannet/queue"
)

// longestPulse is the most time between two looks at the keepalive. Each also
// has a slow handler's progress reported, so it is not taken for stalled.
const longestPulse = 500 * time.Millisecond

// link is one socket to a broker, and all that starts afresh with it. The Conn's
// mutex guards it.
type link struct {
	socket net.Conn
	server dial.Server
	// peer is the address that the server's resolved to.
	peer string
	user string
	id   uint32
	// partitions is 1 unless the broker has told of more, and nodes is the last that it has told.
	partitions, maxPayloadBytes int
	nodes                       codec.Nodes
	// seeking says that a node which serves better is being looked for.
	seeking bool
	// lossy says that its transport can lose non-persistent messages.
	lossy bool
	// firstRules came with the welcome, unless the user may publish everything.
	firstRules *codec.Filter
	more       codec.More
	// aloneAt is when the broker has surely given up the link before.
	aloneAt queue.Time
	// broken is why the link ended, or nil.
	broken error

	// out holds the frames that the writer has not taken yet.
	out        []byte
	writerIdle bool
	wakeWriter chan struct{}
	allowance  queue.Allowance
	// answered is the bytes of data that were sent before a request that the
	// broker has answered.
	answered uint64
	// streamedTo is the bytes of data up to the last that would not be sent again.
	streamedTo uint64
	// sequence is what the broker assumes of the next persistent message.
	sequence  codec.Sequence
	ackFrames uint64 // sent so far
	pace      codec.Pace
	// refusing says that the broker is shutting down.
	refusing bool
	// toldOfDenial says that a DENIED frame has been sent, which Close should see arrive.
	toldOfDenial bool

	window, replyWindow queue.Window
	// creditDue is the count of consumed bytes at which the dispatcher grants credit.
	creditDue atomic.Uint64
	// receivedBytes is the length of all data frames that have come.
	receivedBytes atomic.Uint64

	pulse              *time.Timer
	silence, sincePing time.Duration
}

// close ends the link for a reason, unless it has ended. The reader then detaches it.
func (l *link) close(reason error) {
	if l.broken == nil {
		l.broken = reason
		l.pulse.Stop()
		l.writerIdle = false
		close(l.wakeWriter)
		_ = l.socket.Close()
	}
}

// room returns how many bytes of data frames may be added to out.
func (l *link) room() int {
	if l == nil || l.refusing || l.broken != nil {
		return 0
	}
	return min(l.allowance.Room(), maxOutBytes-len(l.out))
}

// put replaces out with out plus control frames.
func (l *link) put(out []byte) {
	l.out = out
	if l.writerIdle {
		l.writerIdle = false
		l.wakeWriter <- struct{}{}
	}
}

// putData is put for data frames, which use up credit.
func (l *link) putData(out []byte) {
	l.allowance.Sent += uint64(len(out) - len(l.out))
	l.streamedTo = l.allowance.Sent
	l.put(out)
}

// unheard reports whether non-persistent messages were sent that the broker is not known to have.
func (l *link) unheard() bool { return max(l.answered, l.allowance.Consumed()) < l.streamedTo }

func (c *Conn) grant(l *link, now queue.Time) {
	if l.broken == nil {
		c.sendAcks() // credit for a message tells the broker that it has been through the handler
		l.put(l.window.Grant(now).Append(l.out))
	}
	l.creditDue.Store(l.window.DueAt())
}

func (c *Conn) pulsePeriod() time.Duration { return min(c.settings.keepalive, longestPulse) }

// beat keeps a link alive. It counts beats and not time, so a process that was
// suspended does not blame the broker for the silence.
func (c *Conn) beat(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.broken != nil {
		return
	}
	period, keepalive := c.pulsePeriod(), c.settings.keepalive
	if l.silence += period; l.silence > codec.KeepalivesMissed*keepalive {
		l.close(codec.Errorf(codec.CodeTimeout, "the broker was silent for %d keepalive intervals of %v", codec.KeepalivesMissed, keepalive))
		return
	}
	if l.sincePing += period; l.sincePing >= keepalive {
		l.sincePing = 0
		c.ping()
	}
	l.creditDue.Store(0)
	l.pulse.Reset(period)
}
