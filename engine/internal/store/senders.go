package store

import (
	"math"
	"slices"
	"sort"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gannetmq/gannet/codec"
)

// Past one of these limits, the client that has been silent longest is forgotten.
const (
	maxSenders  = 200_000
	maxReceipts = 1 << 20
)

// Receipt says that consecutive messages of a client are stored, under IDs that count up.
type Receipt struct {
	Sequence, ID uint64
	Count        uint32
	// Duplicate says that the ID is that of an earlier message with the same key.
	Duplicate bool
}

func (r *Receipt) end() uint64 { return r.Sequence + uint64(r.Count) }

// takes lengthens a receipt by another, if that continues it.
func (r *Receipt) takes(next Receipt) bool {
	if r.end() != next.Sequence || r.ID+uint64(r.Count) != next.ID || r.Duplicate || next.Duplicate {
		return false
	}
	r.Count += next.Count
	return true
}

// sender is what a client may still send again. A refused message leaves a gap.
type sender struct {
	floor    uint64
	receipts []Receipt // by sequence
}

// senders remembers clients by their instance.
type senders struct {
	*simplelru.LRU[codec.Instance, *sender]
	receipts int
}

func newSenders() senders {
	lru, _ := simplelru.NewLRU[codec.Instance, *sender](math.MaxInt, nil) // the size is valid
	return senders{LRU: lru}
}

// sendersOf returns where the sender of a sequence number is remembered, and as what. Each lane of a link is one.
func (s *State) sendersOf(instance codec.Instance, sequence uint64) (*senders, codec.Instance) {
	lane, _ := codec.Lane(sequence)
	if lane == 0 || instance == (codec.Instance{}) {
		return &s.senders, instance
	}
	instance[0] ^= byte(lane)
	return &s.links, instance
}

// open returns a sender, or nil if it has no instance.
func (t *senders) open(instance codec.Instance, floor uint64) *sender {
	if instance == (codec.Instance{}) {
		return nil
	}
	from, ok := t.Get(instance)
	if !ok {
		from = new(sender)
		t.Add(instance, from)
	}
	if len(from.receipts) > codec.MaxUnconfirmed { // as when a link cannot read its first message
		floor = max(floor, from.receipts[codec.MaxUnconfirmed/8].Sequence)
	}
	from.floor = max(from.floor, floor)
	old := from.search(from.floor)
	from.receipts, t.receipts = slices.Delete(from.receipts, 0, old), t.receipts-old
	return from
}

func (t *senders) add(from *sender, r Receipt) {
	if from == nil {
		return
	}
	if at := from.search(r.Sequence); at == 0 || !from.receipts[at-1].takes(r) {
		from.receipts = slices.Insert(from.receipts, at, r)
		t.receipts++
	}
}

func (t *senders) trim() {
	for t.Len() > maxSenders || t.receipts > maxReceipts {
		_, oldest, _ := t.RemoveOldest()
		t.receipts -= len(oldest.receipts)
	}
}

// search returns the first receipt that reaches beyond a sequence number.
func (s *sender) search(sequence uint64) int {
	if n := len(s.receipts); n == 0 || s.receipts[n-1].end() <= sequence {
		return n
	}
	return sort.Search(len(s.receipts), func(i int) bool { return s.receipts[i].end() > sequence })
}

func (s *sender) recall(sequence uint64) (r Receipt, known bool) {
	if s == nil {
		return r, false
	}
	if sequence < s.floor {
		// A link whose store has been put back to an earlier state must hear of them again.
		if lane, _ := codec.Lane(sequence); lane > 0 {
			r = Receipt{Sequence: sequence, Count: 1, Duplicate: true}
		}
		return r, true
	}
	at := s.search(sequence)
	if at == len(s.receipts) || s.receipts[at].Sequence > sequence {
		return r, false
	}
	r = s.receipts[at]
	return Receipt{sequence, r.ID + sequence - r.Sequence, 1, r.Duplicate}, true
}

// Recall returns the receipt of a client's message, or one with no Count.
func (s *State) Recall(instance codec.Instance, sequence uint64) Receipt {
	senders, instance := s.sendersOf(instance, sequence)
	from, _ := senders.Peek(instance)
	r, _ := from.recall(sequence)
	return r
}
