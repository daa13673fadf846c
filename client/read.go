package client

import (
	"cmp"
	"runtime"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// The read buffer starts small and doubles each time that one read fills it.
const (
	firstReadBytes   = 2 * codec.MaxFrameBytes
	largestReadBytes = 256 << 10
)

// largestBurstBytes is what quick handlers may be sent at once.
const largestBurstBytes = 4 << 20

// read reads from a link until it breaks. Control frames are handled here, and
// the rest is passed to the dispatcher in the buffer that it was read into.
// Credit bounds how many buffers that can be.
func (c *Conn) read(l *link) error {
	var meter queue.Meter
	size := firstReadBytes
	buffer, start := meter.Take(size), 0
	defer func() { meter.Release(buffer) }()
	for {
		if rest := buffer.B[start:]; !buffer.Shared() && cap(buffer.B) >= size {
			buffer.B, start = append(buffer.B[:0], rest...), 0
		} else if buffer.Room() < size/2 {
			next := meter.Take(size)
			next.B = append(next.B, rest...)
			meter.Release(buffer)
			buffer, start = next, 0
		}

		room := buffer.B[len(buffer.B):cap(buffer.B)]
		n, err := l.socket.Read(room)
		if err != nil {
			return err
		}
		if n == len(room) {
			size = min(2*size, largestReadBytes)
		}
		c.noteRead(l, n)
		buffer.B = buffer.B[:len(buffer.B)+n]
		handled, err := c.receive(l, buffer, buffer.B[start:])
		if err != nil {
			return err
		}
		start += handled
		if n >= largestReadBytes/4 {
			runtime.Gosched() // lets the dispatcher have it while it is in the cache
		}
	}
}

func (c *Conn) noteRead(l *link, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.silence = 0
	l.window.Read(bytes, largestBurstBytes)
}

// receive handles the whole frames that data starts with, and returns their length.
func (c *Conn) receive(l *link, buffer *queue.Buffer, data []byte) (handled int, err error) {
	for {
		frames := data[handled:][:codec.DataFrames(data[handled:])]
		handled += len(frames)
		control, err := codec.Next(data[handled:])
		handled += len(control)

		c.mu.Lock()
		if len(frames) > 0 {
			l.receivedBytes.Add(uint64(len(frames)))
			c.post(event{link: l, frames: frames, buffer: buffer.Retain()})
		}
		if control != nil {
			err = c.control(l, control)
		}
		c.mu.Unlock()
		if control == nil || err != nil || handled == len(data) {
			return handled, err
		}
	}
}

func (c *Conn) control(l *link, frame codec.Frame) error {
	switch frame.Type() {
	case codec.TypeCredit:
		credit, err := codec.ParseCredit(frame)
		if err == nil {
			_, err = l.allowance.Update(credit)
		}
		if !c.backlog.empty() {
			l.put(l.out) // the writer fills it
		}
		c.waiters.wake()
		return err
	case codec.TypeOK:
		ok, err := codec.ParseOK(frame)
		if err == nil {
			c.answered(l, ok.Token, nil)
		}
		return err
	case codec.TypeError:
		token, failure, err := codec.ParseError(frame)
		if err != nil || failure.Code.Fatal() {
			return cmp.Or(err, error(failure))
		}
		switch failure.Code {
		case codec.CodeDamaged, codec.CodeTopicDeleted: // which refuse nothing that was sent
			c.report(failure)
		case codec.CodeLost:
			c.answered(l, token, LostError{1})
		default:
			c.answered(l, token, failure)
		}
	case codec.TypePace:
		pace, err := codec.ParsePace(frame)
		c.setPace(l, pace)
		return err
	case codec.TypeOrdered:
		ordered, err := codec.ParseOrdered(frame)
		if err == nil {
			c.backlog.setOrdered(ordered)
		}
		return err
	case codec.TypeLoss:
		loss, err := codec.ParseLoss(frame)
		if err == nil && loss == (codec.Loss{}) {
			c.loseBetweenNodes()
		} else if s := c.subscriptions[loss.Subscription]; s != nil && err == nil {
			c.lose(Loss{s, loss.Dropped, Dropped})
			c.lose(Loss{s, loss.Expired, Expired})
		}
		return err
	case codec.TypeConfirm:
		return c.confirmed(frame)
	case codec.TypeRefuse:
		return c.refused(frame)
	case codec.TypeSettled:
		settled, err := codec.ParseSettled(frame)
		if err == nil {
			c.settle(settled.Acks)
		}
		return err
	case codec.TypeReply:
		return c.replied(l, frame)
	case codec.TypeUnanswered:
		unanswered, err := codec.ParseUnanswered(frame)
		if err == nil {
			c.concludeInquiry(c.inquiries.find(unanswered.Request), unanswered.Failure)
		}
		return err
	case codec.TypeItem:
		item, err := codec.ParseItem(frame, &l.more)
		if r := c.requests[item.Token]; r != nil && err == nil {
			r.items = append(r.items, item)
		}
		return err
	case codec.TypeChunk:
		return c.chunk(frame)
	case codec.TypeMore:
		return l.more.Add(frame)
	case codec.TypeRules:
		writes, err := codec.ParseRules(frame, &l.more)
		if err == nil {
			c.setRules(l.user, writes)
		}
		return err
	case codec.TypeEnded:
		ended, err := codec.ParseEnded(frame)
		if s := c.subscriptions[ended.Subscription]; s != nil && err == nil {
			s.endedByBroker(ended.Failure)
		}
		return err
	case codec.TypeNodes:
		return c.toldOfNodes(l, frame)
	case codec.TypeClosing:
		l.refusing = true
		c.setPace(l, codec.Pace{})
		c.waiters.wake()
	default:
		if t := frame.Type(); l.lossy && (t == codec.TypeLost || t == codec.TypeMissed) {
			return c.lostInTransit(frame)
		}
		return codec.Errorf(codec.CodeProtocol, "a broker may not send a frame of type 0x%02x here", uint8(frame.Type()))
	}
	return nil
}
