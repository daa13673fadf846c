package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/queue"
)

// maxAsked is how many of a connection's requests may wait for the store.
const maxAsked = 1 << 21

var errNoStore = codec.Errorf(codec.CodeUnsupported, "this broker has no store, which persistent messages need")

// custody is what a connection has once it deals in persistent messages, makes requests, or administers.
type custody struct {
	// sequence is for the next one that it publishes.
	sequence codec.Sequence
	// proposed says that it has published one since it last got credit.
	proposed  bool
	adoptions adoptions
	asker     *asker
	watched   map[*subscription]*watch

	// stored is what the peer assumes of the next one that it receives, and
	// position where the last ended among the bytes sent.
	stored   codec.Stored
	position uint64

	// Of its ACK frames, settled have taken effect, and the peer has been told of told.
	acks, settled, told uint64
	// While marked, it is told only once the outbox has passed the mark.
	mark   queue.Mark
	marked bool
	// asked counts the other requests that the courier has yet to answer.
	asked int

	// managing counts the requests that the catalog has yet to answer.
	managing int
	// lists has when it last asked for the first page of each.
	lists map[codec.Operation]time.Time
	// more is the start of the next ADMIN frame, and tooLong says that it was not kept.
	more    codec.More
	tooLong bool
	// backup is the last that it has begun.
	backup *backupRun
}

func (c *conn) keep() *custody {
	if c.custody == nil {
		c.custody = new(custody)
	}
	return c.custody
}

// asClient returns the connection as the courier knows it. Any goroutine may call it.
func (c *conn) asClient() *courier.Client {
	if c.client.Load() == nil {
		id := courier.Identity{Connection: c.id, Instance: c.instance, Namespace: c.namespace.Name(), PacketBytes: c.packetBytes, Session: c.session, MQTT: c.mqtt != nil}
		if b := c.loop.broker; b.isNode() {
			if id.Born = b.wallTime(c.welcomedAt).UnixNano(); c.uplink != nil {
				id.Only = &c.uplink.partition
			}
		}
		c.client.CompareAndSwap(nil, c.loop.port.NewClient((*peer)(c), id))
	}
	return c.client.Load()
}

// ask returns the client for a request that the courier answers.
func (c *conn) ask() *courier.Client {
	if c.keep().asked++; c.custody.asked > maxAsked {
		c.fail(codec.Errorf(codec.CodeProtocol, "more than %d requests wait for the store", maxAsked))
	}
	return c.asClient()
}

// forget is the connection's last word to the store.
func (c *conn) forget() {
	if client := c.client.Load(); client != nil {
		client.Forget()
	}
}

// awaitsStore reports whether something that the peer has sent has yet to take effect there.
func (c *conn) awaitsStore() bool {
	return c.custody != nil && (c.custody.asked > 0 || c.custody.acks > c.custody.settled)
}

// answerInTurn answers OK once all earlier requests have taken effect.
func (c *conn) answerInTurn(token uint32) {
	if k := c.custody; k != nil && k.adoptions.concluded < k.adoptions.count {
		c.holdPing(token)
	} else if c.awaitsStore() {
		c.ask().Barrier(token)
	} else {
		c.answer(token, nil)
	}
}

func (c *conn) acknowledge(frame codec.Frame) error {
	ack, err := codec.ParseAck(frame)
	if err != nil {
		return err
	}
	s := c.subscriptions[ack.Subscription]
	c.keep().noteVerdict(s, ack)
	if c.custody.acks++; c.loop.port == nil {
		(*peer)(c).Settled(c.custody.acks, false)
		return nil
	}
	var con *courier.Consumer
	if s != nil {
		con = (*subscriber)(s).Consumer()
	}
	return c.asClient().Acknowledge(con, ack)
}

// tellSettled is part of each flush.
func (c *conn) tellSettled() {
	k := c.custody
	if k.marked = k.marked && c.jam != nil && !c.jam.Passed(k.mark); k.told < k.settled && !k.marked {
		k.told = k.settled
		c.put(codec.Settled{Acks: k.told}.Append(c.reserveControl()))
	}
}

// peer is a connection as the courier sees it.
type peer conn

func (p *peer) Confirm(confirm codec.Confirm) {
	c := (*conn)(p)
	if c.mqtt == nil || confirm.ID != 0 { // or else it is for notes alone
		c.loop.stats.Published += uint64(confirm.Count)
	}
	switch {
	case c.mqtt != nil && c.mqtt.executing != nil:
		c.mqtt.executed(nil)
	case c.state != open:
		return
	case confirm.Sequence >= firstAdopted:
		c.concludeAdopted(confirm.Sequence, confirm.Count, nil)
	case c.mqtt != nil:
		c.mqtt.conclude(confirm.Sequence, confirm.Count, nil)
	default:
		c.put(confirm.Append(c.reserveControl()))
	}
	if c.mqtt == nil {
		c.oweCredit() // in the same write, so that a publisher that waits never needs one for credit alone
	}
}

func (p *peer) Refuse(refuse codec.Refuse) {
	c := (*conn)(p)
	switch c.loop.stats.Refused += uint64(refuse.Count); {
	case c.mqtt != nil && c.mqtt.executing != nil:
		c.mqtt.executed(refuse.Failure)
	case c.state != open:
	case refuse.Sequence >= firstAdopted:
		c.concludeAdopted(refuse.Sequence, refuse.Count, refuse.Failure)
	case c.mqtt != nil:
		c.mqtt.conclude(refuse.Sequence, refuse.Count, refuse.Failure)
	case c.loop.broker.isNode() && refuse.Sequence >= codec.InLane(1, 0) && (refuse.Failure.Code == codec.CodeNoMajority || refuse.Failure.Code == codec.CodeUnknownOutcome):
		c.fail(codec.Errorf(codec.CodeTimeout, "%v", refuse.Failure)) // so that a link can try another node
	default:
		c.put(refuse.Append(c.reserve(controlBytes + len(refuse.Failure.Cause))))
	}
}

func (p *peer) Settled(acks uint64, late bool) {
	c, k := (*conn)(p), p.custody
	if k.settled = acks; late && c.jam != nil {
		k.mark, k.marked = c.jam.Mark(), true
	}
	c.markDirty()
}

func (p *peer) Answer(token uint32, items []codec.Item, refusal error) {
	p.custody.asked--
	(*conn)(p).reply(token, items, refusal)
}

func (p *peer) Warn(err error) {
	if c := (*conn)(p); codec.Coded(err).Code.Fatal() {
		c.fail(err)
	} else if c.state == open {
		c.answer(0, err)
	}
}
