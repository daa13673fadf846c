package partition

import (
	"errors"

	"github.com/gannetmq/gannet/codec"
)

// A link has many messages on their way when one is refused. So that they stay in
// order, the later ones of its lane are refused too, until that one comes again.

// maxGaps bounds the memory for links that never come back.
const maxGaps = 1 << 16

// Gaps has the first refusal of each such lane.
type Gaps map[laneKey]gap

type laneKey struct {
	instance codec.Instance
	lane     int
}

type gap struct {
	// The refused messages are among these numbers. The floor tells which of them have been settled since.
	codec.Span
	refusal error
}

func laneOf(p *Proposal) laneKey {
	lane, _ := codec.Lane(p.Next)
	return laneKey{p.Instance, lane}
}

// Behind returns the refusal of a proposal that would overtake a refused one.
func (g Gaps) Behind(p *Proposal) error {
	if len(g) == 0 || p.Denial != nil {
		return nil
	}
	first, found := g[laneOf(p)]
	if found && p.Floor < first.To && max(first.From, p.Floor) < p.Next {
		return first.refusal
	}
	delete(g, laneOf(p))
	return nil
}

// Note takes in a proposal's refusal, if that is one which the link will try to get past.
func (g Gaps) Note(p *Proposal, refusal error) {
	key := laneOf(p)
	if refusal == nil || key.lane == 0 || key.lane > codec.MaxPriority || errors.Is(refusal, codec.CodeTooLarge) || errors.Is(refusal, codec.CodeForbidden) {
		return
	}
	if len(g) >= maxGaps {
		clear(g)
	}
	first, found := g[key]
	if !found || p.Next < first.From {
		first.From, first.refusal = p.Next, refusal
	}
	first.To = max(first.To, p.SequenceAt(p.Count-1)+1)
	g[key] = first
}
