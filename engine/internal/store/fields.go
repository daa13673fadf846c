package store

import (
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

// Records, indexes and checkpoints are made of the same few fields: a number is
// a uvarint, a text or blob is its length and its bytes, a time is in milliseconds.

var errMalformed = errors.New("its fields do not fit together")

type writer []byte

func (w writer) number(v uint64) writer          { return binary.AppendUvarint(w, v) }
func (w writer) int(v int64) writer              { return w.number(uint64(v)) }
func (w writer) count(n int) writer              { return w.number(uint64(n)) }
func (w writer) duration(d time.Duration) writer { return w.int(d.Milliseconds()) }
func (w writer) text(s string) writer            { return append(w.count(len(s)), s...) }
func (w writer) blob(b []byte) writer            { return append(w.count(len(b)), b...) }
func (w writer) set(s *queue.Set) writer         { return s.Append(w) }

func (w writer) flag(yes bool) writer {
	if yes {
		return append(w, 1)
	}
	return append(w, 0)
}

// spans writes each as its distance from the end of the one before, and its length.
// It leaves out what no message can have, which the reader would refuse.
func (w writer) spans(spans []codec.Span) writer {
	var end uint64
	for _, s := range spans {
		if s.To = min(s.To, codec.MaxPersistentID); !s.Empty() {
			w, end = writer(binary.AppendVarint(w, int64(s.From-end))).count(s.Len()), s.To
		}
	}
	return w
}

// reader takes fields in order. After a bad one it yields zeros, so that a parser checks once.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) require(ok bool) bool {
	if !ok {
		r.rest, r.bad = nil, true
	}
	return !r.bad
}

func (r *reader) number() uint64 {
	v, n := binary.Uvarint(r.rest)
	if !r.require(n > 0) {
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) atMost(limit uint64) uint64 {
	if v := r.number(); r.require(v <= limit) {
		return v
	}
	return 0
}

func (r *reader) int() int64 { return int64(r.atMost(codec.MaxPersistentID)) }

// count reads how many things follow, each of a byte or more.
func (r *reader) count() int {
	if n := r.number(); r.require(n <= uint64(len(r.rest))) {
		return int(n)
	}
	return 0
}

func (r *reader) duration() time.Duration {
	return time.Duration(r.atMost(uint64(codec.MaxTTL.Milliseconds()))) * time.Millisecond
}

func (r *reader) take(n int) (field []byte) {
	if r.require(n <= len(r.rest)) {
		field, r.rest = r.rest[:n:n], r.rest[n:]
	}
	return field
}

func (r *reader) blob() []byte { return r.take(r.count()) }
func (r *reader) text() string { return string(r.blob()) }
func (r *reader) flag() bool   { return r.atMost(1) == 1 }

func (r *reader) set() queue.Set {
	s, rest, err := queue.ParseSet(r.rest)
	if r.rest = rest; !r.require(err == nil) {
		return queue.Set{}
	}
	return s
}

// spans yields all that is left.
func (r *reader) spans() iter.Seq[codec.Span] {
	return func(yield func(codec.Span) bool) {
		for end := uint64(0); len(r.rest) > 0; {
			zigzag := r.number()
			from := end + (zigzag>>1 ^ -(zigzag & 1))
			end = from + uint64(r.int())
			if !r.require(from < end && end <= codec.MaxPersistentID) || !yield(codec.Span{From: from, To: end}) {
				return
			}
		}
	}
}

func (r *reader) done() error {
	if !r.require(len(r.rest) == 0) {
		return errMalformed
	}
	return nil
}
