package partition

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

const (
	// At the mark the store logs an event, and cleans up to come down to the goal.
	markPercent = 80
	goalPercent = 70
	// stepFiles bounds how long one removal keeps the partition locked.
	stepFiles = 16
	// diskReliefBytes is what the store gives up at a time when the disk is full.
	diskReliefBytes = 32 << 20
)

// measure is a way to make room. The oldest messages go first.
type measure struct {
	cause store.Cause
	// spares says that a message stays while any subscription waits for it.
	spares bool
	// percent is how little of a file must stay for it to be worth rewriting.
	percent int64
	// upTo is the highest priority that it evicts.
	upTo codec.Eviction
}

var (
	cleanUp     = measure{cause: store.Cleaned, spares: true, percent: 50}
	cleanUpHard = measure{cause: store.Cleaned, spares: true, percent: 90}
	dropClaims  = measure{cause: store.Cleaned, percent: 90}
)

func (p *Partition) usedNow() int64 {
	p.Lock()
	defer p.Unlock()
	return p.used()
}

// passesMark reports whether the store is at the mark, and logs it when that is news.
func (p *Partition) passesMark() bool {
	used, limit := p.usedNow(), p.limitBytes.Load()
	passes := used >= limit/100*markPercent
	if passes && !p.warned.Swap(true) {
		p.config.Logger.Warn("the store is 80% full; cleaning up messages that are owed to nobody", "bytes", p.bytes(), "limit", limit)
	} else if used < limit/2 {
		p.warned.Store(false)
	}
	return passes
}

func (p *Partition) keepBelowMark() error {
	if !p.passesMark() {
		return nil
	}
	return p.shrink(cleanUp, p.excess(p.limitBytes.Load()/100*goalPercent))
}

// recoverDisk ends the refusals of a full disk, at the cost of history if need be.
func (p *Partition) recoverDisk() (err error) {
	if p.diskFull.Load() != nil {
		p.reserve()
	}
	if p.diskFull.Load() != nil {
		err = p.shrink(cleanUp, diskReliefBytes)
		p.reserve()
	}
	return err
}

// makeRoom takes ever harsher measures until some bytes fit, and returns the room that there is then.
func (p *Partition) makeRoom(needed int64) int64 {
	p.tidying.Lock()
	defer p.tidying.Unlock()
	p.passesMark()
	limit, most := p.limitBytes.Load(), p.ceiling()-needed
	// A measure goes further than it must, so that it is not due again with the next message.
	shrinkIfFull := func(m measure, goal int64) {
		if p.usedNow() > most && !p.janitor.failing {
			p.noteTidying(p.shrink(m, p.excess(goal)))
		}
	}
	if !p.janitor.failing {
		p.noteTidying(p.recoverDisk())
	}
	shrinkIfFull(cleanUpHard, min(most, limit/100*goalPercent))
	p.awaitOthers(needed, p.othersCanClean)
	for _, m := range harshMeasures(p.config.Evict) {
		shrinkIfFull(m, most-p.headroom()/2)
	}
	p.awaitOthers(needed, func() bool { return p.config.Evict })
	return p.ceiling() - p.usedNow()
}

func harshMeasures(evict bool) []measure {
	measures := []measure{dropClaims}
	for priority := codec.EvictionLow; evict && priority <= codec.EvictionHigh; priority++ {
		measures = append(measures, measure{cause: store.Evicted, percent: 90, upTo: priority})
	}
	return measures
}

// excess returns this partition's part of what the store has above a goal.
func (p *Partition) excess(goal int64) int64 {
	p.Lock()
	defer p.Unlock()
	used := p.used()
	return int64(float64(used-goal) * (float64(p.ownUsed()) / float64(max(used, 1))))
}

func (p *Partition) ownUsedNow() int64 {
	p.Lock()
	defer p.Unlock()
	return p.ownUsed()
}

// shrink applies a measure until the partition has some bytes less, or the measure does no more. A follower can only compact.
func (p *Partition) shrink(m measure, bytes int64) error {
	before := p.ownUsedNow()
	for goal := before - bytes; before > goal; {
		removed, err := p.remove(m, goal)
		if err != nil {
			return err
		}
		p.Lock()
		found := p.survey(m.percent)
		p.Unlock()
		if found.gain >= max(p.segmentBytes/8, p.checkpointCost()/8) {
			if err := p.compact(m.percent); err != nil {
				return err
			}
		}
		after := p.ownUsedNow()
		if !removed && after >= before {
			break
		}
		before = after
	}
	return nil
}

// remove removes what a measure allows, until compacting would reach a goal.
func (p *Partition) remove(m measure, goal int64) (removed bool, err error) {
	victims := p.victims
	if m.cause == store.Evicted {
		victims = p.evictees
	}
	for from := uint64(0); ; {
		p.Lock()
		spans, next := []codec.Span(nil), from
		if excess := p.ownUsed() - p.survey(m.percent).gain - goal; excess > 0 && p.audience != nil {
			spans, next = victims(m, from, excess)
		}
		if len(spans) > 0 {
			p.Note(store.AppendRemove(nil, m.cause, time.Now().UnixMilli(), spans))
		}
		p.Unlock()
		if next == from {
			return removed, nil
		}
		if from = next; len(spans) == 0 {
			continue
		}
		if err := p.commit(nil); err != nil {
			return removed, err
		}
		removed = true
	}
}

// victims returns the oldest messages from a number on that a measure may clean up,
// enough to free some bytes, and the number to go on from. The caller holds the lock.
func (p *Partition) victims(m measure, from uint64, bytes int64) (spans []codec.Span, next uint64) {
	var (
		files  int
		claims []*queue.Set
	)
	if m.spares {
		claims = p.audience.Claims()
	}
	for _, f := range p.State.Files() {
		size, stays := p.volume.Size(f.Name), f.OwedBytes()
		if f.Live == 0 || f.Span().To <= from || stays == f.LiveBytes() && stays > 0 || stays*100 >= size*m.percent {
			continue
		}
		var allowed queue.Set
		allowed.Add(f.Span())
		for i := 0; i < len(claims) && allowed.Len() > 0; i++ {
			for span := range claims[i].Spans(f.Span()) {
				allowed.Remove(span)
			}
		}
		before := len(spans)
		spans = p.appendVictims(spans, &allowed)
		if from = f.Span().To; len(spans) == before {
			continue
		}
		if files, bytes = files+1, bytes-(size-stays); files == stepFiles || bytes <= 0 {
			break
		}
	}
	return spans, from
}

func (p *Partition) appendVictims(spans []codec.Span, allowed *queue.Set) []codec.Span {
	for span := range allowed.Spans(queue.Everything) {
		for row := range p.State.Rows(span) {
			if !row.Owed() { // the rest of the span is sorted out when the note is applied
				spans = append(spans, span)
				break
			}
		}
	}
	return spans
}
