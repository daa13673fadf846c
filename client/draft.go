package client

import (
	"math"
	"sync"
	"time"

	"github.com/valyala/bytebufferpool"

	"github.com/gannetmq/gannet/codec"
)

// draft is a message being put together. That is done outside the Conn's lock,
// so compressing a large message holds up no other.
type draft struct {
	codec.Envelope
	confirm bool
	// need is as of its admission.
	need orderNeed
	// The parts of the body.
	also    []byte
	headers codec.Headers
	payload []byte

	subjects int
	packed   *bytebufferpool.ByteBuffer
}

// keptPackedBytes is the largest buffer for compression that stays with its draft.
// Larger ones go to a pool that lets go of those that are rarely needed.
const keptPackedBytes = 64 << 10

var (
	drafts = sync.Pool{New: func() any { return new(draft) }}
	packed bytebufferpool.Pool
)

func newDraft() *draft { return drafts.Get().(*draft) }

func (d *draft) release() {
	if d.packed != nil && d.packed.Len() > keptPackedBytes {
		packed.Put(d.packed)
		d.packed = nil
	}
	*d = draft{
		Envelope: codec.Envelope{Address: d.Address[:0], Original: d.Original[:0], Reply: d.Reply[:0], Key: d.Key[:0], Notify: d.Notify[:0]},
		also:     d.also[:0], headers: d.headers[:0], packed: d.packed,
	}
	drafts.Put(d)
}

// compose fills in all but the address.
func (d *draft) compose(payload []byte, options []PublishOption, maxPayloadBytes int) (err error) {
	if d.Class, _, err = classOf(options); err != nil {
		return err
	}
	for i := range options {
		if err := d.apply(&options[i]); err != nil {
			return err
		}
	}
	if d.confirm && d.Class.Mode() == codec.FireAndForget {
		return codec.Errorf(codec.CodeOutOfRange, "a fire-and-forget message cannot be confirmed")
	}
	if err := codec.CheckPayloadSize(len(payload), maxPayloadBytes); err != nil {
		return err
	}
	d.payload = payload
	if d.Compression != codec.Uncompressed {
		d.compress()
	}
	d.AlsoBytes, d.HeaderBytes = len(d.also), len(d.headers)
	d.BodyBytes = d.PayloadOffset() + len(d.payload)
	if d.Retain && d.Any || d.Class.Persistent() && d.Address.IsChannel() || d.Address.IsPrivate() && (d.Class.Persistent() || d.AlsoBytes > 0) {
		return d.Check(maxPayloadBytes) // which says why not
	}
	return nil
}

func (d *draft) apply(o *PublishOption) (err error) {
	switch o.kind {
	case anyOption:
		d.Any = true
	case confirmOption:
		d.confirm = true
	case ttlOption:
		d.TTL = time.Duration(o.number)
		return codec.CheckRange("the TTL", d.TTL, 0, codec.MaxTTL)
	case costOption:
		d.Cost = uint32(o.number)
		return codec.CheckRange("the cost", o.number, 0, math.MaxUint32)
	case compressOption:
		d.Compression = Compression(o.number)
		return codec.CheckRange("the compression", o.number, 0, int64(Zstd))
	case replyOption:
		d.Reply = append(d.Reply[:0], o.text...)
		return codec.CheckSubject(o.text)
	case keyOption:
		d.Key = append(d.Key[:0], o.text...)
		return codec.CheckRange("a key's length", len(o.text), 1, codec.MaxNameBytes)
	case holdOption:
		d.Hold = true
	case retainOption:
		d.Retain = true
	case notifyOption:
		d.Notify = append(d.Notify[:0], o.text...)
		return codec.CheckSubject(o.text)
	case headerOption:
		d.headers, err = d.headers.Add(o.text, o.value)
	case alsoOption:
		return d.addSubject(o.text)
	default: // classOf's
	}
	return err
}

// anyAddress reports whether one of the message's addresses passes a test.
func (d *draft) anyAddress(test func(codec.Address) bool) bool {
	for address := range codec.Addresses(d.also) {
		if test(address) {
			return true
		}
	}
	return test(d.Address)
}

// addSubject adds a further subject, unless the message has it already.
func (d *draft) addSubject(subject string) error {
	if err := codec.CheckSubject(subject); err != nil {
		return err
	}
	if d.anyAddress(func(a codec.Address) bool { return !a.IsChannel() && string(a.Subject()) == subject }) {
		return nil
	}
	d.also = codec.AppendSubject(d.also, subject)
	d.subjects++
	return codec.CheckRange("the number of further subjects", d.subjects, 0, codec.MaxAlsoSubjects)
}

func (d *draft) compress() {
	if d.packed == nil {
		d.packed = packed.Get()
	}
	d.packed.B = d.Compression.Compress(d.packed.B, d.payload)
	if len(d.packed.B) < len(d.payload) {
		d.PlainBytes, d.payload = len(d.payload), d.packed.B
	} else {
		d.Compression = codec.Uncompressed
	}
	// The pool learns sizes from lengths, and would otherwise find every buffer too large to keep.
	d.packed.B = d.packed.B[:cap(d.packed.B)]
}

func (d *draft) appendBody(dst []byte) []byte {
	return append(append(append(dst, d.also...), d.headers...), d.payload...)
}

// appendFrames appends the whole message: one frame, or if it is split, its packets too.
func (d *draft) appendFrames(dst []byte, packetBytes int) []byte {
	dst = d.Append(dst)
	if !d.Split {
		return d.appendBody(dst)
	}
	dst = codec.AppendPackets(dst, d.Stream, 0, d.also, packetBytes)
	dst = codec.AppendPackets(dst, d.Stream, d.AlsoBytes, d.headers, packetBytes)
	return codec.AppendPackets(dst, d.Stream, d.PayloadOffset(), d.payload, packetBytes)
}
