package relay

import (
	"maps"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// orderKind is that of a record from a front to a back.
type orderKind uint8

const (
	// These three have the ID of a client, and no partition.
	meetOrder orderKind = iota
	progressOrder
	forgetOrder
	// These two have that of a member.
	interestOrder
	leaveOrder
	// These are for one partition. A request has the ID of a member, or 0.
	attachOrder
	requestOrder
	proposeOrder
)

// identity is a courier.Identity whose user is only named.
type identity struct {
	courier.Identity
	user string
	// resolved says that a back has found the user's Session.
	resolved bool
}

func (id *identity) code(c *coder) {
	c.number(&id.Connection)
	c.instance(&id.Instance)
	c.text(&id.Namespace.Group, &id.Namespace.Product, &id.user)
	c.number(&id.PacketBytes)
	c.flags(&id.MQTT)
	c.number(&id.Born)
}

// interest is a subscription as every back knows it. Only the last four flags change.
type interest struct {
	client  uint64
	pattern codec.Address
	terms   codec.Terms
	// since is the least ID of the messages that are published while it exists.
	since              uint64
	guarded, isSession bool
	// routed says that messages find it, deferring that it takes no claims, and mute that it cannot acknowledge.
	routed, deferring, mute, paused bool
}

func (in *interest) code(c *coder) {
	t := &in.terms
	c.number(&in.client, &in.since, &t.From)
	c.blob(&in.pattern)
	c.flags(&in.guarded, &in.isSession, &in.routed, &in.deferring, &in.mute, &in.paused, &t.Shared, &t.Peek, &t.Retained, &t.Tail, &t.Ordered, &t.Retries)
	c.text(&t.Durable)
	c.number(&t.Expiry)
	c.number(&t.LeastPrefetch, &t.MostPrefetch, &t.RetryCount)
	c.require(len(in.pattern) > 1 && len(codec.NextAddress(in.pattern)) == len(in.pattern))
}

// leaving is how a member ends.
type leaving struct {
	inGoodOrder bool
	courier.Closing
}

// lost is for one whose node can no longer be heard.
var lost = leaving{Closing: courier.Closing{Lost: true}}

func (l *leaving) code(c *coder) {
	c.flags(&l.inGoodOrder, &l.Ends, &l.Lost, &l.SeesToWill)
	c.number(&l.Expiry)
}

// places has, by priority, the number that follows the last claim that a member has had of a partition.
type places [codec.MaxPriority + 1]uint64

// attachment begins a front's stay with a leader.
type attachment struct {
	term   uint64
	tenure uint32
	// floor is the last that an earlier leader has told of, and places is by member.
	floor  uint64
	places map[uint64]*places
}

func (a *attachment) code(c *coder) {
	c.number(&a.term, &a.floor)
	c.number(&a.tenure)
	members := slices.Collect(maps.Keys(a.places))
	if n := c.length(len(members)); c.reading {
		members, a.places = make([]uint64, n), map[uint64]*places{}
	}
	for i := 0; i < len(members) && !c.bad; i++ {
		if c.number(&members[i]); c.reading {
			a.places[members[i]] = new(places)
		}
		for priority := range len(places{}) {
			c.number(&a.places[members[i]][priority])
		}
	}
}

// request is one that names its client by ID. Its numbers are the partition's own.
type request struct {
	client uint64
	courier.Request
}

func (r *request) code(c *coder) {
	c.number(&r.client, &r.Span.From, &r.Span.To, &r.Position)
	c.number(&r.Kind)
	c.number(&r.Verdict)
	c.number(&r.Fate)
	c.number(&r.Token)
	c.number(&r.Delay)
	c.number(&r.Priority, &r.Count)
	c.require(r.Priority >= 0 && r.Priority <= codec.MaxPriority)
	if c.document(&r.Details); r.Details != nil {
		c.numbers(&r.Among)
	}
}

// numbers is a set, or nil.
func (c *coder) numbers(v **queue.Set) {
	var encoded []byte
	if *v != nil {
		encoded = (*v).Append(nil)
	}
	if c.blob(&encoded); c.reading && len(encoded) > 0 {
		s, _, err := queue.ParseSet(encoded)
		*v = &s
		c.require(err == nil)
	}
}

// proposal reads one whose Space and User are borrowed.
func (c *coder) proposal(p *partition.Proposal) {
	c.blob(&p.Space)
	c.blob(&p.User)
	c.instance(&p.Instance)
	c.number(&p.UserLimit, &p.SpaceLimit)
	c.number(&p.Sender)
	c.number(&p.Next, &p.Floor, &p.Alias)
	c.flags(&p.Heard, &p.Keyed, &p.Clears, &p.IsCopy)
	c.number(&p.Count, &p.Subjects, &p.Bytes, &p.SessionBytes, &p.Copies, &p.CopyBytes, &p.Source, &p.TailBytes)
	c.number(&p.TTL)
	c.failure(&p.Denial)
	c.chain(&p.Messages, p.Bytes-p.TailBytes)
	c.chain(&p.Notes, p.Notes.Len())
	c.chain(&p.Offsets, p.Offsets.Len())
	c.chain(&p.Terms, p.Terms.Len())
}
