package codec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// Topic is the settings of the subjects that match a pattern. Each zero value leaves
// a setting as it is without a topic.
type Topic struct {
	// Name is a subject or a pattern.
	Name string `json:"name"`
	// TTL is for the persistent messages that have none.
	TTL      time.Duration `json:"ttl_ns"`
	Overflow Overflow      `json:"overflow"`
	// Compression is for the payloads that their publishers have not compressed.
	Compression Compression `json:"compression"`
	Eviction    Eviction    `json:"eviction"`
	// MaxDeliveries is how often a queue's message may fail before it becomes a dead letter.
	MaxDeliveries int `json:"max_deliveries"`
	// Hold makes each message persistent, and one that finds no subscriber wait for the first.
	Hold bool `json:"hold"`
	// Priority and QoS are for the messages of MQTT clients that give none.
	Priority int  `json:"priority,omitempty"`
	QoS      *int `json:"qos,omitempty"`
}

// Check reports the first field that is not allowed.
func (t *Topic) Check() error {
	var qos error
	if t.QoS != nil {
		qos = CheckRange("the QoS", *t.QoS, 0, MaxQoS)
	}
	return cmp.Or(
		CheckDeclarable(t.Name),
		CheckRange("the TTL", t.TTL, 0, MaxTTL),
		CheckRange("the overflow policy", int(t.Overflow), 0, int(OverflowBlock)),
		CheckRange("the compression", int(t.Compression), 0, int(Zstd)),
		CheckRange("the eviction priority", int(t.Eviction), int(EvictionLow), int(EvictionHigh)),
		CheckRange("the most deliveries", t.MaxDeliveries, 0, math.MaxInt32),
		CheckRange("the priority", cmp.Or(t.Priority, MinPriority), MinPriority, MaxPriority),
		qos,
	)
}

// CheckDeclarable reports why a topic or an end of a link cannot have this pattern.
func CheckDeclarable(pattern string) error {
	if strings.HasPrefix(pattern, DeadPrefix) || strings.HasPrefix(pattern, PrivatePrefix) {
		return Errorf(CodeInvalidSubject, "%.255q is among the broker's own subjects, which have no topics and no links", pattern)
	}
	return CheckPattern(pattern)
}

// Overflow says what a full outbox does about a topic's messages.
type Overflow uint8

// The overflow policies.
const (
	// OverflowDrop paces publishers while that hurts nobody else, and otherwise drops.
	OverflowDrop Overflow = iota
	// OverflowDisconnect ends the receiver's connection once it lags or loses one.
	OverflowDisconnect
	// OverflowBlock paces publishers whoever else has to wait.
	OverflowBlock
)

// Eviction says whose messages a full store evicts first: the lowest.
type Eviction int8

// The eviction priorities.
const (
	EvictionLow Eviction = iota - 1
	EvictionNormal
	EvictionHigh
)

// choices is the words for the values of a setting, which count up from first.
type choices[T ~int8 | ~uint8] struct {
	what  string
	first T
	words []string
}

var (
	overflows    = choices[Overflow]{"the overflow policy", OverflowDrop, []string{"drop", "disconnect", "block"}}
	evictions    = choices[Eviction]{"the eviction priority", EvictionLow, []string{"low", "normal", "high"}}
	compressions = choices[Compression]{"the compression", Uncompressed, []string{"none", "s2", "zstd"}}
)

func (c choices[T]) word(value T) string {
	if i := int(value) - int(c.first); i >= 0 && i < len(c.words) {
		return c.words[i]
	}
	return "unknown"
}

func (c choices[T]) parse(value *T, text []byte) error {
	i := slices.Index(c.words, strings.ToLower(string(text)))
	if i < 0 {
		return Errorf(CodeOutOfRange, "%s is %.40q, and must be one of %s", c.what, text, strings.Join(c.words, ", "))
	}
	*value = c.first + T(i)
	return nil
}

func (o Overflow) String() string    { return overflows.word(o) }
func (e Eviction) String() string    { return evictions.word(e) }
func (c Compression) String() string { return compressions.word(c) }

// MarshalText returns the word.
func (o Overflow) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// MarshalText returns the word.
func (e Eviction) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// MarshalText returns the word.
func (c Compression) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the word, in either case.
func (o *Overflow) UnmarshalText(text []byte) error { return overflows.parse(o, text) }

// UnmarshalText reads the word, in either case.
func (e *Eviction) UnmarshalText(text []byte) error { return evictions.parse(e, text) }

// UnmarshalText reads the word, in either case.
func (c *Compression) UnmarshalText(text []byte) error { return compressions.parse(c, text) }
