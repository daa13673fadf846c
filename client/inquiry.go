package client

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Request publishes a message and returns the first reply, which is the caller's.
// If nobody listens it fails at once with ErrNoListener. It does not learn that a
// listener has failed or left, so ctx should have a deadline. With Any, only one
// of the listeners is asked. A handler may call it, if the listener is on another Conn.
func (c *Conn) Request(ctx context.Context, subject string, payload []byte, options ...PublishOption) (*Message, error) {
	reply := new(Message)
	if err := c.RequestInto(ctx, reply, subject, payload, options...); err != nil {
		return nil, err
	}
	return reply, nil
}

// RequestInto is Request for a caller who has a Message to spare, such as an earlier
// reply. It uses that one's memory again, and so allocates nothing.
func (c *Conn) RequestInto(ctx context.Context, reply *Message, subject string, payload []byte, options ...PublishOption) error {
	if err := codec.CheckSubject(subject); err != nil {
		return err
	}
	if slices.ContainsFunc(options, func(o PublishOption) bool { return o.kind == replyOption }) {
		return codec.Errorf(codec.CodeOutOfRange, "a request has a reply subject of its own; publish with ReplyTo instead")
	}
	q, err := c.openInquiry(reply.memory[:0])
	if err != nil {
		return err
	}
	d := newDraft()
	d.Address, d.Reply = codec.AppendSubject(d.Address, subject), codec.AppendRequest(append(d.Reply, c.inquiries.replyTo...), q.number)
	r, err := c.publish(ctx, d, payload, options)
	signalled := false
	if err = awaitIfAny(ctx, r, err); err == nil {
		select {
		case <-q.signal:
			signalled = true
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if failure := c.closeInquiry(q, signalled, reply); !signalled || failure != nil {
		return cmp.Or(err, failure)
	}
	return reply.unpack()
}

// Reply answers a message that came from Request, or that has a ReplyTo.
func (c *Conn) Reply(ctx context.Context, request *Message, payload []byte, options ...PublishOption) error {
	e := request.envelope()
	if len(e.Reply) == 0 {
		return codec.Errorf(codec.CodeUnsupported, "message %d on %s expects no reply", request.ID(), request.Subject())
	}
	d := newDraft()
	if d.Address = append(append(d.Address, byte(len(e.Reply))), e.Reply...); d.Address.IsPrivate() && !e.Address.IsChannel() {
		d.Original = append(d.Original, e.Address...)
	}
	r, err := c.publish(ctx, d, payload, options)
	return awaitIfAny(ctx, r, err)
}

// inquiries is the calls of Request that wait. The Conn's mutex guards all but replyTo.
type inquiries struct {
	// replyTo is a reply subject, up to the request's number.
	replyTo []byte
	// all has each in the slot that its number gives.
	all, free []*inquiry
	// resting has those that have failed, oldest first. Their requests may yet be sent, and
	// would take the slot at the broker from a later one.
	resting []*inquiry
}

// inquiry is one such call, or a slot for the next.
type inquiry struct {
	number  uint64
	waiting bool
	signal  chan struct{}

	// memory has the parts of the reply so far.
	memory []byte
	origin codec.Origin
	err    error

	// While it rests, its request is at or before these.
	mark     queue.Mark
	sequence uint64
}

func (c *Conn) openInquiry(memory []byte) (*inquiry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.inquiries
	for len(in.resting) > 0 && c.backlog.Passed(in.resting[0].mark) && c.unconfirmed.floor >= in.resting[0].sequence {
		in.free, in.resting = append(in.free, in.resting[0]), in.resting[1:]
	}
	if len(in.free) == 0 {
		if len(in.all) == codec.MaxRequests {
			return nil, codec.Errorf(codec.CodeBusy, "%d requests of this connection wait for their replies", len(in.all))
		}
		q := &inquiry{number: uint64(len(in.all)), signal: make(chan struct{}, 1)}
		in.all, in.free = append(in.all, q), append(in.free, q)
	}
	q := in.free[len(in.free)-1]
	in.free = in.free[:len(in.free)-1]
	// Whoever has seen one reply subject must not be able to guess the next.
	q.number, q.waiting, q.memory = (rand.Uint64()|1)*codec.MaxRequests+q.number%codec.MaxRequests, true, memory
	return q, nil
}

// closeInquiry gives reply what has come, and returns why no more will, if that is known.
func (c *Conn) closeInquiry(q *inquiry, signalled bool, reply *Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !q.waiting {
		if c.roused.Add(-1); !signalled {
			<-q.signal
		}
	}
	err := q.err
	*reply = Message{memory: q.memory, origin: q.origin}
	q.waiting, q.memory, q.err = false, nil, nil
	if in := &c.inquiries; signalled && err == nil {
		in.free = append(in.free, q)
	} else {
		q.mark, q.sequence, in.resting = c.backlog.mark(), c.unconfirmed.next, append(in.resting, q)
	}
	return err
}

// find returns nil unless a request of that number waits.
func (in *inquiries) find(number uint64) *inquiry {
	if slot := number % codec.MaxRequests; slot < uint64(len(in.all)) && in.all[slot].number == number && in.all[slot].waiting {
		return in.all[slot]
	}
	return nil
}

func (c *Conn) concludeInquiry(q *inquiry, err error) {
	if q != nil && q.waiting {
		q.waiting, q.err = false, err
		c.roused.Add(1)
		q.signal <- struct{}{}
	}
}

func (c *Conn) failInquiries(err error) {
	for _, q := range c.inquiries.all {
		c.concludeInquiry(q, err)
	}
}

// replied takes in a REPLY frame. The reader does, as the dispatcher may be the one who waits.
func (c *Conn) replied(l *link, frame codec.Frame) error {
	w := &l.replyWindow
	if w.Consumed += uint64(len(frame)); w.Consumed >= w.DueAt() && l.broken == nil {
		w.MeasureRoundTrip(l.window.RoundTrip())
		l.put(codec.ReplyCredit(w.Grant(c.now())).Append(l.out))
	}
	part, err := codec.ParseReply(frame)
	q := c.inquiries.find(part.Request)
	if err != nil || q == nil {
		return err
	}
	if len(q.memory)+part.LeftBytes > codec.MaxMessageBytes {
		return codec.Errorf(codec.CodeProtocol, "a reply is longer than any message")
	}
	if q.memory = append(slices.Grow(q.memory, len(part.Data)+part.LeftBytes), part.Data...); part.LeftBytes == 0 {
		q.origin = codec.Origin{Connection: part.Connection, ID: part.ID}
		c.concludeInquiry(q, nil)
	}
	return nil
}

// unpack makes a reply of the parts in its memory.
func (m *Message) unpack() error {
	frame, _ := codec.Next(m.memory)
	if frame == nil || !frame.Type().IsMessage() {
		return codec.Errorf(codec.CodeMalformed, "a reply holds no message")
	}
	var e codec.Envelope
	body, err := e.Parse(frame)
	headBytes := len(frame) - len(body)
	if err = cmp.Or(err, e.CheckSize(codec.MaxPayloadBytes)); err != nil {
		return err
	}
	end := len(m.memory)
	if end != headBytes+e.BodyBytes {
		return codec.Errorf(codec.CodeMalformed, "a reply's body is not as long as its frame says")
	}
	payload := m.memory[headBytes+e.PayloadOffset():]
	if e.Compression != codec.Uncompressed {
		m.memory = slices.Grow(m.memory, e.PlainBytes)
		plain := m.memory[end : end+e.PlainBytes]
		if err := e.Compression.Decompress(plain, payload); err != nil {
			return err
		}
		payload = plain
	}
	m.head, m.headers, m.Data = m.memory[:headBytes], m.memory[headBytes+e.AlsoBytes:][:e.HeaderBytes], slices.Clip(payload)
	return nil
}
