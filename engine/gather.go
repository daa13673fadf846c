package engine

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// gathering is the run that a loop is putting together from the frames of a read.
// Messages that follow each other and go the same way are dispatched as one, so
// that the work for each receiver is done once for all of them.
type gathering struct {
	delivery
	buckets       []*bucket
	linked, toAny bool
	// head is the last frame from its type up to its body. A frame with the
	// same head needs no parsing, checking or routing.
	head []byte
}

// add adds a checked message, which directly follows the last one added unless
// dispatch was called in between.
func (g *gathering) add(source *conn, frame codec.Frame, bodyOffset int, deadline queue.Time, found matches) {
	if g.Count > 0 && g.overflow == found.Overflow() && g.Class == frame.Class() && g.Deadline == deadline && g.hasOriginal == frame.HasOriginal() && g.toAny == frame.ToAny() && slices.Equal(g.buckets, found.Buckets) {
		g.Frames, g.mixed = g.Frames[:len(g.Frames)+len(frame)], true
	} else {
		// Dispatch may look up routes, after which found.Buckets is no longer good.
		old := len(g.buckets)
		g.buckets = append(g.buckets, found.Buckets...)
		g.dispatchTo(g.buckets[:old])
		g.buckets = g.buckets[:copy(g.buckets, g.buckets[old:])]
		g.source, g.Frames, g.Class, g.Deadline, g.hasOriginal = source, frame, frame.Class(), deadline, frame.HasOriginal()
		g.overflow, g.linked, g.toAny = found.Overflow(), found.Linked(), frame.ToAny()
	}
	g.Count++
	g.largestBody = max(g.largestBody, len(frame)-bodyOffset)
	g.head = frame.Head(bodyOffset)
}

// takeRepeats adds the leading frames of data that have the head of the last
// one, and returns their length.
func (g *gathering) takeRepeats(data []byte) int {
	length, count, largestBody := codec.Repeats(data, g.head, g.source.largestPayload())
	g.extend(length, count, largestBody)
	return length
}

// extend adds the frames that directly follow the last one, and go its way.
func (g *gathering) extend(length, count, largestBody int) {
	g.Frames = g.Frames[:len(g.Frames)+length]
	g.Count += int32(count)
	g.largestBody = max(g.largestBody, largestBody)
}

// dispatch sends the run on its way, if there is one.
func (g *gathering) dispatch() { g.dispatchTo(g.buckets) }

func (g *gathering) dispatchTo(buckets []*bucket) {
	if g.Count == 0 {
		return
	}
	l := g.source.loop
	if in := g.source.inlet; in != nil {
		in.deliver(&g.delivery, &in.next, buckets)
	} else if g.toAny {
		l.deal(&g.delivery, buckets)
	} else {
		g.id = l.newMessages(g.Count)
		if l.dispatchToAll(&g.delivery, buckets); g.linked {
			l.crossLinks(&g.delivery, buckets, false)
		}
	}
	l.outboxMeter.Release(g.Buffer)
	g.delivery, g.head = delivery{}, nil
}
