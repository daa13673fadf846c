package relay

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

var errMalformed = errors.New("the fields of a relayed record do not fit together")

// coder writes fields or reads them, so that each layout is given once. A number is a uvarint,
// and a blob its length and its bytes. After a bad field it reads zeros.
type coder struct {
	data         []byte
	reading, bad bool
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func (c *coder) require(ok bool) bool {
	if !ok && c.reading {
		c.data, c.bad = nil, true
	}
	return !c.bad
}

func (c *coder) number[T integer](values ...*T) {
	for _, v := range values {
		if !c.reading {
			c.data = binary.AppendUvarint(c.data, uint64(*v))
		} else if got, n := binary.Uvarint(c.data); c.require(n > 0) {
			*v, c.data = T(got), c.data[n:]
		}
	}
}

func (c *coder) flags(values ...*bool) {
	var all uint64
	for i, v := range values {
		if *v && !c.reading {
			all |= 1 << i
		}
	}
	if c.number(&all); c.reading {
		for i, v := range values {
			*v = all&(1<<i) != 0
		}
	}
}

// length is that of a list, each of whose items takes a byte or more.
func (c *coder) length(n int) int {
	if c.number(&n); !c.require(n >= 0 && n <= len(c.data)) {
		return 0
	}
	return n
}

// blob reads one that is borrowed.
func (c *coder) blob[T ~[]byte](v *T) {
	if n := c.length(len(*v)); c.reading {
		*v, c.data = T(c.data[:n:n]), c.data[n:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func (c *coder) text(values ...*string) {
	for _, v := range values {
		b := []byte(*v)
		if c.blob(&b); c.reading {
			*v = string(b)
		}
	}
}

func (c *coder) instance(v *codec.Instance) {
	if !c.reading {
		c.data = append(c.data, v[:]...)
	} else if c.require(len(c.data) >= len(v)) {
		c.data = c.data[copy(v[:], c.data):]
	}
}

// chain is so many bytes of one. It reads them into a buffer that the caller releases, or nil if there are none.
func (c *coder) chain(v **queue.Buffer, bytes int) {
	switch bytes = c.length(bytes); {
	case bytes == 0:
	case c.reading:
		*v, c.data = queue.Copy(c.data[:bytes]), c.data[bytes:]
	default:
		cursor := queue.NewCursor(*v)
		c.data = cursor.Append(c.data, bytes)
	}
}

// failure is a *codec.Error, or nil.
func (c *coder) failure(v *error) {
	var e codec.Error
	if *v != nil {
		e = *codec.Coded(*v)
	}
	if c.number(&e.Code); e.Code != 0 {
		if c.text(&e.Cause); c.reading {
			*v = new(e)
		}
	}
}

// document is JSON, or nil. It is for what is rare.
func (c *coder) document[T any](v **T) {
	var text []byte
	if *v != nil {
		text, _ = json.Marshal(*v) // which has nothing that JSON lacks
	}
	if c.blob(&text); c.reading && len(text) > 0 {
		*v = new(T)
		c.require(json.Unmarshal(text, *v) == nil)
	}
}

// head starts each record. What the ID is of depends on the kind.
type head[K orderKind | newsKind] struct {
	kind      K
	partition int
	id        uint64
}

func (h *head[K]) code(c *coder, partitions int) {
	c.number(&h.kind)
	c.number(&h.partition)
	c.number(&h.id)
	c.require(h.partition >= 0 && h.partition < partitions)
}

// keptBytes is the most that a buffer keeps from one use to the next.
const keptBytes = 4 << 20

// outlet gathers the records of one front for a link, or for it.
type outlet struct {
	coder
	link *link
	loop byte
}

func (o *outlet) begin[K orderKind | newsKind](kind K, partition int, id uint64) *coder {
	h := head[K]{kind, partition, id}
	h.code(&o.coder, partition+1)
	return &o.coder
}

func (o *outlet) flush() {
	if len(o.data) > 0 {
		o.link.send(o.loop, o.data)
		if o.data = o.data[:0]; cap(o.data) > keptBytes {
			o.data = nil
		}
	}
}
