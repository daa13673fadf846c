package codec

import (
	"cmp"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Subscribe starts a subscription under a number that the client chose.
type Subscribe struct {
	Token, Subscription uint32
	Pattern             Address
	Terms
	// Places resumes a replay. For some partitions, in their order, it has the next number that is wanted, as InPartition makes it.
	Places []uint64
}

// Terms is how a subscription takes persistent messages. The zero value takes
// no room on the wire.
type Terms struct {
	// Durable names the durable subscription to join, which is made if need be.
	Durable string
	Shared  bool
	// Peek asks for what waits in the matching queues, without taking it.
	Peek bool
	// Retained asks for the retained values of the matching subjects first. With Peek it asks for those alone.
	Retained bool
	// Tail asks for a sample of what is published, to anybody or to any, which takes nothing from others and slows nobody.
	Tail bool
	// From is the least ID of the stored messages to start with, or 0 for none.
	From uint64
	// Expiry removes a new durable once it has had no member for so long, unless 0.
	Expiry time.Duration
	// The number of unacknowledged messages adapts between these. 0 is the widest bound.
	LeastPrefetch, MostPrefetch int
	// Ordered asks for messages in the order of publishing, whatever their priority,
	// and for one unacknowledged message at a time.
	Ordered bool
	// With Retries, Durable keeps nothing while it has no member, and ends after more
	// than RetryCount failures in a row. -1 is no limit.
	Retries    bool
	RetryCount int
}

// Observes reports whether the subscription leaves queue messages to others.
func (t Terms) Observes() bool { return t.Peek || t.Tail || t.From != 0 && t.Durable == "" }

// Append appends the frame.
func (s Subscribe) Append(dst []byte) []byte {
	w := begin(dst, TypeSubscribe).u32(s.Token).u32(s.Subscription).bytes(s.Pattern)
	if s.Terms != (Terms{}) || len(s.Places) > 0 {
		w = w.u8(flags(s.Shared, s.Peek, s.Ordered, s.Retries, s.Retained, s.Tail, len(s.Places) > 0)).text(s.Durable).u64(s.From).u64(milliseconds(s.Expiry)).
			u32(uint32(s.LeastPrefetch)).u32(uint32(s.MostPrefetch))
	}
	if s.Retries {
		w = w.u32(uint32(s.RetryCount))
	}
	for _, place := range s.Places {
		w = w.u64(place)
	}
	return w.end(dst)
}

// ParseSubscribe parses a SUBSCRIBE frame. Check looks at the values.
func ParseSubscribe(f Frame) (Subscribe, error) {
	r := read(f)
	s := Subscribe{Token: r.u32(), Subscription: r.u32(), Pattern: r.address()}
	var resumes bool
	if len(r.rest) > 0 {
		r.flags(&s.Shared, &s.Peek, &s.Ordered, &s.Retries, &s.Retained, &s.Tail, &resumes)
		s.Durable, s.From, s.Expiry = string(r.text()), r.u64(), r.duration()
		s.LeastPrefetch, s.MostPrefetch = int(r.u32()), int(r.u32())
	}
	if s.Retries {
		s.RetryCount = int(int32(r.u32()))
	}
	for ; resumes; resumes = len(r.rest) > 0 {
		s.Places = append(s.Places, r.u64())
	}
	return s, r.done("SUBSCRIBE")
}

// Check reports the first value that is not allowed.
func (s Subscribe) Check() error {
	switch {
	case s.Pattern.IsPrivate():
		return checkPublic(s.Pattern.Subject())
	case len(s.Places) > 0 && (s.From == 0 || s.Durable != ""):
		return Errorf(CodeOutOfRange, "only a replay has places to resume at")
	case s.Tail && s.Terms != Terms{Tail: true}:
		return Errorf(CodeOutOfRange, "a tail has no other terms")
	case s.Terms == Terms{} || s.Tail:
		return s.Pattern.CheckPattern()
	case s.Pattern.IsChannel() && (s.Durable != "" || s.Observes() || s.Retained):
		return Errorf(CodeUnsupported, "a channel has no durable subscriptions, no retry count, no replay and no retained values; use a subject")
	case s.Retained && (s.Durable != "" || s.From != 0):
		return Errorf(CodeOutOfRange, "a subscription that starts with the retained values is neither durable nor a replay")
	case s.Retries && (s.Durable == "" || s.Shared || s.From != 0):
		return Errorf(CodeOutOfRange, "a subscription with a retry count has a name, and is neither shared nor a replay")
	case s.Ordered && (s.Shared || s.MostPrefetch > 1):
		return Errorf(CodeOutOfRange, "an ordered subscription takes one message at a time, so it is not shared and has no prefetch")
	case s.Durable == "" && (s.Shared || s.Expiry != 0):
		return Errorf(CodeOutOfRange, "only a durable subscription can be shared or expire")
	case s.Peek && (s.Durable != "" || s.From != 0):
		return Errorf(CodeOutOfRange, "a peek is neither durable nor a replay")
	case s.Durable != "":
		if err := CheckDurableName(s.Durable); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.Pattern.CheckPattern(),
		checkFrom(s.From),
		checkPlaces(s.Places),
		checkRetryCount(s.RetryCount),
		CheckRange("the idle expiry", s.Expiry, 0, MaxTTL),
		CheckRange("the prefetch", s.MostPrefetch, 0, MaxPrefetch),
		CheckRange("the least prefetch", s.LeastPrefetch, 0, cmp.Or(s.MostPrefetch, MaxPrefetch)),
	)
}

func checkPlaces(places []uint64) error {
	last := -1
	for _, place := range places {
		partition, _ := PartitionOf(place)
		if partition <= last || partition >= MaxPartitions {
			return Errorf(CodeOutOfRange, "a replay has at most one place in each partition, in their order, and there are at most %d", MaxPartitions)
		}
		last = partition
	}
	return nil
}

func checkPublic(pattern []byte) error {
	if IsPrivate(pattern) {
		return Errorf(CodeInvalidSubject, "subjects that start with %q are private addresses, to which nobody else can subscribe", PrivatePrefix)
	}
	return nil
}

func checkRetryCount(count int) error { return CheckRange("the retry count", count, -1, math.MaxInt32) }

// CheckRetries returns the error that ends a subscription which has failed so often in a row, or nil.
func CheckRetries(failures, retryCount int) error {
	if retryCount < 0 || failures <= retryCount {
		return nil
	}
	return Errorf(CodeRetriesExhausted, "the failures in a row are %d, and the retry count is %d", failures, retryCount)
}

func checkFrom(id uint64) error {
	if id > MaxPersistentID {
		return Errorf(CodeOutOfRange, "%d is the ID of a non-persistent message, from which no replay can start", id)
	}
	return nil
}

// CheckDurableName reports why a durable subscription cannot have this name.
func CheckDurableName(name string) error {
	if !isPrintable(name) {
		return Errorf(CodeOutOfRange, "the durable name %.80q must be printable text", name)
	}
	return CheckRange("a durable name's length", len(name), 1, MaxNameBytes)
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Unsubscribe ends a subscription. With Drain, the messages that wait for it
// are delivered first. With Drain or Pause it may still acknowledge, until an
// Unsubscribe with neither.
type Unsubscribe struct {
	Token, Subscription uint32
	Drain, Pause        bool
}

// Append appends the frame.
func (u Unsubscribe) Append(dst []byte) []byte {
	return begin(dst, TypeUnsubscribe).u32(u.Token).u32(u.Subscription).u8(flags(u.Drain, u.Pause)).end(dst)
}

// ParseUnsubscribe parses an UNSUBSCRIBE frame.
func ParseUnsubscribe(f Frame) (Unsubscribe, error) {
	r := read(f)
	u := Unsubscribe{Token: r.u32(), Subscription: r.u32()}
	r.flags(&u.Drain, &u.Pause)
	return u, r.done("UNSUBSCRIBE")
}

// Ended says why the broker has ended a subscription.
type Ended struct {
	Subscription uint32
	Failure      *Error
}

// Append appends the frame.
func (e Ended) Append(dst []byte) []byte {
	return begin(dst, TypeEnded).u32(e.Subscription).failure(e.Failure).end(dst)
}

// ParseEnded parses an ENDED frame.
func ParseEnded(f Frame) (Ended, error) {
	r := read(f)
	return Ended{r.u32(), r.failure()}, r.done("ENDED")
}
