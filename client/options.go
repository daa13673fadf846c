package client

import (
	"time"

	"github.com/gannetmq/gannet/codec"
)

// PublishOption is an option of Publish. It is a plain value, so passing one
// allocates nothing. Of two that set the same thing, the later one counts.
type PublishOption struct {
	kind        optionKind
	number      int64
	text, value string
}

type optionKind uint8

const (
	// These fit into a message's class.
	noOption optionKind = iota
	priorityOption
	qosOption
	fireAndForgetOption
	persistentOption

	// These need an envelope.
	anyOption
	confirmOption
	ttlOption
	costOption
	replyOption
	headerOption
	alsoOption
	compressOption
	keyOption
	holdOption
	retainOption
	notifyOption
)

// Priority is 1 to 15. In a jam, larger leaves first. The default is 1.
func Priority(priority int) PublishOption {
	return PublishOption{kind: priorityOption, number: int64(priority)}
}

// QoS is 0 to 3. When a receiver's outbox is full, smaller is dropped first. At
// 3, the default, the publisher is slowed instead, if that hurts nobody else.
func QoS(qos int) PublishOption { return PublishOption{kind: qosOption, number: int64(qos)} }

// FireAndForget makes Publish never wait. If the buffer is full it returns ErrBufferFull.
func FireAndForget() PublishOption { return PublishOption{kind: fireAndForgetOption} }

// Persistent makes Publish wait until the broker has the message on disk. Durable
// subscriptions get it even if they are away.
func Persistent() PublishOption { return PublishOption{kind: persistentOption} }

// Key makes the message persistent, and has the broker discard it if this user stored
// one with the same key and subject in the last two minutes. A key has 1 to 255 bytes.
func Key(key string) PublishOption { return PublishOption{kind: keyOption, text: key} }

// Hold makes the message persistent, and if it finds no subscription, has it wait
// for the first.
func Hold() PublishOption { return PublishOption{kind: holdOption} }

// Retain makes the message persistent, and its subject's retained value, which stays until it
// is replaced or a TTL of its own ends. An empty payload removes the value. It does not go with Any.
func Retain() PublishOption { return PublishOption{kind: retainOption} }

// NotifyFailure makes the message persistent, and asks for a Notice on subject if
// it reaches nobody. The notice is held, so it waits for a subscriber.
func NotifyFailure(subject string) PublishOption {
	return PublishOption{kind: notifyOption, text: subject}
}

// Any sends the message to one matching subscription, not all. They take turns,
// and jammed ones are passed over. A persistent message waits in its subject's
// queue until one of them has handled it.
func Any() PublishOption { return PublishOption{kind: anyOption} }

// Confirm makes Publish wait until the broker has accepted the message.
func Confirm() PublishOption { return PublishOption{kind: confirmOption} }

// TTL makes the message expire: once the time is up it is not sent. The
// precision is a millisecond. 0 is never, or for a persistent message, its topic's or the broker's default.
func TTL(ttl time.Duration) PublishOption { return PublishOption{kind: ttlOption, number: int64(ttl)} }

// Cost is 0 to 4,294,967,295. The message crosses the links whose cost is 0, or at least as much.
func Cost(cost int64) PublishOption { return PublishOption{kind: costOption, number: cost} }

// ReplyTo names the subject on which an answer is expected.
func ReplyTo(subject string) PublishOption { return PublishOption{kind: replyOption, text: subject} }

// Header adds a header. Order and repeats are kept. A key has 1 to 255 bytes,
// and all headers together up to 65,535, counting three more for each.
func Header(key, value string) PublishOption {
	return PublishOption{kind: headerOption, text: key, value: value}
}

// AlsoTo publishes the message to one more subject, of up to 255. It is sent to
// the broker once, and arrives on each subject with the same ID.
func AlsoTo(subject string) PublishOption { return PublishOption{kind: alsoOption, text: subject} }

// Compression is a way to compress payloads.
type Compression = codec.Compression

// The compressions. S2 is the faster, and Zstd the smaller.
const (
	Uncompressed = codec.Uncompressed
	S2           = codec.S2
	Zstd         = codec.Zstd
)

// Compress compresses the payload on its way, unless that does not make it
// smaller. Handlers see it as it was published.
func Compress(with Compression) PublishOption {
	return PublishOption{kind: compressOption, number: int64(with)}
}

// classOf returns the class that options give, and whether they give nothing else.
func classOf(options []PublishOption) (class codec.Class, bare bool, err error) {
	mode, qos, priority := codec.NonPersistent, int64(codec.MaxQoS), int64(codec.MinPriority)
	bare = true
	persistent := false
	for i := range options {
		switch o := &options[i]; o.kind {
		case noOption:
		case priorityOption:
			priority = o.number
		case qosOption:
			qos = o.number
		case fireAndForgetOption:
			mode = codec.FireAndForget
		case persistentOption:
			persistent = true
		case keyOption, holdOption, retainOption, notifyOption:
			persistent, bare = true, false
		default:
			bare = false
		}
	}
	if persistent {
		if mode == codec.FireAndForget {
			return 0, false, codec.Errorf(codec.CodeOutOfRange, "a message cannot be both fire-and-forget and persistent")
		}
		mode = codec.Persistent
	}
	if err := codec.CheckRange("the priority", priority, codec.MinPriority, codec.MaxPriority); err != nil {
		return 0, false, err
	}
	return codec.NewClass(mode, int(qos), int(priority)), bare, codec.CheckRange("the QoS", qos, 0, codec.MaxQoS)
}
