package engine

import (
	"cmp"
	"sync/atomic"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/queue"
)

// maxVias is how many links an inlet remembers.
const maxVias = 1024

// inlet is the receiving end of a hop. It takes all that comes, whoever is jammed, and
// neither shapes it, copies it for links, nor sends it on to a third node.
type inlet struct {
	hop
	// publishers has a conn without a socket for each that the other node has introduced.
	publishers map[uint32]*conn
	vias       map[string]*link
	next       passage
	unfinished codec.Reassembler[arriving]

	news    news
	hasNews atomic.Bool
	// lastBefore is the last interest that is older than it.
	lastBefore uint32
	// asked is the sync that the last PING stands for.
	asked            uint64
	pingedAt         queue.Time
	pinging, pingDue bool
	// answered says that a PING has been. It is set under the lock of the nodes.
	answered bool
}

// passage is where a message is from, and whom it is for.
type passage struct {
	codec.Origin
	source *conn
	via    *link
}

// arriving is a split message that is not whole yet.
type arriving struct {
	passage
	frame    *queue.Buffer
	body     partBody
	deadline queue.Time
}

func (a *arriving) release(l *loop) {
	l.readMeter.Release(a.frame)
	l.unfinishedMeter.Release(a.body.First)
}

func newInlet(h hop) *inlet {
	in := &inlet{hop: h, publishers: map[uint32]*conn{}, vias: map[string]*link{}}
	in.conn.inlet = in
	return in
}

func (in *inlet) hear(frame codec.Frame) (err error) {
	if frame.Type().IsMessage() {
		return in.message(frame)
	}
	switch frame.Type() {
	case codec.TypeOrigin:
		in.next.Origin, err = codec.ParseOrigin(frame)
		in.next.source = in.publishers[in.next.Connection]
		return err
	case codec.TypePacket:
		return in.packet(frame)
	case codec.TypeAbort:
		aborted, err := in.unfinished.Abort(frame)
		aborted.release(in.conn.loop)
		return err
	case codec.TypeVia:
		return heed(frame, codec.ParseVia, in.setVia)
	case codec.TypePublisher:
		return heed(frame, codec.ParsePublisher, in.addPublisher)
	case codec.TypeStanding:
		return heed(frame, codec.ParseStanding, in.setStanding)
	case codec.TypeLoss:
		return heed(frame, codec.ParseLoss, in.passOnLoss)
	case codec.TypeSetback:
		return heed(frame, codec.ParseSetback, in.passOnSetback)
	case codec.TypeOK:
		return heed(frame, codec.ParseOK, in.synced)
	}
	return in.hearOther(frame)
}

func (in *inlet) setVia(v codec.Via) {
	if in.next.via = in.vias[string(v.Source)]; in.next.via != nil || v.Source == nil {
		return
	}
	if len(in.vias) == maxVias {
		clear(in.vias)
	}
	in.next.via = &link{Source: string(v.Source)}
	in.vias[in.next.via.Source] = in.next.via
}

var errUnfit = codec.Errorf(codec.CodeProtocol, "a node has sent a message that it should have refused, or has not said whose it is")

// message adds one to the loop's run, or begins a split one.
func (in *inlet) message(frame codec.Frame) error {
	l, source := in.conn.loop, in.next.source
	var e codec.Envelope
	offset := frame.Bare()
	if offset == 0 {
		body, err := e.Parse(frame)
		if err != nil {
			return err
		}
		if offset = len(frame) - len(body); e.AlsoBytes > 0 || e.Check(codec.MaxPayloadBytes) != nil || !e.Split && e.CheckBody(body) != nil {
			return errUnfit
		}
	}
	if source == nil || !frame.Class().Streams() {
		return errUnfit
	}
	if e.Split {
		l.gathering.dispatch()
		return in.beginSplit(&e, frame)
	}
	found, err := l.matchesOf(source, frame.Address())
	if err != nil {
		return errUnfit
	}
	if frame.Address().IsPrivate() { // which is a run of its own
		l.gathering.dispatch()
		defer l.gathering.dispatch()
	}
	if l.gathering.add(source, frame, offset, l.deadline(&e), found); e.HeaderBytes > 0 {
		l.gathering.head = nil // the next body needs checking too
	}
	return nil
}

