package partition

import (
	"errors"

	"github.com/gannetmq/gannet/codec"
)

// A link has many messages on their way when one is refused. So that they stay in
// order, the later ones of its lane are refused too, until that one comes again.

// maxGaps bounds the memory for links that never come back.
const maxGaps = 1 << 16

// gaps has the first refusal of each such lane. The proposing lock guards it.
type gaps map[laneKey]gap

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

// behind returns the refusal of a proposal that would overtake a refused one.
func (g gaps) behind(p *Proposal) error {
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

// note takes in a proposal's refusal, if it has one that the link will try to get past.
func (g gaps) note(p *Proposal) {
	key := laneOf(p)
	if p.refusal == nil || key.lane == 0 || key.lane > codec.MaxPriority || errors.Is(p.refusal, codec.CodeTooLarge) || errors.Is(p.refusal, codec.CodeForbidden) {
		return
	}
	if len(g) >= maxGaps {
		clear(g)
	}
	first, found := g[key]
	if !found || p.Next < first.From {
		first.From, first.refusal = p.Next, p.refusal
	}
	first.To = max(first.To, p.Next+uint64(p.Count))
	g[key] = first
}
