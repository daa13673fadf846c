package courier

import (
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// window is the owed messages that are with a consumer and have no verdict.
type window struct {
	// unsent has those that are still on their way through the broker.
	unsent, sent queue.Set
	// flights has the sent ones in the order of the wire. A verdict only changes
	// the set, so until prune they have others too, and a number may be in several.
	flights []flight
	// pruned is how many flights the last prune left, and stale says that the set has changed since.
	pruned int
	stale  bool
	spare  queue.Set
	kept   []flight

	// progressAt is the time of the last verdict, and unsentAt that of the last sending.
	progressAt, unsentAt queue.Time
	prefetch             prefetch
	// onTrial says that it has one message, which is to stay alone.
	onTrial bool
}

// flight is messages that were sent together.
type flight struct {
	codec.Span
	// since is when their ack timeout started.
	since queue.Time
	// position is where they end among the connection's bytes.
	position uint64
	priority int
	// begun says that the consumer has begun on them, since it has judged a later
	// one that is no more urgent, or said so. Until then, any progress starts their timeout afresh.
	begun bool
}

func (w *window) len() int { return w.unsent.Len() + w.sent.Len() }

func (w *window) has(number uint64) bool { return w.sent.Contains(number) || w.unsent.Contains(number) }

func (w *window) hand(span codec.Span, now queue.Time) {
	if w.unsent.Len() == 0 {
		w.unsentAt = now
	}
	w.unsent.Add(span)
}

func (w *window) send(span codec.Span, priority int, position uint64, now queue.Time) {
	for part := range store.Parts(&w.unsent, span) {
		w.unsent.Remove(part)
		w.sent.Add(part)
		w.fly(flight{Span: part, since: now, position: position, priority: priority})
	}
	w.unsentAt = now
}

// assumeSent is for a consumer whose loop will not report any more.
func (w *window) assumeSent(now queue.Time) { w.send(queue.Everything, codec.MinPriority, 0, now) }

func (w *window) fly(f flight) {
	if w.flights = append(w.flights, f); len(w.flights) > 2*w.pruned+1024 {
		w.stale = true
		w.prune(f.since)
	}
}

// extend starts the timeout of sent messages afresh.
func (w *window) extend(span codec.Span, now queue.Time) {
	for part := range store.Parts(&w.sent, span) {
		w.stale = true
		w.fly(flight{Span: part, since: now, begun: true})
	}
}

// remove takes out sent messages, and returns how many there were.
func (w *window) remove(span codec.Span) int {
	w.stale = true
	return w.sent.Remove(span)
}

// forget takes out messages that no longer exist, and reports whether there were any.
func (w *window) forget(removed *queue.Set, now queue.Time) bool {
	before := w.len()
	w.prune(now)
	for span := range store.Common(&w.sent, removed) {
		w.remove(span)
	}
	w.sift(now, false)
	for span := range store.Common(&w.unsent, removed) {
		w.unsent.Remove(span)
	}
	return w.len() < before
}

// prune leaves each sent message in its newest flight, and none else. Those in
// front of a message that has been judged have been overtaken, and so begun, unless that is more urgent.
func (w *window) prune(now queue.Time) { w.sift(now, true) }

func (w *window) sift(now queue.Time, goneIsJudged bool) {
	if !w.stale {
		return
	}
	leastJudged := codec.MaxPriority + 1 // the lowest priority among the later ones
	for i := len(w.flights) - 1; i >= 0 && w.sent.Len() > 0; i-- {
		f, first, left := w.flights[i], len(w.kept), w.flights[i].Len()
		for part := range store.Parts(&w.sent, f.Span) {
			left -= w.sent.Remove(part)
			w.spare.Add(part)
			kept := f
			if kept.Span = part; goneIsJudged && !f.begun && (leastJudged <= f.priority || part.To < f.To && !w.sent.Contains(part.To)) {
				kept.begun, kept.since = true, now
			}
			w.kept = append(w.kept, kept)
		}
		slices.Reverse(w.kept[first:])
		if left > 0 && !f.begun {
			leastJudged = min(leastJudged, f.priority)
		}
	}
	slices.Reverse(w.kept)
	w.sent, w.spare = w.spare, w.sent
	w.flights, w.kept = w.kept, w.flights[:0]
	w.pruned, w.stale = len(w.flights), false
}