// matchesOf keeps private addresses out of the cache.
func (l *loop) matchesOf(source *conn, address codec.Address) (matches, error) {
	if address.IsPrivate() {
		return matches{}, nil
	}
	return l.routes.Lookup(source.namespace, address)
}

func (in *inlet) beginSplit(e *codec.Envelope, frame codec.Frame) error {
	u, err := in.unfinished.Begin(e)
	if l := in.conn.loop; err == nil {
		u.Kept = arriving{passage: in.next, frame: l.readMeter.Copy(frame), deadline: l.deadline(e)}
		in.next.ID++
	}
	return err
}

func (in *inlet) packet(frame codec.Frame) error {
	u, data, err := in.unfinished.Add(frame)
	if err != nil {
		return err
	}
	l := in.conn.loop
	if u.Kept.body.add(l, data, u.BodyBytes); !u.Whole() {
		return nil
	}
	whole := in.unfinished.End(u)
	defer whole.release(l)
	return in.deliverSplit(&whole)
}

func (in *inlet) deliverSplit(a *arriving) error {
	var e codec.Envelope
	l, body := in.conn.loop, queue.NewCursor(a.body.First)
	_, _ = e.Parse(a.frame.B) // as it did when the message began
	l.scratch = body.Append(l.scratch[:0], e.PayloadOffset())
	found, err := l.matchesOf(a.source, e.Address)
	if cmp.Or(err, e.CheckBody(l.scratch)) != nil {
		return errUnfit
	}
	whole := a.body.handTo(l, &l.outboxMeter)
	d := delivery{Run: queue.SplitRun(&l.outboxMeter, &e, whole, a.deadline), source: a.source, hasOriginal: len(e.Original) > 0, overflow: found.Overflow()}
	buckets := l.pushBuckets(found.Buckets)
	in.deliver(&d, &a.passage, buckets)
	l.popBuckets(buckets)
	l.outboxMeter.Release(d.Buffer)
	return nil
}

// deliver offers messages to the subscription that they were sent for, or else to those of some buckets.
func (in *inlet) deliver(d *delivery, p *passage, buckets []*bucket) {
	l, first := in.conn.loop, codec.Frame(d.Frames)
	if d.id, p.ID = p.ID, p.ID+uint64(d.Count); d.hasOriginal {
		d.via = p.via
	}
	switch {
	case first.Address().IsPrivate():
		d.via = viaPrivate
		l.offerTo(l.ownPrivate(d.source, first), d)
	case p.Subscription == 0:
		l.dispatchHere(d, buckets)
	default:
		if s := l.findInterest(p.Subscription); s != nil && !s.takesReplies() && s.conn.namespace == d.source.namespace {
			l.offerTo(s, d)
		} else {
			l.stats.Offered += uint64(d.Count)
			in.conn.lose(&l.drops.Gone, d.Class, uint64(d.Count))
		}
	}
}

// ownPrivate returns the subscription at this node that has a message's private address, or nil.
func (l *loop) ownPrivate(source *conn, frame codec.Frame) *subscription {
	key, request, _ := codec.ParsePrivate(frame.Address().Subject())
	if s := l.holderOf(source.namespace, key, request, frame.Address(), frame.Original()); s != nil && s.conn.outlet == nil {
		return s
	}
	return nil
}

// dispatchHere is dispatchToAll without other nodes, and without teams, whose turns the publisher's node has dealt out.
func (l *loop) dispatchHere(d *delivery, buckets []*bucket) {
	l.dispatches++
	d.forNode = true
	for _, b := range buckets {
		switch {
		case b.Gateway != nil || b.Loop == route.Declared || b.Loop == route.Anywhere:
		case b.Loop == l.index:
			offerToBucket(d, b)
		default:
			l.handOver(b.Loop, d, b, nil)
		}
	}
}

func (in *inlet) tick() {
	if !in.pinging && in.conn.loop.now-in.pingedAt >= hopKeepalive {
		in.pingDue = true
		in.hasNews.Store(true)
	}
	in.conn.markDirty()
}

func (in *inlet) release() {
	for _, u := range in.unfinished.All() {
		u.Kept.release(in.conn.loop)
	}
	for _, c := range in.publishers {
		in.removePublisher(c)
	}
	if in.leave(); in.isCutOff() {
		in.reportBreak()
	}
	in.releaseHop()
}
