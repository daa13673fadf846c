package datagram

import (
	"io"

	"github.com/gannetmq/gannet/queue"
)

const (
	// A sender keeps within this many numbers, and bytes, of the first that has
	// not arrived. That bounds what either end holds.
	maxSpan      = 2048
	maxSpanBytes = 4 << 20

	// A batch is what Linux can send in one call.
	maxBatchDatagrams = 64
	maxBatchBytes     = 65_000
)

// Batch is the memory that a Session builds datagrams in. Sessions that take turns can share one.
type Batch struct {
	datagrams [maxBatchBytes]byte
	remains   [MaxBytes]byte
}

// Session is one end of a connection: frames in and datagrams out, and the
// reverse. It is for one goroutine at a time. While idle it owns no buffer.
type Session struct {
	secret Secret
	size   int
	// window is how many datagrams the peer may have on their way.
	window int

	packer   packer
	sender   sender
	receiver receiver
}

// NewSession returns either end of the session that a login agreed on.
func NewSession(secret Secret, datagramBytes int) *Session {
	first := count(secret)
	s := &Session{secret: secret, size: datagramBytes, window: FirstWindow}
	s.sender = sender{path: newPath(datagramBytes), first: first, serial: first}
	s.receiver = receiver{next: first, end: first, latest: first - 1, latestGapless: first - 1}
	return s
}

func (s *Session) span() int { return min(maxSpan, maxSpanBytes/s.size) }

// SetWindow sets how many datagrams the peer may have on their way. It should
// be what the socket can hold while nobody reads it.
func (s *Session) SetWindow(datagrams int) { s.window = min(datagrams, s.span()) }

// Held returns about how many bytes it takes to keep the datagrams that have come behind a gap.
func (s *Session) Held() int { return len(s.receiver.held) * s.size }

// SetFrugal sets whether no more than a first window is kept behind a gap. The rest then counts as lost.
func (s *Session) SetFrugal(frugal bool) { s.receiver.frugal = frugal }

// Write adds to the stream. It takes all; the caller bounds that by Unsent.
func (s *Session) Write(frames []byte) {
	if len(frames) > 0 {
		s.packer.write(frames)
	}
}

// Unsent returns how many bytes of the stream wait for room on the path.
func (s *Session) Unsent() int {
	if !s.packer.ready() {
		return 0
	}
	return len(s.packer.backlog)
}

// Deadline returns when Send must be called if nothing happens first. It is 0
// once all that was sent has arrived.
func (s *Session) Deadline() queue.Time { return s.sender.deadline() }

// Release gives back the session's memory, and ends its use.
func (s *Session) Release() {
	s.packer.release()
	s.sender.release()
	s.receiver.release()
}

// Receive takes in a datagram, and appends to dst the whole frames that it lets
// through. One without the secret does nothing. An error ends the session, and
// is io.EOF if the peer has closed it.
func (s *Session) Receive(dst, datagram []byte, now queue.Time) (_ []byte, err error) {
	kind, secret := Label(datagram)
	switch {
	case secret != s.secret || kind < KindData:
		return dst, nil
	case kind == KindClose:
		return dst, io.EOF
	case kind > KindClose, len(datagram) > s.size, len(datagram) < labelBytes+reportBytes, kind == KindData && len(datagram) < dataHeaderBytes:
		return dst, malformed("is too long, too short or of an unknown kind")
	}
	r := &s.receiver
	r.out = dst
	report, rest := parseReport(datagram[labelBytes:]), datagram[labelBytes+reportBytes:]
	if kind == KindReceipt {
		err = s.sender.hear(report, rest, now)
	} else if err = s.sender.hear(report, nil, now); err == nil {
		err = r.receive(count(le.Uint32(rest)), count(le.Uint32(rest[4:])), rest[8:], s.span())
	}
	r.raiseLimit(report.limit)
	dst, r.out = r.out, nil
	return dst, err
}

// Send returns the next datagrams to send, back to back. All but the last have
// the session's size. Call it until it returns none: after Write, after Receive
// and at the Deadline.
func (s *Session) Send(b *Batch, now queue.Time) []byte {
	dst := b.datagrams[:0]
	if s.receiver.owesReceipt {
		return s.appendReceipt(dst)
	}
	for range min(maxBatchDatagrams, maxBatchBytes/s.size) {
		start := len(dst)
		if dst = s.appendData(dst, b, now); len(dst) < start+s.size {
			break
		}
	}
	if len(dst) == 0 && s.receiver.owesReport {
		return s.appendReceipt(dst)
	}
	return dst
}

// appendData appends a DATA datagram, if one is due.
func (s *Session) appendData(dst []byte, b *Batch, now queue.Time) []byte {
	start := len(dst)
	i := s.sender.relaunch(now)
	switch {
	case i >= 0:
		dst = append(dst[:start+dataHeaderBytes], s.sender.flights[i].remains.B...)
	case s.canLaunch():
		var remains []byte
		dst, remains = s.packer.fill(dst[:start+dataHeaderBytes], start+s.size, b.remains[:0])
		bytes := len(dst) - start
		if s.packer.ready() { // as it may be padded
			bytes = s.size
		}
		if i = s.sender.launch(remains, bytes, now); s.canLaunch() {
			dst = appendZeros(dst, start+s.size-len(dst)) // so that the next can leave in the same call
		}
	default:
		return dst
	}
	header := s.appendReport(dst[:start], KindData, s.receiver.latestGapless)
	le.AppendUint32(le.AppendUint32(header, uint32(s.sender.first)+uint32(i)), uint32(s.sender.flights[i].last.serial))
	return dst
}

func (s *Session) canLaunch() bool {
	return s.sender.hasRoom() && len(s.sender.flights) < s.span() && s.packer.ready()
}

func (s *Session) appendReceipt(dst []byte) []byte {
	r := &s.receiver
	r.owesReceipt = false
	return r.appendArrivals(s.appendReport(dst, KindReceipt, r.latest))
}

func (s *Session) appendReport(dst []byte, kind Kind, latest count) []byte {
	s.receiver.owesReport = false
	return report{s.receiver.next, latest, s.window, s.packer.limit}.append(appendLabel(dst, kind, s.secret))
}
