package courier

import (
	"cmp"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// maxRequests is how many of a client's requests may wait for the courier. A
// client that only answers what it was sent stays far below it.
const maxRequests = 1 << 20

var errFlood = codec.Errorf(codec.CodeProtocol, "more than %d acknowledgements and requests wait for the store", maxRequests)

// Peer is a connection. Port.Receive calls it.
type Peer interface {
	Confirm(codec.Confirm)
	Refuse(codec.Refuse)
	// Settled says how many ACK frames have taken effect. If late is set, the
	// outbox may hold a second copy of a message that they call handled.
	Settled(acks uint64, late bool)
	// Answer ends a request that has a token.
	Answer(token uint32, items []codec.Item, refusal error)
	// Warn passes on an error that answers nothing, and ends the connection if it is fatal.
	Warn(error)
}

// Identity is what never changes of a connection.
type Identity struct {
	Connection  uint32
	Instance    codec.Instance
	Namespace   route.Name
	PacketBytes int
	Session     catalog.Session
	MQTT        bool
	// In a cluster, Born is when it began, in Unix nanoseconds, and Only, unless nil, the one partition that it deals with.
	Born int64
	Only *int
}

// Client is what the courier knows of a connection.
type Client struct {
	Identity
	peer  Peer
	port  *Port
	space store.SpaceKey
	user  []byte // its stored name
	// isLink says that it leads to another broker.
	isLink bool

	// readAt is when it last said that it had consumed more, and consumed how much.
	readAt   atomic.Int64
	consumed atomic.Uint64
	requests atomic.Int32
	// awaited counts its consumers that a shutdown waits for.
	awaited atomic.Int32

	// The rest is the courier's.
	// session is the MQTT session that it has open, or nil.
	session *store.Durable
	seeking []seeking
	acks    uint64
	late    bool
	// heldBytes is, by priority, what has been read for it and not yet sent.
	heldBytes [codec.MaxPriority + 1]int
	// starved has the consumers that wait for that to fall, and relieved says that it has.
	starved  ranking[*Consumer]
	relieved bool
}

// NewClient returns the Client of a connection. Any goroutine may call it.
func (p *Port) NewClient(peer Peer, id Identity) *Client {
	return &Client{Identity: id, peer: peer, port: p, space: store.KeyOf(id.Namespace), user: []byte(id.Session.StoredName()), isLink: route.IsLinkSpace(id.Namespace)}
}

// Publish has messages stored. It fills in who they are from, but for their Instance, and any Publisher and Space that they have.
func (cl *Client) Publish(p *partition.Proposal) {
	if p.Sender = cl.Connection; p.Publisher == nil {
		p.Publisher = (*publisher)(cl)
	}
	if p.Space == nil {
		p.Space = cl.space
	}
	p.User, p.UserLimit, p.SpaceLimit = cl.user, cl.Session.Grant().Limits.StoredBytes, cl.Session.NamespaceLimits().StoredBytes
	cl.port.Propose(p)
}

// Read says that the connection has consumed more of what it was sent.
func (cl *Client) Read(consumed uint64, now queue.Time) {
	cl.readAt.Store(int64(now))
	cl.consumed.Store(consumed)
}

// Acknowledge passes on an ACK frame, whose consumer may be nil. Its error is fatal.
func (cl *Client) Acknowledge(con *Consumer, ack codec.Ack) error {
	p, before := cl.port, len(cl.port.requests)
	if con != nil {
		for span := range ack.Spans() {
			p.Ask(Request{Kind: ToJudge, Consumer: con, Span: span, Verdict: ack.Verdict, Delay: ack.Delay})
		}
	}
	p.Ask(Request{Kind: ToSettle, Client: cl, Consumer: con, Count: len(p.requests) - before + 1})
	if cl.requests.Add(int32(len(p.requests)-before)) > maxRequests {
		return errFlood
	}
	return nil
}

// Barrier answers a token once all earlier requests have taken effect.
func (cl *Client) Barrier(token uint32) {
	cl.port.Ask(Request{Kind: ToAwait, Client: cl, Token: token})
}

// Spread has the next Barrier wait until all nodes know the client's subscriptions.
func (cl *Client) Spread() { cl.port.Ask(Request{Kind: ToSpread, Client: cl}) }

// Forget is the last request, after those of all its consumers.
func (cl *Client) Forget() { cl.port.Ask(Request{Kind: ToForget, Client: cl}) }

// Busy reports whether a shutdown should wait for messages to be sent to it, or for its verdicts.
func (cl *Client) Busy() bool { return cl.port.desk.Busy(cl) }

// isYounger reports whether its connection began after another's.
func (cl *Client) isYounger(other *Client) bool {
	return cmp.Or(cmp.Compare(cl.Born, other.Born), int(int32(cl.Connection-other.Connection))) > 0
}

// tell has the client's loop call f.
func (c *Courier) tell(cl *Client, f func()) {
	c.outgoing = append(c.outgoing, dispatch{client: cl, call: f})
}

func (c *Courier) answer(cl *Client, token uint32, items []codec.Item, refusal error) {
	c.tell(cl, func() { cl.peer.Answer(token, items, refusal) })
}

// publisher is a client as the partition sees it.
type publisher Client

func (p *publisher) Confirm(confirm codec.Confirm) {
	p.port.post(&letter{client: (*Client)(p), confirm: confirm})
}

func (p *publisher) Refuse(refuse codec.Refuse) {
	p.port.post(&letter{call: func() { p.peer.Refuse(refuse) }})
}
