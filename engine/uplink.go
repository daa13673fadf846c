package engine

import (
	"cmp"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/queue"
)

// An uplink is a link's connection to another broker. Here it is a subscriber like any
// other, with an outbox and a durable. There it is a publisher, since messages and credit
// are the same frames both ways. It is sent nothing else that a subscriber would be.

const (
	uplinkKeepalive    = 2 * time.Second
	uplinkSubscription = 1
)

// errUsurped is for a message below the link's floor at the other broker, which this one cannot have raised so far.
var errUsurped = codec.Errorf(codec.CodeConflict, "the other broker has had later messages under this link's identity, as from a copy of this data directory")

type uplink struct {
	*remote
	// ready is closed once it gets messages, and ended once it no longer does, for the cause.
	ready, ended chan struct{}
	cause        error

	// sequence is what the other broker assumes of the next persistent message.
	sequence codec.Sequence
	// unanswered counts those that were sent.
	unanswered int
	// closing says that no more are sent, and usurped that this is for errUsurped.
	closing, usurped bool
	pingedAt         queue.Time
	numbers          []byte
}

// admitUplink is admit for a socket on which the other broker has sent WELCOME.
func (c *conn) admitUplink() {
	l, u := c.loop, c.uplink
	c.lastRead, c.window = l.now, queue.NewWindow(l.now)
	c.session, c.instance = catalog.LinkSession(), u.hello.Instance
	c.state, c.grant, c.keepalive, c.packetBytes = open, c.session.Grant(), u.hello.Keepalive, u.hello.PacketBytes
	c.namespace = l.broker.table.Open(u.space)
	c.sendCredit() // by which the other broker measures the round trip

	request := codec.Subscribe{Token: 1, Subscription: uplinkSubscription, Pattern: codec.AppendSubject(nil, ">")}
	if u.stores {
		request.Terms = courier.LinkTerms
	}
	if l.refusing {
		c.fail(errShutDown)
	} else {
		c.addSubscription(&request)
	}
}

// answered takes the place of OK and ERROR.
func (u *uplink) answered(c *conn, token uint32, refusal error) {
	switch {
	case token == 0:
	case refusal != nil:
		c.fail(refusal)
	default:
		close(u.ready)
	}
}

// hear handles a frame from the other broker. It returns only errors that are fatal.
func (c *conn) hear(frame codec.Frame) (err error) {
	switch u := c.uplink; frame.Type() {
	case codec.TypeOK, codec.TypeNodes: // a link keeps to the addresses that it was given
	case codec.TypeOrdered: // its outbox goes by priority
	case codec.TypeCredit:
		if !u.closing {
			return c.credit(frame)
		}
	case codec.TypeClosing:
		c.stopSending()
	case codec.TypePace:
		pace, err := codec.ParsePace(frame)
		if c.jam == nil {
			c.beginJam()
		}
		c.jam.HoldBack(int(min(pace.Priority, codec.MaxPriority)))
		c.markDirty()
		return err
	case codec.TypeConfirm:
		confirm, err := codec.ParseConfirm(frame)
		if err != nil {
			return err
		}
		if _, number := codec.Lane(confirm.Sequence); confirm.Duplicate && u.isOfThisRun(number) {
			c.stopSending()
			u.usurped = true
		} else if err := c.farAnswer(confirm.Sequence, confirm.Count, nil); err != nil {
			return err
		}
		return u.countAnswers(confirm.Count)
	case codec.TypeRefuse:
		refuse, err := codec.ParseRefuse(frame)
		if err != nil {
			return err
		}
		return cmp.Or(c.farAnswer(refuse.Sequence, refuse.Count, refuse.Failure), u.countAnswers(refuse.Count))
	case codec.TypeError:
		_, failure, err := codec.ParseError(frame)
		if err != nil || failure.Code.Fatal() {
			return cmp.Or(err, error(failure))
		}
		c.loseAtFar(1, failure)
	case codec.TypeMore:
		return c.keep().more.Add(frame)
	case codec.TypeRules:
		writes, err := codec.ParseRules(frame, &c.keep().more)
		if err != nil {
			return err
		}
		return u.checkRules(writes)
	default:
		return codec.Errorf(codec.CodeProtocol, "a broker may not send a frame of type 0x%02x here", uint8(frame.Type()))
	}
	return nil
}

// isOfThisRun reports whether the number was given out since this broker began to lead its partition.
func (u *uplink) isOfThisRun(number uint64) bool {
	first := u.broker.links.firstNumbers[u.partition].Load()
	return first != 0 && number >= first
}

func (c *conn) stopSending() {
	c.uplink.closing, c.allowance = true, queue.Allowance{Sent: c.allowance.Sent}
}

// countAnswers returns errUsurped only when nothing is on its way that another identity would send again.
func (u *uplink) countAnswers(count uint32) error {
	if u.unanswered -= int(count); u.usurped && u.unanswered <= 0 {
		return errUsurped
	}
	return nil
}

// farAnswer takes in what the other broker says of persistent messages. The refusal may be nil.
func (c *conn) farAnswer(sequence uint64, count uint32, refusal *codec.Error) error {
	u, con := c.uplink, c.subscriptions[uplinkSubscription].consumerIfAny()
	_, number := codec.Lane(sequence)
	span := codec.Span{From: codec.InPartition(u.partition, number), To: codec.InPartition(u.partition, number+uint64(count))}
	switch {
	case con == nil || count == 0 || count > codec.MaxPrefetch:
		return codec.Errorf(codec.CodeProtocol, "the other broker has answered messages that were not sent")
	case refusal == nil:
		u.setRefusal(nil)
	case refusal.Code == codec.CodeTooLarge || refusal.Code == codec.CodeForbidden:
		c.loseAtFar(count, refusal)
	default:
		if !u.closing {
			u.setRefusal(refusal)
		}
		con.Refused(span)
		return nil
	}
	c.keep().acks++
	u.numbers = codec.AppendSpan(u.numbers[:0], span)
	return c.asClient().Acknowledge(con, codec.Ack{Verdict: codec.Handled, Numbers: u.numbers})
}

func (c *conn) loseAtFar(count uint32, refusal *codec.Error) {
	if c.uplink.traffic.Lost.Add(uint64(count)); c.mayLog() {
		c.uplink.log.Warn("the other broker has refused messages of a link, which are lost", "error", refusal)
	}
}

// appendSequence appends a SEQUENCE frame if the other broker cannot tell the numbers of the next messages, or the floor has risen.
func (u *uplink) appendSequence(dst []byte, lane int, label *courier.Label, count int32) []byte {
	_, number := codec.PartitionOf(label.Number)
	if next := (codec.Sequence{Next: codec.InLane(lane, number), Floor: codec.InLane(lane, label.Floor)}); next != u.sequence {
		dst, u.sequence = next.Append(dst), next
	}
	u.sequence.Next += uint64(count)
	return dst
}

// appendForFar appends messages that have waited, with what is left of their TTL.
func (c *conn) appendForFar(dst []byte, e *entry, frames []byte, count int32) []byte {
	if e.Class.Persistent() {
		dst = c.uplink.appendSequence(dst, e.Class.Priority(), &e.Tag.label, count)
	}
	if dst = append(dst, frames...); e.Deadline != 0 {
		codec.SetTTLs(dst[len(dst)-len(frames):], e.Deadline-c.loop.now)
	}
	return dst
}

func (c *conn) keepUplinkAlive() {
	if u, now := c.uplink, c.loop.now; now-u.pingedAt >= c.keepalive {
		u.pingedAt = now
		c.put(codec.Ping{Token: 1}.Append(c.reserveControl()))
	}
}
