package relay

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// maxVerdicts is how many of a client's may wait to take effect.
const maxVerdicts = 1 << 20

var errFlood = codec.Errorf(codec.CodeProtocol, "more than %d acknowledgements wait for the store", maxVerdicts)

// judging is a client's verdicts that have yet to take effect. One ACK frame may speak of several partitions.
type judging struct {
	verdicts []verdict
	// frames counts the ACK frames, of which the client has been told that so many are settled.
	frames, told uint64
	// fresh is how many of the verdicts are of a frame that has not ended, and unsent the partitions that earlier ones wait for.
	fresh  int
	unsent set
	serial uint64
	late   bool
}

type verdict struct {
	member    *member
	partition int
	// span is of the partition's own numbers.
	span    codec.Span
	verdict codec.Verdict
	delay   time.Duration
	// had says that the member was sent all of them.
	had bool
	// frame is its ACK frame's place. Serial is 0 until it is sent.
	frame, serial uint64
}

func (f *front) judge(m *member, r *courier.Request) {
	v := verdict{member: m, partition: m.home, span: r.Span, verdict: r.Verdict, delay: r.Delay, frame: m.client.frames + 1}
	if m.progressAt = f.now; r.Span.From >= codec.FirstStreamed {
		m.client.add(v)
		return
	}
	if v.partition, v.span = locate(r.Span); !m.scope.has(v.partition) {
		return
	}
	if v.verdict != codec.Working {
		v.had = m.unjudged.Remove(r.Span) == r.Span.Len()
	}
	if v.verdict == codec.Failed || v.verdict == codec.Deferred {
		m.carried.Remove(r.Span)
	}
	if m.client.add(v); m.terms.Retries && v.partition != m.home { // which counts them
		v.partition, v.span, v.had = m.home, codec.Span{From: codec.FirstStreamed, To: codec.FirstStreamed + uint64(r.Span.Len())}, false
		m.client.add(v)
	}
	f.release(m)
}

func (j *judging) add(v verdict) { j.verdicts, j.fresh = append(j.verdicts, v), j.fresh+1 }

func (f *front) endFrame(c *client) {
	from := len(c.verdicts) - c.fresh
	if c.frames, c.fresh = c.frames+1, 0; len(c.verdicts) > maxVerdicts {
		c.Tell(func(p courier.Peer) { p.Warn(errFlood) })
	}
	f.sendVerdicts(c, from)
}

// sendVerdicts sends those from a place on that have not been, and whose member is served by a leader.
func (f *front) sendVerdicts(c *client, from int) {
	if from == 0 {
		c.unsent = 0
	}
	for i := from; i < len(c.verdicts); i++ {
		switch v := &c.verdicts[i]; {
		case v.serial != 0:
		case v.member.gone:
			f.sendOrphan(c, v)
		case f.stays[v.partition].leader == nil || !v.member.takesVerdicts(v.partition):
			c.unsent |= only(v.partition)
		default:
			c.serial++
			v.serial = c.serial
			f.ask(v.partition, c, v.member, courier.Request{Kind: courier.ToJudge, Verdict: v.verdict, Delay: v.delay, Span: v.span})
			if next := c.verdicts[i+1:]; len(next) == 0 || next[0].serial != 0 || next[0].member != v.member || next[0].partition != v.partition {
				f.ask(v.partition, c, v.member, courier.Request{Kind: courier.ToSettle, Position: c.serial})
			}
		}
	}
	f.dropVerdicts(c, from, func(v *verdict) bool { return v.member == nil })
}

// takesVerdicts is false until a join is answered. Second copies are held till then, and must be ahead of the news that they are settled.
func (m *member) takesVerdicts(partition int) bool {
	return m.join == nil || m.join.task == nil && m.join.in.has(partition)
}

// sendOrphan has a verdict take effect without its member, which has left. It then counts as settled.
func (f *front) sendOrphan(c *client, v *verdict) {
	if v.verdict == codec.Handled && v.had {
		notes := store.AppendAck(nil, c.Space(), v.member.consumer.Terms().Durable, []codec.Span{v.span})
		f.enqueue(v.partition, &pending{Proposal: partition.Proposal{Count: 1, Notes: queue.Copy(notes)}})
	}
	v.member = nil
}

// rewindVerdicts follows the loss of a partition's leader. The next one sends again all that was not handled.
func (f *front) rewindVerdicts(c *client, partition int) {
	f.dropVerdicts(c, 0, func(v *verdict) bool {
		if v.partition != partition {
			return false
		}
		if v.serial = 0; v.verdict == codec.Handled && v.had {
			v.member.carried.Add(spanIn(partition, v.span))
		}
		return v.verdict != codec.Handled || v.span.From >= codec.FirstStreamed
	})
	f.sendVerdicts(c, 0)
}

func (f *front) settled(c *client, partition int, news settlement) {
	if c.late = c.late || news.late; news.late { // a second copy must not be behind the news
		for m := range c.members {
			f.openGate(m)
		}
	}
	f.dropVerdicts(c, 0, func(v *verdict) bool { return v.partition == partition && v.serial != 0 && v.serial <= news.serial })
}

// dropVerdicts drops some from a place on, and tells the client how many of its frames have none left.
func (f *front) dropVerdicts(c *client, from int, drops func(*verdict) bool) {
	kept := c.verdicts[:from]
	for i := from; i < len(c.verdicts); i++ {
		if v := &c.verdicts[i]; !drops(v) {
			kept = append(kept, *v)
		}
	}
	clear(c.verdicts[len(kept):])
	settled := c.frames
	if c.verdicts = kept; len(kept) > 0 {
		settled = kept[0].frame - 1
	}
	if settled > c.told {
		c.TellSettled(settled, c.late)
		c.told, c.late = settled, false
	}
	f.dropIfDone(c)
}
